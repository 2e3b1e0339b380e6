//! No output replaces a file that holds a secret.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use picnic_algorithms::{PrivateKey, pem_contents};

use super::Shell;
use crate::harness::tool;
use crate::node::Node;

#[track_caller]
fn assert_kept(shell: &Shell, line: &str, file: &str) {
    let before = shell.read(file);
    let error = shell.run(line, 2);
    assert!(error.contains("which would be lost"), "{line}: {error}");
    assert!(shell.read(file) == before, "{line}");
}

fn private_key(algorithm: &str) -> PrivateKey {
    PrivateKey::generate(algorithm.parse().unwrap()).unwrap()
}

#[test]
fn no_command_replaces_a_private_key_or_does_its_work_first() {
    let shell = Shell::new();
    shell.write("key.pem", &*private_key("ed25519").to_pem());
    std::os::unix::fs::symlink("key.pem", shell.folder.path().join("link")).unwrap();
    shell.run(
        "ca init root --algorithm ed25519 --subject CN=Root --out root.pem",
        0,
    );
    shell.run("key csr demo --subject CN=Demo --out demo.csr", 0);
    let before = ["ca list", "ca certs root"].map(|line| shell.run(line, 0));
    let signatures = || shell.run("audit export", 0).matches("\"Sign\"").count();
    let signatures_before = signatures();
    for command in [
        "sign --key demo message",
        "key public demo",
        "key wrapping-key",
        "key csr demo --subject CN=Demo",
        "ca init other --algorithm ed25519 --subject CN=Other",
        "ca issue root --csr demo.csr --profile-name client",
        "ca chain root",
        "ca crl root",
        "ca csr root",
        "ca renew root",
        "ca cross-sign root --cert root.pem",
        "ca sign-tbs root message",
    ] {
        assert_kept(&shell, &format!("{command} --out key.pem"), "key.pem");
    }
    assert_kept(&shell, "sign --key demo message --out link", "key.pem");
    shell.write("key", "a message");
    assert_kept(
        &shell,
        "sign --key demo message key --suffix .pem",
        "key.pem",
    );
    assert_eq!(
        ["ca list", "ca certs root"].map(|line| shell.run(line, 0)),
        before
    );
    assert_eq!(signatures(), signatures_before);
    shell.run("sign --key demo message --out signature", 0);
    assert_eq!(signatures(), signatures_before + 1);
}

#[test]
fn a_private_key_is_recognized_however_it_was_saved() {
    let shell = Shell::new();
    let pem = private_key("ecdsa-p256").to_pem().to_string();
    let der = pem_contents(pem.as_bytes(), "PRIVATE KEY")
        .unwrap()
        .to_vec();
    let utf16 = format!("\u{feff}{pem}");
    let forms: [Vec<u8>; _] = [
        format!("\u{feff}My key:\r\n{}", pem.replace('\n', "\r\n  ")).into(),
        pem.to_lowercase().into(),
        format!("{}{pem}", shell.run("key public demo", 0)).into(),
        pem[..100].into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        utf16.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        BASE64_STANDARD.encode(&pem).into(),
        BASE64_STANDARD.encode(&der).into(),
        hex::encode(&der).into(),
        [&der[..], b"\n"].concat(),
        der,
        private_key("picnic3-l1-ds").to_raw().to_vec(),
        br#"{"kty": "OKP", "crv": "Ed25519", "x": "AA", "d": "AA"}"#.into(),
        b"PuTTY-User-Key-File-3: ssh-ed25519\n".into(),
        b"server = 'https://signer'\r\n  key_file = 'me.key'\r\n".into(),
    ];
    for (number, contents) in forms.into_iter().enumerate() {
        let file = format!("form-{number}");
        shell.write(&file, contents);
        assert_kept(&shell, &format!("key public demo --out {file}"), &file);
    }
}

#[tokio::test]
async fn the_secrets_that_picnic_and_picnicd_write_are_kept() {
    let node = Node::with_files();
    node.picnicd("init", 0);
    node.write("shares", node.picnicd("seal add-shares", 0));
    let mut node = node;
    node.start("");
    for line in [
        "identity grant admin --role exporter --keys *",
        "key create k --algorithm ed25519 --exportable",
        "key wrapping-key --out wrapping.pem",
        "key export k --wrapping-key wrapping.pem --out wrapped",
        "backup --out backup",
    ] {
        node.picnic(line, 0);
    }
    for (file, kind) in [
        ("data/admin.toml", "a client profile"),
        ("data/tls/server.pem", "a private key"),
        ("data/seal.key", "the key of a server's seal"),
        ("data/keys.db", "a server's keys"),
        ("shares", "a share"),
        ("wrapped", "a wrapped private key"),
        ("backup", "a backup"),
    ] {
        let error = node.picnic(&format!("key public k --out {file}"), 2);
        assert!(error.contains(&format!("it holds {kind}")), "{error}");
    }
}

#[test]
#[ignore = "needs OpenSSL and keytool; `make test` runs it"]
fn the_keys_of_other_tools_are_kept() {
    let shell = Shell::new();
    shell.write("ec.pem", &*private_key("ecdsa-p256").to_pem());
    let openssl = "openssl-3.5";
    for (program, line) in [
        (openssl, "ec -in ec.pem -outform DER -out sec1"),
        (
            openssl,
            "ec -in ec.pem -aes128 -passout pass:test -out encrypted-pem",
        ),
        (
            openssl,
            "pkcs8 -topk8 -in ec.pem -passout pass:test -outform DER -out encrypted-der",
        ),
        (
            openssl,
            "pkcs12 -export -nocerts -inkey ec.pem -passout pass:test -out pkcs12",
        ),
        (openssl, "genpkey -algorithm RSA -outform DER -out rsa"),
        (
            "keytool",
            "-genkeypair -keyalg EC -dname CN=a -storepass unused -keypass unused -storetype JKS \
             -keystore jks",
        ),
    ] {
        let mut command = tool(program);
        command.args(line.split(' ')).current_dir(&shell.folder);
        assert!(command.output().unwrap().status.success(), "{line}");
        let file = line.rsplit(' ').next().unwrap();
        assert_kept(&shell, &format!("key public demo --out {file}"), file);
    }
}

#[test]
fn every_public_output_is_replaced() {
    let shell = Shell::new();
    shell.run("key create p256 --algorithm ecdsa-p256", 0);
    shell.run("ca init root --algorithm ed25519 --subject CN=Root", 0);
    shell.write("out", "");
    for command in [
        "sign --key demo message",
        "sign --key p256 message",
        "key public demo",
        "key public demo --format raw",
        "key public p256 --format der",
        "key wrapping-key",
        "key csr p256 --subject CN=Demo --format der",
        "ca renew root --format der",
        "ca crl root --format der",
        "ca chain root",
        "key public p256",
    ] {
        let before = shell.read("out");
        shell.run(&format!("{command} --out out"), 0);
        assert!(shell.read("out") != before, "{command}");
    }
    let piped = shell.run("key public p256 --out /dev/stdout", 0);
    assert_eq!(piped.as_bytes(), shell.read("out"));
}
