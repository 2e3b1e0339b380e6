//! What is said of a certificate, whatever has become of it, its CA and the server.

use picnic_algorithms::KeyTerms;
use picnic_x509::Reason;

use super::*;
use crate::ca::{CaImport, ImportedCaKey, RevokeRequest, RevokeTarget};
use crate::keys;
use crate::reason::ErrorReason::CaUnusable;
use crate::tests::assert_fails;
use crate::tests::external_ca::leaf_template;
use crate::tests::server::{DAY, Databases, Host, START, TestServer};

#[tokio::test(flavor = "multi_thread")]
async fn a_revocation_replaces_a_cached_answer_at_once_under_either_hash() {
    let ca = Answering::new_root().await;
    let (leaf, other) = (ca.new_leaf().await, ca.new_leaf().await);
    let statuses = async || {
        let sha256 = ca.ask_by(IdHash::Sha256, &leaf).await;
        [ca.ask(&leaf).await, sha256].map(|response| response.unwrap().status)
    };
    assert_eq!(statuses().await, [Status::Good; 2]);
    assert_eq!(ca.says(&other).await, "good");
    for reason in ["superseded", "key-compromise"] {
        ca.revoke_leaf(&leaf, reason).await;
        let reason = reason.parse().unwrap();
        assert_eq!(
            statuses().await,
            [Status::Revoked {
                time: START,
                reason
            }; 2]
        );
    }
    assert_eq!(ca.says(&other).await, "good");
    assert_eq!(ca.signed_answers(), 7);
}

/// The small SLH-DSA set takes seconds for each signature, and its sibling stands in for it.
#[tokio::test(flavor = "multi_thread")]
async fn a_ca_of_each_algorithm_signs_answers_that_verify() {
    let is_tried = |one: &Algorithm| !one.is_insecure() && *one != Algorithm::SlhDsaShake128s;
    for algorithm in Algorithm::all().filter(is_tried) {
        let ca = Answering::new_root_with(algorithm).await;
        assert_eq!(ca.says(&ca.new_leaf().await).await, "good", "{algorithm}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_good_answer_that_a_revocation_overtakes_is_not_given() {
    let ca = Answering::new_root().await;
    let leaf = ca.new_leaf().await;
    let request = RevokeRequest {
        target: RevokeTarget::Serial(leaf.serial.to_string()),
        reason: Some("superseded".to_owned()),
        unrecorded: false,
    };
    let revoke = async {
        ca.server.cas.revoke(&ca.on("root"), request).await.unwrap();
    };
    let said = ca.server.while_signing(ca.says(&leaf), revoke).await;
    assert_eq!(said, "superseded");
}

#[tokio::test(flavor = "multi_thread")]
async fn another_servers_revocation_replaces_a_cached_answer_once_it_is_read() {
    let databases = Databases::new_store().await;
    let first = Caller::unrestricted(TestServer::open(&databases, Host::new()).await);
    first.create_root("root").await;
    let ca = Answering::turn_on(first, "root").await;
    let leaf = ca.new_leaf().await;
    assert_eq!(ca.says(&leaf).await, "good");
    let second = Caller::unrestricted(TestServer::open(&databases, Host::new()).await);
    second.revoke("root", &leaf, "superseded").await.unwrap();
    ca.server.vault.store.refresh().await.unwrap();
    assert_eq!(ca.says(&leaf).await, "superseded");
}

#[tokio::test(flavor = "multi_thread")]
async fn only_while_it_is_on_does_a_ca_answer_and_name_its_address() {
    let ca = Answering::new_root().await;
    assert!(ca.new_leaf().await.extensions.ocsp_urls.is_empty());
    let publishing = Publishing {
        base_url: Some("http://pki.example.com/a".to_owned()),
        ..Publishing::default()
    };
    ca::update(&ca.on("root"), publishing).await.unwrap();
    let leaf = ca.new_leaf().await;
    assert_eq!(
        leaf.extensions.ocsp_urls,
        ["http://pki.example.com/a/root.ocsp"]
    );
    assert_eq!(ca.says(&leaf).await, "good");

    let settings = set_ocsp(&ca, "root", false).await.unwrap().settings;
    assert!(!serde_json::to_string(&settings).unwrap().contains("ocsp"));
    assert!(ca.new_leaf().await.extensions.ocsp_urls.is_empty());
    assert_eq!(ca.says(&leaf).await, "Unauthorized");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_answers_only_under_its_own_name_and_key() {
    let mut ca = Answering::new_root().await;
    let leaf = ca.new_leaf().await;
    assert_eq!(ca.says(&leaf).await, "good");
    let own = ca.certificate.clone();
    let other = ca.create_root("other").await;
    set_ocsp(&ca, "other", true).await.unwrap();
    let namesake = ExternalCa::root("root").certificate;
    for (name, issuer) in [
        ("root", &namesake),
        ("root", &other),
        ("other", &own),
        ("other", &other),
        ("absent", &own),
    ] {
        (ca.name, ca.certificate) = (KeyName::new(name).unwrap(), issuer.clone());
        assert_eq!(ca.says(&leaf).await, "Unauthorized", "{name}");
    }
    assert_eq!(ca.signed_answers(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_that_was_taken_over_keeps_its_revocations_and_vouches_only_for_its_ledger() {
    let admin = Caller::on_new_server().await;
    let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
    let old = ExternalCa::self_signed("Old", key, 3650);
    let [revoked, held, unrecorded] =
        ["a", "b", "c"].map(|name| old.issue(&leaf_template(name, &new_key())));
    let import = CaImport {
        key: Some(ImportedCaKey::Wrapped {
            key: admin.wrap(&old.key, KeyTerms::default()),
            exportable: false,
        }),
        chain: vec![old.certificate.der().to_vec().into()],
        crls: vec![old.crl(1, &[(&revoked, Reason::UNSPECIFIED), (&held, Reason::HOLD)])],
        crl_number: None,
        publishing: Publishing::default(),
    };
    admin
        .server
        .cas
        .import(&admin.on("old"), import)
        .await
        .unwrap();
    let ca = Answering::turn_on(admin, "old").await;
    assert_eq!(ca.says(&revoked).await, "unspecified");
    assert_eq!(ca.says(&held).await, "certificate-hold");
    assert_eq!(ca.says(&unrecorded).await, "Unauthorized");
    assert_eq!(ca.says(&ca.new_leaf().await).await, "good");
    for leaf in [held, unrecorded] {
        ca.revoke_leaf(&leaf, "superseded").await;
        assert_eq!(ca.says(&leaf).await, "superseded");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_without_its_key_or_its_certificate_answers_nothing() {
    let mut ca = Answering::new_root().await;
    let outside = ExternalCa::root("Outside");
    let copy = ca.import_ca("copy", None, &[&outside.certificate]).await;
    assert!(!copy.unwrap().settings.ocsp);
    assert_fails(set_ocsp(&ca, "copy", true).await, CaUnusable);

    let leaf = ca.new_leaf().await;
    ca.create_pending("new", None).await;
    set_ocsp(&ca, "new", true).await.unwrap();
    ca.name = KeyName::new("new").unwrap();
    assert_eq!(ca.says(&leaf).await, "Unauthorized");
    ca::delete(&ca.on("new")).await.unwrap();
    ca.create_pending("new", Some("new")).await;
    assert!(!ca.ca("new").settings.ocsp);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_renewed_ca_still_answers_and_a_revoked_one_calls_nothing_good() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    admin.create_child("web", "root").await;
    let ca = Answering::turn_on(admin, "web").await;
    let (leaf, revoked) = (ca.new_leaf().await, ca.new_leaf().await);
    ca.revoke_leaf(&revoked, "superseded").await;
    ca.renew("web").await.unwrap();
    assert_eq!(ca.says(&leaf).await, "good");
    let renewed = ca.chain("web").remove(0);
    ca.revoke("root", &renewed, "superseded").await.unwrap();
    assert_eq!(ca.says(&leaf).await, "Unauthorized");
    assert_eq!(ca.says(&revoked).await, "superseded");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_expired_certificate_is_not_good_but_stays_revoked() {
    let ca = Answering::new_root().await;
    let (leaf, revoked) = (ca.new_leaf().await, ca.new_leaf().await);
    ca.revoke_leaf(&revoked, "superseded").await;
    ca.server
        .advance_clock(leaf.not_after.duration_since(START) - HOUR);
    assert_eq!(ca.says(&leaf).await, "good");
    for wait in [HOUR * 2, DAY * 3650] {
        ca.server.advance_clock(wait);
        assert_eq!(ca.says(&leaf).await, "Unauthorized");
        assert_eq!(ca.says(&revoked).await, "superseded");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_offline_ca_serves_what_it_has_while_that_is_true_and_current() {
    let ca = Answering::new_root().await;
    let (leaf, revoked) = (ca.new_leaf().await, ca.new_leaf().await);
    let first = ca.ask(&leaf).await.unwrap();
    assert_eq!(ca.says(&revoked).await, "good");
    keys::disable(&ca.on("root"), None).await.unwrap();
    ca.revoke_leaf(&revoked, "superseded").await;
    assert_eq!(ca.says(&revoked).await, "TryLater");
    ca.server.advance_clock(HOUR * 7);
    assert_eq!(ca.ask(&leaf).await, Ok(first));
    ca.server.advance_clock(HOUR);
    assert_eq!(ca.says(&leaf).await, "TryLater");
    ca.destroy_key("root").await;
    assert_eq!(ca.says(&leaf).await, "Unauthorized");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sealed_or_faulty_server_gives_no_status() {
    let ca = Answering::new_root().await;
    let (cached, uncached) = (ca.new_leaf().await, ca.new_leaf().await);
    assert_eq!(ca.says(&cached).await, "good");
    ca.server.spoil_signatures();
    assert_eq!(ca.says(&uncached).await, "InternalError");
    ca.server.vault.store.seal().await;
    assert_eq!(ca.says(&cached).await, "TryLater");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_is_renewed_at_half_of_its_life_which_is_no_longer_than_a_crls() {
    let ca = Answering::new_root().await;
    let leaf = ca.new_leaf().await;
    let life = |response: &Response| response.next_update.duration_since(response.this_update);
    let first = ca.ask(&leaf).await.unwrap();
    assert_eq!(life(&first), HOUR * 8);
    assert_eq!(first.this_update, START - SignedDuration::from_mins(5));
    ca.server.advance_clock(HOUR * 3);
    assert_eq!(ca.ask(&leaf).await, Ok(first));
    ca.server.advance_clock(HOUR);
    assert_eq!(ca.ask(&leaf).await.unwrap().produced_at, START + HOUR * 4);

    let publishing = Publishing {
        crl_life: Some(HOUR),
        ..Publishing::default()
    };
    ca::update(&ca.on("root"), publishing).await.unwrap();
    assert_eq!(life(&ca.ask(&leaf).await.unwrap()), HOUR);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_clock_that_jumps_leaves_no_answer_dated_in_the_future() {
    let ca = Answering::new_root().await;
    let leaf = ca.new_leaf().await;
    let produced_at = async || ca.ask(&leaf).await.unwrap().produced_at;
    ca.server.jump_clock(DAY);
    assert_eq!(produced_at().await, START);
    // After an hour the new time is believed.
    ca.server.advance_clock(HOUR);
    assert_eq!(produced_at().await, START + DAY + HOUR);
    ca.server.jump_clock(-DAY);
    assert_eq!(produced_at().await, START + HOUR);

    ca.revoke_leaf(&leaf, "superseded").await;
    ca.server.jump_clock(-DAY);
    let response = ca.ask(&leaf).await.unwrap();
    assert!(
        matches!(response.status, Status::Revoked { time, .. } if time <= response.this_update)
    );
    assert!(response.this_update <= ca.server.vault.store.now());
}
