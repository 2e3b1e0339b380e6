//! `sign --format`, `verify --ca` and the forms of `key public`.

use super::Shell;

/// With a root, an intermediate, and `demo.crt` from that.
fn certified() -> Shell {
    let shell = Shell::new();
    for line in [
        "ca init root --algorithm ed25519 --subject CN=Root --out root.pem",
        "ca init code --algorithm ed25519 --subject CN=Code --parent root",
        "key csr demo --subject CN=Demo --san builds@example.com --out demo.csr",
        "ca issue code --csr demo.csr --profile-name code-signing --chain --out demo.crt",
    ] {
        shell.run(line, 0);
    }
    shell
}

#[test]
fn a_signer_is_checked_as_its_certificate_would_be() {
    let mut shell = certified();
    shell.run("sign --key demo message --format cms --out message.p7s", 0);
    shell.run(
        "ca init twin --algorithm ed25519 --subject CN=Root --out twin.pem",
        0,
    );
    shell.run("ca crl code --out before.crl", 0);
    shell.run("ca crl root --out root.crl", 0);
    shell.run("ca revoke code --cert demo.crt", 0);
    shell.run("ca crl code --out after.crl", 0);
    shell.server = None;

    let verify = "verify message --signature message.p7s";
    let signer = &shell.json(&format!("{verify} --ca root.pem --crl before.crl"), 0)["signers"][0];
    assert_eq!(signer["subject"], "CN=Demo");
    assert_eq!(signer["names"][0], "email:builds@example.com");
    assert_eq!(signer["path"][0]["revocation_checked"], true);
    for (flags, status, shown) in [
        ("--ca root.pem --name builds@example.com", 0, "by CN=Demo"),
        (
            "--ca root.pem --name other@example.com",
            1,
            "does not have the name",
        ),
        ("--ca root.pem --name dn:CN=Demo", 0, "by CN=Demo"),
        (
            "--ca root.pem --name dn:CN=Code",
            1,
            "does not have the name",
        ),
        ("--ca twin.pem", 1, "not among the trusted"),
        ("--ca root.pem --crl after.crl", 1, "revoked"),
        ("--ca root.pem --crl root.crl", 1, "no CRL covers"),
        (
            "--ca root.pem --crl before.crl --all-crls",
            1,
            "no CRL covers",
        ),
        ("--ca root.pem --at 2001-01-01", 1, "not valid until"),
        (
            "--ca root.pem --purpose email-protection",
            1,
            "does not allow",
        ),
        ("--ca message", 2, "cannot read message"),
        // None of these may pass with its check left out.
        (
            "--public-key demo.crt --crl after.crl",
            2,
            "cannot be used with",
        ),
        (
            "--key demo --name other@example.com",
            2,
            "cannot be used with",
        ),
        (
            "--ca root.pem --algorithm ed25519",
            2,
            "cannot be used with",
        ),
        (
            "--public-key demo.crt --prehash sha512",
            2,
            "names its own hash",
        ),
        ("--public-key demo.crt", 0, "valid picnic3-l1-ds signature"),
        ("--public-key root.pem", 1, "is not one of this ed25519 key"),
    ] {
        let output = shell.run(&format!("{verify} {flags}"), status);
        assert!(output.contains(shown), "{flags}: {output}");
    }
    let bare = shell.run("verify message --signature message --ca root.pem", 1);
    assert!(bare.contains("neither CMS nor JWS"));
}

#[test]
fn signing_needs_the_certificate_of_the_version_that_signs() {
    let shell = certified();
    let sign = "sign --key demo message --format cms";
    shell.run("key rotate demo", 0);
    assert!(shell.run(sign, 2).contains("no valid certificate"));
    assert!(
        shell
            .run(&format!("{sign} --cert demo.crt"), 2)
            .contains("--key-version")
    );
    shell.run(
        &format!("{sign} --cert demo.crt --key-version 1 --out message.p7s"),
        0,
    );

    let verify = "verify message --signature message.p7s --key demo";
    assert_eq!(shell.json(verify, 0)["key_version"], 1);
    shell.run(&format!("{verify} --key-version 2"), 1);
    shell.run("key disable demo --key-version 1", 0);
    shell.run(verify, 1);
    shell.run(&format!("{verify} --key-version 1"), 3);

    let before = shell.read("demo.crt");
    shell.run(&format!("{sign} --cert demo.crt --out demo.crt"), 2);
    assert_eq!(shell.read("demo.crt"), before);
    assert!(
        shell
            .run("sign --key demo message --cert demo.crt", 2)
            .contains("--format cms")
    );
}

#[test]
fn several_files_get_the_suffix_of_their_format() {
    let shell = certified();
    shell.write("empty", "");
    shell.run("key create tokens --algorithm ed25519", 0);
    for (key, format, suffix) in [("demo", "cms", "p7s"), ("tokens", "jws", "jws")] {
        shell.run(
            &format!("sign --key {key} message empty --format {format}"),
            0,
        );
        for (file, signed, status) in [
            ("message", "message", 0),
            ("empty", "empty", 0),
            ("message", "empty", 1),
        ] {
            shell.run(
                &format!("verify --key {key} {file} --signature {signed}.{suffix}"),
                status,
            );
        }
    }
}

#[test]
fn a_key_set_verifies_each_enabled_version() {
    let shell = Shell::new();
    shell.run("key create tokens --algorithm ecdsa-p256", 0);
    shell.run("key public tokens --format ssh --out first.pub", 0);
    for format in ["raw", "jws"] {
        shell.run(
            &format!("sign --key tokens message --format {format} --out {format}"),
            0,
        );
    }
    for (change, versions, status) in [
        ("rotate tokens", 2, 0),
        ("disable tokens --key-version 1", 1, 1),
    ] {
        shell.run(&format!("key {change}"), 0);
        let set = shell.json("key public tokens --format jwks --out keys.json", 0);
        assert_eq!(set["keys"].as_array().unwrap().len(), versions);
        for format in ["raw", "jws"] {
            let verify = format!("verify message --signature {format} --public-key");
            shell.run(&format!("{verify} keys.json"), status);
            shell.run(&format!("{verify} first.pub"), 0);
        }
    }
    for line in [
        "key public demo --format jwks",
        "key public demo --format ssh",
        "sign --key demo message --format jws",
    ] {
        assert!(
            shell
                .run(line, 2)
                .contains("no registered name for picnic3-l1-ds")
        );
    }
}
