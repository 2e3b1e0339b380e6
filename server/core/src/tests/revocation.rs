//! Who may revoke what, and what a compromise takes with it.

use std::time::Duration;

use picnic_x509::Certificate;

use super::assert_fails;
use super::caller::{CaOptions, Caller};
use super::external_ca::{ExternalCa, csr, leaf_template, new_key, new_serial, unsigned};
use super::server::TestServer;
use crate::ca::records::{CompromisedKey, CrlState, scoped};
use crate::ca::{CertificateFilter, CertificateState, RevokeRequest, RevokeTarget};
use crate::pages::PageRequest;
use crate::reason::ErrorReason::*;

/// Counts the certificates of `CN=leaf` that are neither expired nor revoked.
async fn valid_leaves(admin: &Caller) -> usize {
    let filter = CertificateFilter {
        search: "CN=leaf".to_owned(),
        state: Some(CertificateState::Valid),
        expires_before: None,
    };
    let listed = admin
        .server
        .cas
        .list_certificates(&admin.on("root"), &filter, &PageRequest::default())
        .await;
    listed.unwrap().items.len()
}

async fn sign_leaf_body(builder: &Caller, ca: &str) -> Certificate {
    let template = leaf_template("leaf", &new_key());
    let body = unsigned(&builder.chain(ca)[0], &template, new_serial()).body;
    builder.sign_tbs(ca, body).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_issuer_revokes_only_its_own_and_condemns_no_key() {
    let admin = Caller::on_new_server().await;
    let root = admin.create_root("root").await;
    let issuer = admin.add_identity("issuer", &["issuer root"]).await;
    let request = csr("leaf", &new_key());
    let own = issuer.issue("root", "client", &request).await.unwrap();
    let others = admin.issue("root", "client", &request).await.unwrap();
    assert_fails(
        issuer.revoke("root", &others, "superseded").await,
        PermissionDenied,
    );
    assert_fails(
        issuer.revoke("root", &own, "certificate-hold").await,
        InvalidRequest,
    );
    assert_fails(
        admin.revoke("root", &root, "ca-compromise").await,
        NotAllowed,
    );

    issuer.revoke("root", &own, "key-compromise").await.unwrap();
    assert_eq!(valid_leaves(&admin).await, 1);
    admin.issue("root", "client", &request).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_manager_revokes_a_serial_number_that_is_not_on_record() {
    let admin = Caller::on_new_server().await;
    let root = admin.create_root("root").await;
    let issuer = admin.add_identity("issuer", &["issuer root"]).await;
    let serial = new_serial();
    let revoke = async |caller: &Caller, unrecorded| {
        let request = RevokeRequest {
            target: RevokeTarget::Serial(serial.to_string()),
            reason: None,
            unrecorded,
        };
        caller.server.cas.revoke(&caller.on("root"), request).await
    };
    assert_fails(revoke(&issuer, true).await, PermissionDenied);
    assert_fails(revoke(&admin, false).await, CertificateNotFound);
    revoke(&admin, true).await.unwrap();
    revoke(&admin, false).await.unwrap();
    let body = unsigned(&root, &leaf_template("leaf", &new_key()), serial.clone()).body;
    assert_fails(admin.sign_tbs("root", body).await, CertificateAlreadyExists);
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_takeover_only_a_manager_revokes_a_serial_number_that_a_caller_chose() {
    let admin = Caller::on_new_server().await;
    let root = ExternalCa::root("Root");
    let earlier = root.issue(&leaf_template("earlier", &new_key()));
    admin
        .import_ca("root", Some(&root.key), &[&root.certificate])
        .await
        .unwrap();
    let builder = admin
        .add_identity("builder", &["tbs-signer root", "issuer root"])
        .await;
    let body = |serial| {
        unsigned(
            &root.certificate,
            &leaf_template("leaf", &new_key()),
            serial,
        )
        .body
    };
    let twin = builder
        .sign_tbs("root", body(earlier.serial.clone()))
        .await
        .unwrap();
    for target in [&twin, &earlier] {
        assert_fails(
            builder.revoke("root", target, "superseded").await,
            PermissionDenied,
        );
    }
    assert_fails(
        builder
            .sign_tbs("root", body(root.certificate.serial.clone()))
            .await,
        CertificateAlreadyExists,
    );

    let drawn = builder
        .issue("root", "client", &csr("leaf", &new_key()))
        .await
        .unwrap();
    builder.revoke("root", &drawn, "superseded").await.unwrap();
    admin.revoke("root", &twin, "superseded").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_revokes_a_serial_number_that_it_chose_only_if_the_ledger_is_complete() {
    let admin = Caller::on_new_server().await;
    let builder = admin.add_identity("builder", &["tbs-signer *"]).await;
    admin.create_root("root").await;
    let own = sign_leaf_body(&builder, "root").await;
    builder.revoke("root", &own, "superseded").await.unwrap();

    // A key that signed messages can have signed certificates, such as through PKCS#11.
    for (ca, key) in [("same", "same"), ("other", "older")] {
        admin.create_key(key).await;
        admin
            .create_ca(
                ca,
                CaOptions {
                    key: Some(key),
                    ..CaOptions::default()
                },
            )
            .await
            .unwrap();
        let own = sign_leaf_body(&builder, ca).await;
        assert_fails(
            builder.revoke(ca, &own, "superseded").await,
            PermissionDenied,
        );
    }

    // Another server may hold the same key.
    let exportable = CaOptions {
        exportable: true,
        ..CaOptions::default()
    };
    admin.create_ca("moved", exportable).await.unwrap();
    let own = sign_leaf_body(&builder, "moved").await;
    assert_fails(
        builder.revoke("moved", &own, "superseded").await,
        PermissionDenied,
    );

    // What was issued after the backup is in no ledger.
    let server = TestServer::restore(&admin.server.backup().await).await;
    let builder = Caller { server, ..builder };
    let own = sign_leaf_body(&builder, "root").await;
    assert_fails(
        builder.revoke("root", &own, "superseded").await,
        PermissionDenied,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_managers_word_of_compromise_ends_every_certificate_of_the_key() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    let request = csr("leaf", &new_key());
    let first = admin.issue("root", "client", &request).await.unwrap();
    admin.issue("root", "client", &request).await.unwrap();
    admin
        .issue("root", "client", &csr("leaf", &new_key()))
        .await
        .unwrap();
    admin.revoke("root", &first, "superseded").await.unwrap();
    assert_eq!(valid_leaves(&admin).await, 2);

    admin
        .revoke("root", &first, "key-compromise")
        .await
        .unwrap();
    assert_eq!(valid_leaves(&admin).await, 1);
    assert_fails(admin.issue("root", "client", &request).await, NotAllowed);
    let kept = admin.revoke("root", &first, "superseded").await.unwrap();
    assert!(kept.reason.is_compromise());
    assert_eq!(admin.ca("root").revocations, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_certificate_that_is_being_signed_does_not_escape_a_compromise() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    let issuer = admin.add_identity("issuer", &["issuer root"]).await;
    let request = csr("leaf", &new_key());
    let first = admin.issue("root", "client", &request).await.unwrap();

    let revoke = async {
        admin
            .revoke("root", &first, "key-compromise")
            .await
            .unwrap();
    };
    let issued = admin
        .server
        .while_signing(issuer.issue("root", "client", &request), revoke)
        .await;
    assert_fails(issued, NotAllowed);
    assert_eq!(valid_leaves(&admin).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_certificate_that_is_issued_while_a_compromise_waits_for_the_store_is_revoked() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    let request = csr("leaf", &new_key());
    let first = admin.issue("root", "client", &request).await.unwrap();

    let unchanged = |_: &mut picnic_store::Draft| Ok::<_, picnic_store::StoreError>(());
    let (other_change, ()) = admin.server.vault.store.begin(unchanged).await.unwrap();
    let issue = async {
        // Time for the revocation to read the ledger, and queue behind the other change.
        tokio::time::sleep(Duration::from_millis(300)).await;
        admin.issue("root", "client", &request).await.unwrap();
        other_change.commit().await.unwrap();
    };
    let (revoked, ()) = tokio::join!(admin.revoke("root", &first, "key-compromise"), issue);
    revoked.unwrap();
    assert_eq!(valid_leaves(&admin).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retry_does_not_release_a_valid_certificate_of_a_compromised_key() {
    let admin = Caller::on_new_server().await;
    let root = admin.create_root("root").await;
    let body = unsigned(&root, &leaf_template("leaf", &new_key()), new_serial()).body;
    let leaf = admin.sign_tbs("root", body.clone()).await.unwrap();
    // As if the server had stopped between the first try's ledger entry and its check.
    let mark = scoped("root", leaf.key.fingerprint());
    admin
        .server
        .edit(|draft| draft.put(&mark, &CompromisedKey {}))
        .await;
    assert_eq!(valid_leaves(&admin).await, 1);

    let retried = admin
        .server
        .cas
        .sign_tbs(&admin.on("root"), body.into())
        .await;
    assert!(
        retried
            .unwrap()
            .certificate
            .revocation
            .unwrap()
            .reason
            .is_compromise()
    );
    assert_eq!(valid_leaves(&admin).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_has_at_most_a_million_revocations() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    let last = sign_leaf_body(&admin, "root").await;
    let excess = sign_leaf_body(&admin, "root").await;
    let nearly_full = CrlState {
        revocations: 999_999,
        ..CrlState::default()
    };
    admin
        .server
        .edit(|draft| draft.put("root", &nearly_full))
        .await;
    admin.revoke("root", &last, "superseded").await.unwrap();
    assert_fails(
        admin.revoke("root", &excess, "superseded").await,
        CaUnusable,
    );
    admin.revoke("root", &last, "key-compromise").await.unwrap();
}
