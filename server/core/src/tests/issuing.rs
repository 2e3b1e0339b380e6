//! What issuers and signers of bodies may have certified.

use picnic_x509::Certificate;

use super::assert_fails;
use super::caller::{CaOptions, Caller};
use super::external_ca::{ca_template, csr, leaf_template, new_key, new_serial, unsigned};
use crate::ca::{Idempotency, IssueRequest};
use crate::reason::ErrorReason::*;

#[tokio::test(flavor = "multi_thread")]
async fn only_a_manager_makes_a_self_issued_ca_certificate() {
    let admin = Caller::on_new_server().await;
    let last = CaOptions {
        path_length: Some(0),
        ..CaOptions::default()
    };
    admin.create_ca("root", last).await.unwrap();
    let template = ca_template("root", &new_key(), Some(0));
    let body = unsigned(&admin.chain("root")[0], &template, new_serial()).body;

    let builder = admin.add_identity("builder", &["tbs-signer root"]).await;
    assert_fails(
        builder.sign_tbs("root", body.clone()).await,
        PermissionDenied,
    );
    let manager = admin
        .add_identity("manager", &["tbs-signer root", "ca-manager root"])
        .await;
    manager.sign_tbs("root", body).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signer_of_bodies_makes_another_ca_where_the_path_length_allows() {
    let admin = Caller::on_new_server().await;
    let root = admin.create_root("root").await;
    let builder = admin.add_identity("builder", &["tbs-signer root"]).await;
    let body = unsigned(
        &root,
        &ca_template("below", &new_key(), Some(0)),
        new_serial(),
    )
    .body;
    let below = builder.sign_tbs("root", body).await.unwrap();
    assert_fails(
        builder.revoke("root", &below, "superseded").await,
        PermissionDenied,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_manager_uses_a_profile_for_cas() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    let issuer = admin.add_identity("issuer", &["issuer root"]).await;
    let request = csr("a", &new_key());
    assert_fails(
        issuer.issue("root", "intermediate", &request).await,
        PermissionDenied,
    );
    assert_fails(
        issuer.issue("root", "other", &request).await,
        ProfileNotFound,
    );
    issuer.issue("root", "client", &request).await.unwrap();

    let mut forged = request.to_vec();
    *forged.last_mut().unwrap() ^= 1;
    assert_fails(
        issuer.issue("root", "client", &forged.into()).await,
        InvalidX509,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_body_cannot_have_a_serial_number_that_is_taken() {
    let admin = Caller::on_new_server().await;
    let root = admin.create_root("root").await;
    let body = |serial| unsigned(&root, &leaf_template("a", &new_key()), serial).body;
    let first = body(new_serial());
    let issued = admin.sign_tbs("root", first.clone()).await.unwrap();
    assert_eq!(
        admin.sign_tbs("root", first).await.unwrap().der(),
        issued.der()
    );
    for taken in [&issued, &root] {
        assert_fails(
            admin.sign_tbs("root", body(taken.serial.clone())).await,
            CertificateAlreadyExists,
        );
    }
    let records = admin.server.audit_records();
    let serial = issued.serial.to_string();
    let signed = records
        .iter()
        .filter(|record| record["details"]["serial"] == serial);
    assert_eq!(signed.count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_body_and_a_request_id_have_limits_of_size() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    for (bytes, reason) in [(1 << 20, InvalidX509), ((1 << 20) + 1, InvalidRequest)] {
        assert_fails(admin.sign_tbs("root", vec![0; bytes]).await, reason);
    }
    for (bytes, reason) in [(128, InvalidX509), (129, InvalidRequest)] {
        let request = IssueRequest {
            idempotency: Some(Idempotency {
                request_id: "x".repeat(bytes),
                encode: Box::new(|csr| csr),
            }),
            ..IssueRequest::default()
        };
        assert_fails(
            admin.server.cas.issue(&admin.on("root"), request).await,
            reason,
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_id_belongs_to_one_caller_and_one_request() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    let other = admin.add_identity("other", &["issuer root"]).await;
    let issue = async |caller: &Caller, csr: &bytes::Bytes| {
        let request = IssueRequest {
            csr: csr.clone(),
            profile: "client".to_owned(),
            idempotency: Some(Idempotency {
                request_id: "order 1".to_owned(),
                encode: Box::new(|csr| csr),
            }),
            ..IssueRequest::default()
        };
        let issued = caller.server.cas.issue(&caller.on("root"), request).await;
        issued.map(|issued| {
            Certificate::from_der(issued.certificate.entry.der)
                .unwrap()
                .serial
                .to_string()
        })
    };
    let request = csr("a", &new_key());
    let first = issue(&admin, &request).await.unwrap();
    assert_eq!(issue(&admin, &request).await.unwrap(), first);
    assert_ne!(issue(&other, &request).await.unwrap(), first);
    assert_fails(
        issue(&admin, &csr("b", &new_key())).await,
        CertificateAlreadyExists,
    );
}
