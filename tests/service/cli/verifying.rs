//! Signatures and keys in the forms of other software.

use picnic_x509::ecdsa_from_der;

use super::Shell;
use crate::harness::tool;

#[test]
fn an_ecdsa_signature_verifies_as_two_bare_numbers() {
    let shell = Shell::new();
    shell.write("other", "goodbye");
    for (key, algorithm, scalar_bytes) in [
        ("p256", "ecdsa-p256 --prehash", 32),
        ("p384", "ecdsa-p384", 48),
    ] {
        shell.run(&format!("key create {key} --algorithm {algorithm}"), 0);
        shell.run(&format!("key public {key} --out key.pem"), 0);
        let der = shell.pipe(b"", &format!("sign --key {key} message"), 0);
        shell.write("bare", ecdsa_from_der(&der, scalar_bytes).unwrap());
        shell.write("zeros", vec![0; 2 * scalar_bytes]);
        for signer in [&format!("--key {key}"), "--public-key key.pem"] {
            shell.run(&format!("verify {signer} message --signature bare"), 0);
            shell.run(&format!("verify {signer} other --signature bare"), 1);
            shell.run(&format!("verify {signer} message --signature zeros"), 1);
        }
    }
}

#[test]
fn a_certificate_or_a_request_stands_for_its_key() {
    let shell = Shell::new();
    let text = |line| shell.run(line, 0);
    let root = text("ca init root --algorithm ed25519 --subject CN=Root");
    let stranger = text("ca init stranger --algorithm ed25519 --subject CN=Stranger");
    let request = text("key csr demo --subject CN=Demo");
    shell.write("demo.csr", &request);
    let issue = "ca issue root --csr demo.csr --profile-name client";
    let leaf = text(issue);
    text("sign --key demo message --out signature");
    let line = "verify --public-key - message --signature signature";
    for file in [
        leaf.clone().into_bytes(),
        shell.pipe(b"", &format!("{issue} --format der"), 0),
        format!("\u{feff}Ours:\r\n{}", leaf.replace('\n', "\r\n")).into(),
        format!("{leaf}{root}").into(),
        format!("{root}{leaf}").into(),
        request.into(),
    ] {
        shell.pipe(&file, line, 0);
    }
    shell.pipe(root.as_bytes(), line, 1);
    let error = shell.pipe(format!("{leaf}{stranger}").as_bytes(), line, 2);
    assert!(String::from_utf8(error).unwrap().contains("several keys"));
}

#[test]
#[ignore = "needs OpenSSL 3.5; `make test` runs it"]
fn openssl_verifies_a_prehash_keys_digest_as_a_plain_message() {
    let shell = Shell::new();
    let help = shell.run("key create --help", 0);
    assert!(help.contains("not HashML-DSA") && help.contains("openssl pkeyutl -verify -rawin"));
    let openssl = |line: &str| {
        let mut command = tool("openssl-3.5");
        command.args(line.split(' ')).current_dir(&shell.folder);
        command.output().unwrap().status.success()
    };
    assert!(openssl("dgst -sha512 -binary -out digest message"));
    for key in ["ml-dsa-65", "slh-dsa-shake-128f", "ed25519"] {
        shell.run(&format!("key create {key} --algorithm {key} --prehash"), 0);
        shell.run(&format!("key public {key} --out key.pem"), 0);
        shell.run(&format!("sign --key {key} message --out signature"), 0);
        let verify = "pkeyutl -verify -rawin -pubin -inkey key.pem -sigfile signature";
        assert!(openssl(&format!("{verify} -in digest")), "{key}");
        assert!(!openssl(&format!("{verify} -in message")), "{key}");
    }
}
