//! RSA keys and CAs, and the files that they come in.

use std::process::Stdio;

use super::*;
use crate::harness::{root, tool};

/// The keys of the self-test, since generating a large one takes seconds.
const KEYS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../engine/algorithms/src/standard/answers"
);
const PSS: &str = "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest";

/// Returns whether it succeeded, and both outputs.
fn try_openssl(node: &Node, line: &str) -> (bool, String) {
    let mut command = tool("openssl-3.5");
    command
        .args(line.split_whitespace())
        .current_dir(node.path(""));
    let output = command.stdin(Stdio::null()).output().unwrap();
    let both = [output.stdout, output.stderr].concat();
    (
        output.status.success(),
        String::from_utf8_lossy(&both).into(),
    )
}

#[track_caller]
fn openssl(node: &Node, line: &str) -> String {
    let (succeeded, output) = try_openssl(node, line);
    assert!(succeeded, "{line}: {output}");
    output
}

fn write_key(node: &Node, bits: u32, name: &str) {
    node.write(
        name,
        std::fs::read(format!("{KEYS}/rsa-{bits}.der")).unwrap(),
    );
}

/// Leaves `root.pem`, and below it a CA in `ca.p12` whose `ca.crl` revokes `revoked.pem`.
fn run_a_ca_with_openssl(node: &Node, new_key: &str) {
    let settings =
        "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ncrlnumber=number\ndefault_md=sha256\n";
    node.write("ca.cnf", settings);
    node.write("index", "");
    node.write("number", "10");
    node.write("password", "\u{feff}Zoë's\r\n");
    write_key(node, 4096, "root.key");
    let usage = "-addext keyUsage=critical,keyCertSign,cRLSign";
    let as_ca = "ca -config ca.cnf -cert ca.pem -keyfile ca.key";
    for line in [
        &format!("req -x509 -key root.key -subj /CN=Root {usage} -out root.pem"),
        &format!(
            "req -x509 -newkey {new_key} -noenc -keyout ca.key -CA root.pem -CAkey root.key -subj /CN=Old {usage} -out ca.pem"
        ),
        "req -x509 -newkey ed25519 -noenc -keyout leaf.key -CA ca.pem -CAkey ca.key -subj /CN=Gone -out revoked.pem",
        &format!("{as_ca} -revoke revoked.pem"),
        &format!("{as_ca} -gencrl -crldays 1 -out ca.crl"),
        "pkcs12 -export -inkey ca.key -in ca.pem -certfile root.pem -passout pass:Zoë's -out ca.p12",
    ] {
        openssl(node, line);
    }
}

#[tokio::test]
#[ignore = "needs OpenSSL 3.5; `make test` runs it"]
async fn an_rsa_ca_is_taken_over_from_pkcs12_with_its_crl() {
    for (new_key, flags, algorithm) in [
        ("rsa:2048", "", "sha256WithRSAEncryption"),
        (
            "rsa:2048",
            "--algorithm rsa-pss-2048 --cert ca.p12",
            "RSASSA-PSS",
        ),
        ("rsa-pss", "", "RSASSA-PSS"),
    ] {
        let node = Node::serving("").await;
        run_a_ca_with_openssl(&node, new_key);
        let import = format!("ca import old --private-key ca.p12 --crl ca.crl {flags}");
        node.picnic_fails(&import, 2, "--password-file");
        node.picnic_fails(
            &format!("{import} --password-file number"),
            2,
            "wrong password",
        );
        node.picnic(&format!("{import} --password-file password"), 0);
        node.picnic_fails(
            "key import again ca.key --algorithm rsa-pkcs1-2048",
            3,
            "holds this secret",
        );

        node.write("leaf.csr", request("CN=New", &[]));
        node.picnic(
            "ca issue old --csr leaf.csr --profile-name client --chain --out new.pem",
            0,
        );
        assert_eq!(
            node.certificate("new.pem").signature_algorithm.to_string(),
            algorithm
        );
        assert_eq!(node.crl("old").number, Some(0x11));
        let verify =
            "verify -x509_strict -CAfile root.pem -untrusted new.pem -crl_check -CRLfile old.crl";
        openssl(&node, &format!("{verify} new.pem"));
        let (_, output) = try_openssl(&node, &format!("{verify} revoked.pem"));
        assert!(output.contains("certificate revoked"), "{output}");
        assert!(!(node.server().logs() + &node.log()).contains("Zoë's"));
    }
}

#[tokio::test]
#[ignore = "needs OpenSSL 3.5; `make test` runs it"]
async fn certificates_are_read_from_pkcs7_and_pkcs12_everywhere() {
    let node = Node::serving("").await;
    run_a_ca_with_openssl(&node, "rsa:2048");
    let bundle = "crl2pkcs7 -in ca.crl -certfile root.pem -certfile ca.pem";
    openssl(&node, &format!("{bundle} -out ca.p7b"));
    openssl(
        &node,
        &format!("{bundle} -certfile revoked.pem -outform DER -out leaf.p7b"),
    );
    openssl(&node, "dgst -sign ca.key -out signature number");
    for file in ["ca.p7b", "ca.p12 --password-file password"] {
        assert!(
            node.picnic(&format!("cert show {file}"), 0)
                .contains("rsa-4096")
        );
        node.picnic(
            &format!("cert verify revoked.pem --ca root.pem --chain {file}"),
            0,
        );
        node.picnic(
            &format!("verify number --signature signature --public-key {file}"),
            0,
        );
    }
    node.picnic_fails(
        "cert verify leaf.p7b --ca root.pem --crl leaf.p7b",
        1,
        "revoked",
    );
    node.write("spaced", "Zoë's \n");
    node.picnic_fails("cert show ca.p12 --password-file spaced", 2, "the space");
    node.picnic_fails("ca import old --private-key ca.key --no-crl", 2, "--cert");
    node.picnic(
        "ca import old --private-key ca.key --cert ca.p7b --crl ca.p7b",
        0,
    );
    assert_eq!(node.crl("old").entries.len(), 1);
    node.picnic_fails(
        "ca crl old --password-file password --out password",
        2,
        "would be lost",
    );
}

#[tokio::test]
#[ignore = "needs OpenSSL 3.5; `make test` runs it"]
async fn openssl_trades_keys_and_signatures_of_both_paddings() {
    let node = Node::serving("").await;
    node.write("message", "hello");
    node.write("password", "test\n");
    node.picnic("identity grant admin --role exporter --keys *", 0);
    for (bits, padding, prehash, options, saving) in [
        (
            2048,
            "pss",
            "",
            format!("-sha256 {PSS}"),
            "-traditional -des3",
        ),
        (
            3072,
            "pkcs1",
            "--prehash=sha384",
            "-sha384".to_owned(),
            "-aes256",
        ),
        (
            4096,
            "pss",
            "--prehash=sha512",
            format!("-sha512 {PSS}"),
            "-traditional",
        ),
    ] {
        let name = format!("rsa-{padding}-{bits}");
        write_key(&node, bits, "key.der");
        openssl(
            &node,
            &format!("pkey -in key.der {saving} -passout pass:test -out key.pem"),
        );
        let import =
            format!("key import {name} key.pem --password-file password --exportable {prehash}");
        node.picnic_fails(
            &format!("{import} --algorithm ed25519"),
            2,
            "not of ed25519",
        );
        node.picnic(&format!("{import} --algorithm {name}"), 0);
        node.picnic(&format!("key public {name} --out public.pem"), 0);
        node.picnic(&format!("sign --key {name} message --out ours"), 0);
        openssl(
            &node,
            &format!("dgst {options} -verify public.pem -signature ours message"),
        );
        node.picnic(
            &format!("key export {name} --unencrypted --out {name}.key"),
            0,
        );
        openssl(
            &node,
            &format!("dgst {options} -sign {name}.key -out theirs message"),
        );
        let verify = "verify message --signature theirs";
        for key in ["--public-key public.pem", &format!("--key {name}")] {
            let output = node.picnic(&format!("{verify} {key}"), 0);
            assert_eq!(output.trim(), format!("valid {name} signature"));
        }
        node.picnic(&format!("key csr {name} --subject CN=a --out own.csr"), 0);
        assert!(openssl(&node, "req -in own.csr -verify -noout").contains("OK"));
    }
    openssl(&node, "genrsa -out next.pem 2048");
    node.picnic("key import rsa-pss-2048 next.pem --add-version", 0);
    node.picnic("key rotate rsa-pss-2048", 0);
    openssl(&node, "genrsa -out small.pem 1024");
    node.picnic_fails("key import small small.pem", 2, "1024 bits");
}

#[tokio::test]
#[ignore = "needs OpenSSL 3.5; `make test` runs it"]
async fn a_key_in_any_form_is_imported_and_is_certified_or_refused_with_the_cause() {
    let node = with_root("").await;
    node.write(
        "only-rsa.toml",
        "days = 1\nkey_usage = ['digital-signature']\nalgorithms = ['rsa-pss-2048', 'rsa']",
    );
    node.picnic("ca profile set root only-rsa only-rsa.toml", 0);
    let issue = "ca issue root --csr leaf.csr --out leaf.pem --profile-name";
    for (number, (form, refusal)) in [
        ("ec -no_public", None),
        ("ec -conv_form compressed", Some("-conv_form uncompressed")),
        ("ec -param_enc explicit", Some("-param_enc named_curve")),
        (
            "pkey -ec_param_enc explicit",
            Some("-param_enc named_curve"),
        ),
    ]
    .into_iter()
    .enumerate()
    {
        // This has an EC PARAMETERS block first.
        openssl(&node, "ecparam -genkey -name secp384r1 -out plain.key");
        openssl(&node, &format!("{form} -in plain.key -out odd.key"));
        node.picnic(&format!("key import odd-{number} odd.key"), 0);
        node.picnic_fails("key import same plain.key", 3, "holds this secret");
        openssl(&node, "req -new -key odd.key -subj /CN=a -out leaf.csr");
        match refusal {
            Some(cause) => node.picnic_fails(&format!("{issue} client"), 2, cause),
            None => drop(node.picnic(&format!("{issue} client"), 0)),
        }
    }

    openssl(
        &node,
        "req -new -newkey ec -pkeyopt group:P-521 -noenc -keyout big.key -subj /CN=a -out leaf.csr",
    );
    node.picnic_fails(&format!("{issue} only-rsa"), 3, "does not allow ecdsa-p521");
    node.picnic(&format!("{issue} client"), 0);
    openssl(&node, "req -x509 -key big.key -subj /CN=Big -out big.pem");
    write_key(&node, 2048, "rsa.key");
    openssl(
        &node,
        "req -x509 -key rsa.key -CA big.pem -CAkey big.key -sha512 -subj /CN=b -out below.pem",
    );
    node.picnic("cert verify below.pem --ca big.pem", 0);
    openssl(&node, "req -new -key rsa.key -subj /CN=a -out leaf.csr");
    node.picnic(&format!("{issue} only-rsa"), 0);
}

#[tokio::test]
async fn a_null_that_is_missing_is_mended_and_one_too_many_is_refused() {
    let node = with_root("").await;
    let rsa = PrivateKey::decode(&std::fs::read(format!("{KEYS}/rsa-2048.der")).unwrap()).unwrap();
    let issue = "ca issue root --csr leaf.csr --profile-name client --out leaf.pem";

    node.write(
        "leaf.csr",
        request_with_identifier(&rsa, "06092a864886f70d010101"),
    );
    node.picnic(issue, 0);
    let well_formed = rsa.public_key().to_der();
    assert!(crate::node::holds(
        node.certificate("leaf.pem").der(),
        &well_formed
    ));

    node.write(
        "leaf.csr",
        request_with_identifier(&new_key(), "06032b65700500"),
    );
    node.picnic_fails(issue, 2, "must be absent");
}

/// Returns a request for `CN=a`, whose key has these fields in its algorithm identifier.
fn request_with_identifier(key: &PrivateKey, fields: &str) -> Vec<u8> {
    let value = |tag: u8, contents: &[u8]| {
        let length = match contents.len() {
            short @ ..0x80 => vec![short as u8],
            long @ ..0x100 => vec![0x81, long as u8],
            long => vec![0x82, (long >> 8) as u8, long as u8],
        };
        [&[tag], &length[..], contents].concat()
    };
    let public = key.public_key();
    let identifier = value(0x30, &hex::decode(fields).unwrap());
    let bits = value(0x03, &[vec![0], public.to_raw()].concat());
    let version_and_subject = hex::decode("020100300c310a300806035504030c0161").unwrap();
    let key_info = value(0x30, &[identifier, bits].concat());
    let algorithm = SignatureAlgorithm::of(&public, None).unwrap();
    let subject = "CN=a".parse().unwrap();
    let mut unsigned = Request::build(
        &subject,
        &(&public).into(),
        &Extensions::default(),
        algorithm,
    )
    .unwrap();
    unsigned.body = value(
        0x30,
        &[version_and_subject, key_info, vec![0xa0, 0]].concat(),
    );
    sign(key, &unsigned)
}

#[test]
#[ignore = "needs OpenSSL; `make test` runs it"]
fn a_signed_file_whose_path_cannot_be_checked_is_not_called_invalid() {
    let node = Node::with_files();
    write_key(&node, 2048, "ca.key");
    node.write("message", "hello");
    node.write("other", "bye");
    for line in [
        "req -x509 -sha1 -key ca.key -subj /CN=CA -out ca.pem",
        "req -x509 -CA ca.pem -CAkey ca.key -sha1 -newkey ec -pkeyopt group:P-256 -nodes -subj \
         /CN=Signer -addext basicConstraints=CA:FALSE -keyout signer.key -out signer.pem",
        "cms -sign -binary -in message -signer signer.pem -inkey signer.key -out message.p7s",
    ] {
        openssl(&node, line);
    }
    let verify = |file, status| {
        node.picnic(
            &format!("verify {file} --signature message.p7s --ca ca.pem"),
            status,
        )
    };
    assert!(verify("message", 2).contains("sha1"));
    verify("other", 1);
    assert!(
        node.picnic("cert verify ca.pem --ca ca.pem", 2)
            .contains("was not checked")
    );
}

#[test]
#[ignore = "needs OpenSSL; `make test` runs it"]
fn the_servers_own_tls_files_may_be_pkcs12_pkcs7_or_encrypted() {
    let mut node = Node::with_files();
    node.picnicd("init", 0);
    for line in [
        "pkcs12 -export -in data/tls/server.pem -passout pass:right -out server.p12",
        "pkey -in data/tls/server.pem -aes256 -passout pass:right -out encrypted.key",
        "pkcs12 -export -nokeys -in data/tls/ca.pem -passout pass: -out ca.p12",
        "pkey -in data/tls/server.pem -outform DER -out key.der",
        "crl2pkcs7 -nocrl -certfile data/tls/ca.pem -outform DER -out ca.p7b",
    ] {
        openssl(&node, line);
    }
    node.write("right", "right\r\n");
    node.write("wrong", "wrong");
    for flags in [
        "--tls-certificate server.p12 --tls-client-ca ca.p7b --tls-password-file right",
        "--tls-key encrypted.key --tls-client-ca ca.p12 --tls-password-file right",
        "--tls-key key.der",
    ] {
        node.start(flags);
        node.picnic("status", 0);
    }
    for (flags, cause) in [
        ("", "it is encrypted"),
        ("--tls-password-file wrong", "wrong password"),
    ] {
        let logs = node
            .try_start(&format!("--tls-certificate server.p12 {flags}"))
            .unwrap_err();
        assert!(logs.contains(cause), "{logs}");
    }
}

#[tokio::test]
#[ignore = "needs OpenSSL; `make test` runs it"]
async fn a_weak_key_and_a_file_of_two_keys_are_refused() {
    let node = with_root("").await;
    for (name, cause) in [
        ("small-factor", "far too small"),
        ("composite-prime", "wrong signatures"),
    ] {
        node.write(
            name,
            std::fs::read(root().join(format!("engine/algorithms/tests/fixtures/rsa-{name}.pem")))
                .unwrap(),
        );
        assert!(
            node.picnic(&format!("key import weak {name}"), 2)
                .contains(cause)
        );
    }
    openssl(
        &node,
        "req -new -key small-factor -subj /CN=Weak -out weak.csr",
    );
    let refusal = node.picnic("ca issue root --csr weak.csr --profile-name client", 2);
    assert!(refusal.contains("small factor"), "{refusal}");

    write_key(&node, 2048, "a.der");
    write_key(&node, 3072, "b.der");
    let both = openssl(&node, "pkey -in a.der -traditional") + &openssl(&node, "pkey -in b.der");
    node.write("both.key", both);
    node.picnic("key import both both.key", 2);
}

#[tokio::test]
#[ignore = "needs OpenSSL; `make test` runs it"]
async fn an_rsa_key_is_held_to_the_hash_that_comes_with_it() {
    let node = Node::serving("").await;
    node.write("message", "hello");
    let limits = "-pkeyopt rsa_pss_keygen_md:sha256 -pkeyopt rsa_pss_keygen_mgf1_md:sha256";
    openssl(
        &node,
        &format!("genpkey -algorithm rsa-pss {limits} -out limited.key"),
    );
    openssl(
        &node,
        "req -x509 -key limited.key -subj /CN=Limited -out limited.pem",
    );
    node.picnic("key import long limited.key --prehash=sha512", 0);
    node.picnic("key public long --format jwks --out long.jwks", 0);
    node.write(
        "short.jwks",
        node.text("long.jwks").replace("PS512", "PS256"),
    );
    for format in ["raw", "jws"] {
        node.picnic(
            &format!("sign --key long message --format {format} --out signature"),
            0,
        );
        for (key, status) in [("long.jwks", 0), ("short.jwks", 1), ("limited.pem", 1)] {
            node.picnic(
                &format!("verify message --signature signature --public-key {key}"),
                status,
            );
        }
    }
    let refusal = node.picnic(
        "sign --key long message --format cms --cert limited.pem --out cms",
        2,
    );
    assert!(refusal.contains("another hash"), "{refusal}");
}
