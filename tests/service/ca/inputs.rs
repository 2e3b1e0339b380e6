//! Requests, names and serial numbers as other software writes them.

use super::*;
use crate::node::holds;

/// Copies `tests/fixtures/inputs` to where the commands run.
pub fn add_inputs(node: Node) -> Node {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/inputs");
    for file in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        node.write(&name, std::fs::read(file.path()).unwrap());
    }
    node
}

#[tokio::test]
async fn odd_requests_get_well_formed_certificates() {
    let node = add_inputs(with_root("").await);
    let issue = |csr: &str, profile: &str| {
        format!("ca issue root --csr {csr}.csr --profile-name {profile} --out new.pem")
    };
    assert!(
        node.picnic("cert show year-1969.pem", 0)
            .contains("1969-12-31T23:00:00Z")
    );
    assert!(
        node.picnic("cert show uuid-extension.csr", 0)
            .contains(" 2.25.")
    );
    node.picnic(&issue("uuid-extension", "client"), 0);

    node.picnic(&issue("bad-printable-string", "client"), 0);
    assert!(holds(node.certificate("new.pem").der(), b"\x0c\x07my_host"));

    node.picnic_fails(&issue("upn", "client"), 3, "upn:user@example.com");
    let client = node.picnic("ca profile show root client", 0);
    node.write("logon.toml", client.replace("\"email\"", "\"upn\""));
    node.picnic("ca profile set root logon logon.toml", 0);
    node.picnic(&issue("upn", "logon --san upn:other@example.com"), 0);
    let shown = node.picnic("cert show new.pem", 0);
    assert!(shown.contains("upn:user@example.com") && shown.contains("upn:other@example.com"));
}

#[tokio::test]
async fn a_ca_without_the_profile_for_both_purposes_is_told_how_to_add_it() {
    let node = add_inputs(with_root("").await);
    let issue = "ca issue root --csr server-and-client.csr --profile-name";
    node.picnic_fails(&format!("{issue} server"), 3, "\"server-client\"");
    node.picnic(&format!("{issue} server-client"), 0);

    node.picnic("ca profile delete root server-client", 0);
    let refusal = node.picnic(&format!("{issue} server-client"), 2);
    let (_, lines) = refusal.split_once("in the file: ").unwrap();
    node.write("both.toml", lines.replace("; ", "\n"));
    node.picnic("ca profile set root server-client both.toml", 0);
    node.picnic(&format!("{issue} server-client"), 0);
}

#[tokio::test]
async fn an_unsorted_name_stays_so_in_certificates_crls_and_renewals() {
    let node = add_inputs(Node::serving("").await);
    node.picnic(
        "ca import un --private-key unsorted-name.key --cert unsorted-name.pem --no-crl",
        0,
    );
    let unsorted = b"Two-valued CA\x30\x08\x06\x03\x55\x04\x0b";
    assert!(holds(node.certificate("unsorted-name.pem").der(), unsorted));
    node.picnic("ca renew un", 0);
    node.picnic(
        "ca issue un --csr plain.csr --profile-name client --out new.pem",
        0,
    );
    assert!(holds(node.certificate("new.pem").der(), unsorted));
    assert!(holds(node.crl("un").der(), unsorted));
}

#[tokio::test]
async fn a_negative_serial_number_is_printed_as_openssl_does_and_taken_back() {
    let node = add_inputs(Node::serving("").await);
    node.picnic(
        "ca import old --private-key old-ca.key --cert old-ca.pem --no-crl",
        0,
    );
    for which in [
        "--cert negative-serial.pem",
        "--serial -c8",
        "--serial -ff38",
    ] {
        let said = node.picnic(&format!("ca revoke old {which}"), 0);
        assert!(said.starts_with("-c8 is revoked"), "{said}");
    }
    assert_eq!(node.crl("old").entries.len(), 1);
    for line in [
        "cert show old.crl",
        "cert show negative-serial.pem",
        "ca certs old --state revoked --search=-c8",
    ] {
        assert!(node.picnic(line, 0).contains("-c8"), "{line}");
    }
    node.picnic_fails(
        "cert verify negative-serial.pem --ca old-ca.pem --crl old.crl",
        1,
        "was revoked",
    );
}

#[tokio::test]
async fn a_serial_number_in_decimal_never_revokes_another() {
    let node = with_root("").await;
    node.picnic(
        "ca issue root --csr leaf.csr --profile-name server --out leaf.pem",
        0,
    );
    let hex = node.certificate("leaf.pem").serial.to_string();
    let decimal = u128::from_str_radix(&hex, 16).unwrap();
    node.picnic(&format!("ca cert root --serial {decimal}"), 0);
    assert_eq!(node.issued_count(&format!("root --search {decimal}")), 1);
    for flag in ["", " --unrecorded"] {
        let said = node.picnic(&format!("ca revoke root --serial {decimal}{flag}"), 0);
        assert!(said.starts_with(&hex), "{said}");
    }
    for text in [(decimal + 1).to_string(), "-ff38".to_owned()] {
        node.picnic_fails(
            &format!("ca revoke root --unrecorded --serial {text}"),
            2,
            "more than one way",
        );
    }

    // A short number is hex, as it is printed here.
    node.picnic("ca revoke root --unrecorded --serial 1234", 0);
    node.picnic_fails("ca revoke root --serial 4660", 2, "it has 0x1234");
    node.picnic_fails(
        "ca revoke root --unrecorded --serial 4660",
        2,
        "0x4660 or 0x1234",
    );
    node.picnic("ca revoke root --unrecorded --serial 0x4660", 0);
    let listed = node
        .crl("root")
        .entries
        .into_iter()
        .map(|entry| entry.serial.to_string());
    let mut expected = ["1234", "4660", &hex];
    expected.sort_unstable();
    assert_eq!(listed.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn an_unsorted_name_stays_so_in_cms() {
    let node = add_inputs(Node::serving("").await);
    for line in [
        "ca import un --private-key unsorted-name.key --cert unsorted-name.pem --no-crl",
        "key create demo --algorithm ed25519",
        "key csr demo --subject CN=Signer --out demo.csr",
        "ca issue un --csr demo.csr --profile-name code-signing --out demo.pem",
        "sign --key demo --format cms --cert demo.pem plain.csr --out exact.p7s",
    ] {
        node.picnic(line, 0);
    }
    // The name is in the signer's certificate, and then in its identifier.
    let mut message = node.read("exact.p7s");
    let unsorted =
        b"\x30\x14\x06\x03\x55\x04\x03\x0c\x0dTwo-valued CA\x30\x08\x06\x03\x55\x04\x0b\x0c\x01a";
    let places = (0..message.len()).filter(|&at| message[at..].starts_with(unsorted));
    let [_, place] = places.collect::<Vec<_>>()[..] else {
        panic!("the name is not in the message twice");
    };
    // The first release sorted it in the identifier.
    message[place..][..unsorted.len()].rotate_right(10);
    node.write("sorted.p7s", message);
    for file in ["exact.p7s", "sorted.p7s"] {
        node.picnic(
            &format!("verify plain.csr --signature {file} --ca unsorted-name.pem"),
            0,
        );
    }
}
