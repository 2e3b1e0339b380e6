//! Which certificate is found for a key on the server.

use bytes::Bytes;
use jiff::SignedDuration;
use picnic_algorithms::KeyTerms;
use picnic_x509::Certificate;

use super::caller::Caller;
use super::external_ca::{csr, new_key};
use super::server::DAY;

/// Returns an administrator of a server with the key `jar` and the CA `code` under `root`, and a
/// request for that key.
async fn set_up() -> (Caller, Bytes) {
    let host = Caller::on_new_server().await;
    let admin = host.add_identity("admin", &["admin"]).await;
    let key = new_key();
    let wrapped = admin.wrap(&key, KeyTerms::default());
    admin.import_key("jar", wrapped).await.unwrap();
    admin.create_root("root").await;
    admin.create_child("code", "root").await;
    (admin, csr("jar", &key))
}

/// It moves the clock first, so that no two certificates are equally new.
async fn issue(caller: &Caller, ca: &str, request: &Bytes) -> Certificate {
    caller.server.advance_clock(SignedDuration::from_secs(1));
    caller.issue(ca, "client", request).await.unwrap()
}

async fn chain(caller: &Caller, number: Option<u32>, ca: Option<&str>) -> Vec<Vec<u8>> {
    let proof = caller.on("jar");
    let found = caller.server.cas.key_certificate(&proof, number, ca);
    found.await.unwrap()
}

async fn finds(caller: &Caller, ca: Option<&str>, expected: &Certificate) -> bool {
    let chain = chain(caller, None, ca).await;
    chain.first().is_some_and(|found| found == expected.der())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signer_gets_the_newest_valid_certificate_of_the_version_with_its_chain() {
    let (admin, request) = set_up().await;
    let signer = admin.add_identity("signer", &["signer jar"]).await;
    assert!(chain(&signer, None, None).await.is_empty());

    let first = issue(&admin, "root", &request).await;
    let second = issue(&admin, "code", &request).await;
    let third = issue(&admin, "code", &request).await;
    issue(&admin, "code", &csr("other", &new_key())).await;
    let issuers = admin.chain("code");
    let expected = [&third, &issuers[0], &issuers[1]].map(Certificate::der);
    assert_eq!(chain(&signer, None, None).await, expected);

    admin.revoke("code", &third, "superseded").await.unwrap();
    assert!(finds(&signer, None, &second).await);
    admin
        .revoke("root", &issuers[0], "superseded")
        .await
        .unwrap();
    assert!(finds(&signer, None, &first).await);

    admin.rotate_key("jar").await;
    assert!(chain(&signer, None, None).await.is_empty());
    assert_eq!(chain(&signer, Some(1), None).await[0], first.der());
    admin.server.advance_clock(DAY * 366);
    assert!(chain(&signer, Some(1), None).await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_certificate_outlasts_its_cas_key() {
    let (admin, request) = set_up().await;
    let certificate = issue(&admin, "code", &request).await;
    admin.destroy_key("code").await;
    assert!(finds(&admin, None, &certificate).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn power_over_a_ca_does_not_choose_another_keys_certificate() {
    let (admin, request) = set_up().await;
    let signer = admin.add_identity("signer", &["signer *"]).await;
    let real = issue(&admin, "code", &request).await;
    let grants = ["ca-manager lab", "key-manager lab", "verifier *"];
    let stranger = admin.add_identity("stranger", &grants).await;
    stranger.create_root("lab").await;
    let foreign = issue(&stranger, "lab", &request).await;

    assert!(finds(&signer, None, &real).await);
    assert!(finds(&admin, None, &real).await);
    assert!(finds(&stranger, None, &foreign).await);
    assert!(finds(&signer, Some("lab"), &foreign).await);
    assert!(finds(&signer, Some("code"), &real).await);
    for ca in ["root", "absent"] {
        assert!(chain(&signer, None, Some(ca)).await.is_empty());
    }

    let owner = admin
        .add_identity("owner", &["issuer lab", "signer jar"])
        .await;
    let own = issue(&owner, "lab", &request).await;
    assert!(finds(&signer, None, &own).await);
}
