//! Issuing, finding and revoking.

use std::collections::HashSet;

use futures_util::future::join_all;
use jiff::Timestamp;
use picnic_algorithms::{Engine, PublicKey};
use picnic_client::{CertificateFilter, ErrorKind, Issue, Revoke};
use picnic_x509::{Issuer, Serial, SubjectKey, Template};

use super::*;
use crate::harness::{assert_fails, insecure_signature};

#[tokio::test]
#[ignore = "needs the card's simulator; `make test` runs it"]
async fn a_ds_ca_issues_through_the_simulated_card() {
    let node = Node::serving("--backend fpga-sim").await;
    node.picnic(
        "ca init root --algorithm picnic3-l1-ds --subject CN=Root --out root.pem",
        0,
    );
    node.write("leaf.csr", request("CN=Leaf", &[]));
    node.picnic(
        "ca issue root --csr leaf.csr --profile-name client --out leaf.pem",
        0,
    );
    node.crl("root");
    node.picnic("cert verify leaf.pem --ca root.pem --crl root.crl", 0);
    let on_card = r#"picnic_signatures_total{algorithm="picnic3-l1-ds",backend="fpga"}"#;
    assert_eq!(
        [on_card, "picnic_signatures_total"].map(|name| node.server().metric(name)),
        [3.0; 2]
    );
    assert!(node.picnic("cert show leaf.pem", 0).contains("picnic3-ds"));
}

#[tokio::test]
async fn a_refused_request_is_named_and_leaves_no_record() {
    let node = with_root("").await;
    let mut forged = node.read("leaf.csr");
    *forged.last_mut().unwrap() ^= 1;
    node.write("forged.csr", forged);
    node.write("nameless.csr", request("CN=www.example.com", &[]));
    for (set, donor) in [
        ("picnic3-l1", "picnic3-l1-ds"),
        ("picnic2-l1", "picnic-l1-fs"),
    ] {
        let (key, signature) = insecure_signature(set, donor, b"");
        let algorithm = SignatureAlgorithm::of(&key, None).unwrap();
        let unsigned = Request::build(
            &"CN=a".parse().unwrap(),
            &(&key).into(),
            &Extensions::default(),
            algorithm,
        );
        node.write(set, unsigned.unwrap().signed(&signature).unwrap());
    }
    for (line, status, cause) in [
        (
            "forged.csr --profile-name server",
            2,
            "signature is not valid",
        ),
        ("nameless.csr --profile-name server", 3, "--san"),
        (
            "picnic3-l1 --profile-name client",
            3,
            "give away the private key",
        ),
        (
            "picnic2-l1 --profile-name client",
            3,
            "give away the private key",
        ),
        (
            "root.pem --profile-name client",
            2,
            "it is a certificate, not",
        ),
        (
            "leaf.csr --profile-name code-signing",
            3,
            "does not allow the name",
        ),
        (
            "leaf.csr --profile-name server --days 366",
            3,
            "longer than",
        ),
        (
            "leaf.csr --profile-name server --san a..b",
            2,
            "not a valid name",
        ),
        (
            "leaf.csr --profile-name client --subject CN=Root",
            3,
            "issuer's own subject",
        ),
        (
            "leaf.csr --profile-name web",
            2,
            "client, code-signing, intermediate, server",
        ),
        (
            "leaf.csr --profile-name server --out leaf.csr",
            2,
            "would be lost",
        ),
        (
            "leaf.csr --profile-name server --out missing/leaf.pem",
            2,
            "does not exist",
        ),
    ] {
        node.picnic_fails(&format!("ca issue root --csr {line}"), status, cause);
    }
    assert_eq!(
        (
            node.issued_count("root"),
            node.server().metric("picnic_certificates_issued_total")
        ),
        (1, 1.0)
    );

    node.picnic(
        "ca issue root --csr nameless.csr --profile-name SERVER --san 10.0.0.1 --san spiffe://a/b \
         --days 2 --format der --out leaf.der",
        0,
    );
    let leaf = node.certificate("leaf.der");
    assert_eq!(
        leaf.extensions.names,
        ["ip:10.0.0.1", "uri:spiffe://a/b"].map(|name| name.parse().unwrap())
    );
    assert_eq!(
        leaf.not_after.as_second() - leaf.not_before.as_second(),
        2 * 86_400 - 1
    );
    node.picnic(
        "cert verify leaf.der --ca root.pem --name 10.0.0.1 --purpose server-auth",
        0,
    );
    node.picnic_fails(
        "cert verify leaf.der --ca root.pem --at 2099-01-01",
        1,
        "expired",
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retry_gets_the_same_certificate() {
    let mut node = with_root("").await;
    let issue = Issue::new("root", node.read("leaf.csr"), "server").request_id("order 1");
    let admin = node.admin();
    let racing = join_all((0..8).map(|_| admin.issue(issue.clone()))).await;
    let mut all: HashSet<_> = racing
        .into_iter()
        .map(|issued| issued.unwrap().der)
        .collect();
    node.start("");
    node.picnic("key disable root", 0);
    all.insert(
        node.admin()
            .issue(issue.clone().with_chain(true))
            .await
            .unwrap()
            .der,
    );
    assert_eq!((all.len(), node.issued_count("root")), (1, 2));
    assert_fails(
        node.admin().issue(issue.clone().days(1)).await,
        ErrorKind::AlreadyExists,
        "CERTIFICATE_ALREADY_EXISTS",
    );

    node.picnic("key enable root", 0);
    let other = node.identity("other", "issuer", "root").await;
    assert!(!all.contains(&other.issue(issue).await.unwrap().der));
}

#[tokio::test(flavor = "multi_thread")]
async fn certificates_are_found_across_pages_and_revoked() {
    let node = with_root("").await;
    let admin = node.admin();
    let csr = node.read("leaf.csr");
    let mut serials = Vec::new();
    for round in 0..11 {
        let issue = |n| {
            admin.issue(
                Issue::new("root", csr.clone(), "server").name(format!("host-{round}-{n}.org")),
            )
        };
        serials.extend(
            join_all((0..100).map(issue))
                .await
                .into_iter()
                .map(|issued| issued.unwrap().certificate.serial),
        );
    }
    let listed = admin
        .list_certificates("root", &CertificateFilter::default())
        .await
        .unwrap();
    let listed: HashSet<_> = listed
        .into_iter()
        .map(|certificate| certificate.serial)
        .collect();
    assert!(listed.len() == 1101 && serials.iter().all(|serial| listed.contains(serial)));

    let last = serials[1099].to_uppercase();
    node.picnic(&format!("ca cert root --serial {last} --out last.pem"), 0);
    node.picnic(
        &format!(
            "ca revoke root --serial 0x{} --reason superseded",
            serials[0]
        ),
        0,
    );
    node.picnic("ca revoke root --cert last.pem", 0);
    for (filter, count) in [
        ("--search HOST-10-99.", 1),
        ("--search %", 0),
        ("--state revoked", 2),
        ("--state valid", 1099),
        ("--expires-before 2001-01-01", 0),
    ] {
        assert_eq!(
            node.issued_count(&format!("root {filter}")),
            count,
            "{filter}"
        );
    }
    assert_eq!(node.crl("root").entries.len(), 2);
    node.picnic_fails(
        "cert verify last.pem --ca root.pem --crl root.crl",
        1,
        "was revoked",
    );

    assert!(
        node.picnic("ca revoke root --cert last.pem --reason keyCompromise", 0)
            .contains("key-compromise")
    );
    assert!(
        node.picnic("ca revoke root --cert last.pem --reason superseded", 0)
            .contains("key-compromise")
    );
    node.picnic_fails(
        "ca issue root --csr leaf.csr --profile-name server",
        3,
        "compromised",
    );
    assert_eq!(node.crl("root").entries.len(), 1100);
    node.picnic_fails("ca revoke root --serial 1234", 2, "--unrecorded");
    node.picnic_fails("ca revoke root --cert root.pem", 3, "cannot revoke itself");
    node.picnic("ca init other --algorithm ed25519 --subject CN=Root", 0);
    node.picnic_fails("ca revoke other --cert last.pem", 2, "did not issue");
}

#[tokio::test]
async fn an_issuer_has_only_its_profiles_and_its_own_certificates() {
    let node = with_root("").await;
    let admin = node.admin();
    let issuer = node.identity("acme", "issuer", "root").await;
    let issue = |profile| Issue::new("root", request("CN=a", &[]), profile);
    assert_fails(
        issuer.issue(issue("intermediate")).await,
        ErrorKind::Refused,
        "PERMISSION_DENIED",
    );
    let own = issuer.issue(issue("client")).await.unwrap();
    let others = admin.issue(issue("client")).await.unwrap();
    issuer
        .revoke("root", Revoke::Certificate(own.der), None)
        .await
        .unwrap();
    // Its word does not condemn a key that others use.
    let shared = Issue::new("root", node.read("leaf.csr"), "client");
    let twin = issuer.issue(shared.clone()).await.unwrap();
    issuer
        .revoke(
            "root",
            Revoke::Certificate(twin.der),
            Some("key-compromise"),
        )
        .await
        .unwrap();
    admin.issue(shared).await.unwrap();
    for which in [
        Revoke::Certificate(others.der),
        Revoke::UnrecordedSerial("01".into()),
    ] {
        assert_fails(
            issuer.revoke("root", which, None).await,
            ErrorKind::Refused,
            "PERMISSION_DENIED",
        );
    }

    node.write(
        "narrow.toml",
        node.picnic("ca profile show root server", 0) + "permit = ['example.org']\r\n",
    );
    node.picnic("ca profile set root server narrow.toml", 0);
    node.picnic("ca profile delete root client", 0);
    node.picnic_fails("ca profile set root bad root.pem", 2, "line 1");
    assert_eq!(
        node.picnic("ca profile list root", 0),
        "code-signing\nintermediate\nserver\nserver-client\n"
    );
    assert_fails(
        issuer.issue(issue("client")).await,
        ErrorKind::NotFound,
        "PROFILE_NOT_FOUND",
    );
    assert_fails(
        issuer.issue(issue("server").name("example.com")).await,
        ErrorKind::Refused,
        "NOT_ALLOWED",
    );
    issuer
        .issue(issue("server").name("example.org"))
        .await
        .unwrap();

    node.identity("manager", "ca-manager", "team-*").await;
    for line in ["--parent root --algorithm ed25519", "--key k"] {
        node.picnic_fails(
            &format!("--profile manager.toml ca init team-a --subject CN=a {line}"),
            3,
            "no grant",
        );
    }
}

#[tokio::test]
async fn a_body_is_signed_under_its_own_grant_and_its_issuers_limits() {
    let node = with_root("").await;
    let root = node.certificate("root.pem");
    let builder = node.identity("builder", "tbs-signer", "root").await;
    let body = |issuer: &picnic_x509::Fields, key: SubjectKey, serial: &Serial| {
        let template = Template {
            subject: "CN=Leaf".parse().unwrap(),
            key,
            extensions: Extensions::default(),
            days: 9000,
        };
        let issuer = Issuer::new(vec![issuer]);
        issuer
            .issue(&template, serial.clone(), Timestamp::now())
            .unwrap()
            .0
            .body
    };
    let key = || SubjectKey::from(&new_key().public_key());
    let serial = Serial::generate().unwrap();
    let good = body(&root, key(), &serial);
    assert_fails(
        node.admin().sign_tbs("root", good.clone()).await,
        ErrorKind::Refused,
        "PERMISSION_DENIED",
    );
    let (issued, signature) = builder.sign_tbs("root", good.clone()).await.unwrap();
    assert!(Engine::best().verify(
        &PublicKey::from_der(&root.key.der()).unwrap(),
        &good,
        &signature
    ));
    node.write("body", &good);
    node.picnic(
        "--profile builder.toml ca sign-tbs root body --format der --out leaf.der",
        0,
    );
    assert_eq!(node.read("leaf.der"), issued.der);
    node.picnic("cert verify leaf.der --ca root.pem", 0);

    let mut longer = (*root).clone();
    let mut renamed = (*root).clone();
    let fresh = Serial::generate().unwrap();
    longer.not_after = Timestamp::MAX;
    renamed.subject = "CN=Other".parse().unwrap();
    for (bad, reason) in [
        (body(&root, key(), &serial), "CERTIFICATE_ALREADY_EXISTS"),
        (
            body(&root, key(), &root.serial),
            "CERTIFICATE_ALREADY_EXISTS",
        ),
        (body(&longer, key(), &fresh), "NOT_ALLOWED"),
        (body(&renamed, key(), &fresh), "INVALID_X509"),
        ([&good[..], &[0]].concat(), "INVALID_X509"),
        (b"any message".to_vec(), "INVALID_X509"),
    ] {
        assert_eq!(
            builder.sign_tbs("root", bad).await.unwrap_err().reason(),
            Some(reason)
        );
    }
    assert_eq!(node.issued_count("root"), 2);
}

#[tokio::test]
async fn revoked_serial_numbers_are_listed_once_each_whether_or_not_they_are_on_record() {
    let node = Node::serving("").await;
    node.write("leaf.csr", request("CN=Leaf", &["www.example.com"]));
    write_old_ca(&node, 1100);
    node.picnic(
        "ca import old --private-key old.key --cert old.pem --crl old.crl",
        0,
    );
    node.picnic(
        "ca issue old --csr leaf.csr --profile-name server --days 1 --out leaf.pem",
        0,
    );
    node.picnic("ca revoke old --cert leaf.pem", 0);
    node.picnic("ca revoke old --serial 0123456789abcdef --unrecorded", 0);

    let listed = node.picnic("ca certs old --state revoked", 0);
    let mut listed: Vec<_> = listed
        .lines()
        .skip(1)
        .map(|line| line.split(' ').next().unwrap())
        .collect();
    let mut on_crl: Vec<_> = node
        .crl("old")
        .entries
        .iter()
        .map(|entry| entry.serial.to_string())
        .collect();
    listed.sort();
    on_crl.sort();
    assert!(listed.len() == 1102 && listed == on_crl);
    assert_eq!(
        node.issued_count("old --state revoked --search 01:23:45:67:89:AB:CD:EF"),
        1
    );
    assert_eq!(
        node.issued_count("old --state revoked --expires-before 2200-01-01"),
        1
    );
    assert_eq!(node.issued_count("old --state valid"), 0);
    let json = node.picnic("--json ca certs old --state revoked --search 456789abcd", 0);
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["unrecorded"][0]["serial"], "0123456789abcdef");
}
