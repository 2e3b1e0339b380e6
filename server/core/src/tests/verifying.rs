//! Verifying with any version of a key, and verifying new signatures before they leave.

use super::assert_fails;
use super::caller::{CaOptions, Caller};
use super::external_ca::{csr, new_key};
use crate::error::ApiError;
use crate::keys;
use crate::reason::ErrorReason::*;
use crate::signing::{Input, SignaturesToVerify, VerifyRequest};

/// Returns the version that a signature of the empty message fits.
async fn find_version(admin: &Caller, signature: &[u8]) -> Result<Option<u32>, ApiError> {
    let request = VerifyRequest {
        signature: signature.to_vec().into(),
        ..Default::default()
    };
    let proof = admin.on("k");
    let verified = admin
        .server
        .signer
        .verify_any_version(&proof, request)
        .await?;
    assert_eq!(verified.is_valid, verified.number.is_some());
    Ok(verified.number)
}

#[tokio::test(flavor = "multi_thread")]
async fn any_version_names_the_enabled_version_that_fits() {
    let admin = Caller::on_new_server().await;
    admin.create_key("k").await;
    let mut signatures = Vec::new();
    for _ in 0..3 {
        signatures.push(admin.sign("k").await.unwrap().bytes);
        admin.rotate_key("k").await;
    }
    keys::disable(&admin.on("k"), Some(2)).await.unwrap();
    keys::disable(&admin.on("k"), Some(4)).await.unwrap();
    for (signature, version) in signatures.iter().zip([Some(1), None, Some(3)]) {
        assert_eq!(find_version(&admin, signature).await.unwrap(), version);
    }
    assert_eq!(find_version(&admin, &[0; 64]).await.unwrap(), None);
    keys::disable(&admin.on("k"), None).await.unwrap();
    assert_fails(find_version(&admin, &signatures[0]).await, KeyDisabled);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_releases_and_records_no_signature_that_does_not_verify() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    let signed = || {
        let records = admin.server.audit_records();
        let has_signature = |record: &&serde_json::Value| !record["signature_sha256"].is_null();
        records.iter().filter(has_signature).count()
    };
    let before = signed();
    admin.server.spoil_signatures();
    let request = csr("leaf", &new_key());
    assert_fails(admin.issue("root", "client", &request).await, Internal);
    assert_fails(
        admin.server.cas.renew_crl(&admin.on("root")).await,
        Internal,
    );
    for is_external in [false, true] {
        let options = CaOptions {
            is_external,
            ..Default::default()
        };
        assert_fails(admin.create_ca("new", options).await, Internal);
    }
    assert!(before > 0 && signed() == before);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_signature_is_verified_only_on_request() {
    let admin = Caller::on_new_server().await;
    admin.create_key("k").await;
    let careful = admin.server.signer_that_verifies(SignaturesToVerify::All);
    let sign = async || careful.sign(&admin.on("k"), None, Input::default()).await;
    sign().await.unwrap();
    admin.server.spoil_signatures();
    assert_fails(sign().await, Internal);
    admin.sign("k").await.unwrap();
}
