//! Serial numbers as tools print them.

use super::assert_fails;
use super::caller::Caller;
use crate::ca::records::{Revocation, scoped};
use crate::ca::{RevokeRequest, RevokeTarget};
use crate::error::ApiError;
use crate::reason::ErrorReason::*;

/// Returns the serial number that was revoked.
async fn revoke(caller: &Caller, text: &str, unrecorded: bool) -> Result<String, ApiError> {
    let request = RevokeRequest {
        target: RevokeTarget::Serial(text.to_owned()),
        reason: None,
        unrecorded,
    };
    let revoked = caller.server.cas.revoke(&caller.on("root"), request).await;
    revoked.map(|(serial, _)| serial)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_negative_serial_number_keeps_the_record_that_the_first_release_gave_it() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    assert_eq!(revoke(&admin, "-c8", true).await.unwrap(), "-c8");
    let proof = admin.on::<crate::actions::ViewCa>("root");
    assert!(
        proof
            .records()
            .unwrap()
            .has::<Revocation>(&scoped("root", "-ff38"))
    );
    for text in ["-ff38", "-200 (-0xc8)"] {
        assert_eq!(revoke(&admin, text, false).await.unwrap(), "-c8");
    }
    assert_eq!(revoke(&admin, "-0xff38", true).await.unwrap(), "-ff38");
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_manager_hears_which_reading_is_on_record() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    let issuer = admin.add_identity("issuer", &["issuer root"]).await;
    revoke(&admin, "0x1234", true).await.unwrap();
    assert_fails(revoke(&admin, "4660", false).await, CertificateNotFound);
    assert_fails(revoke(&issuer, "4660", false).await, PermissionDenied);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unrecorded_number_needs_0x_if_another_reading_is_on_record() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    let issuer = admin.add_identity("issuer", &["issuer root"]).await;
    revoke(&admin, "0x1234", true).await.unwrap();
    let objection = revoke(&admin, "4660", true).await.unwrap_err().to_string();
    assert!(objection.contains("0x4660 or 0x1234"), "{objection}");
    assert_fails(revoke(&admin, "0x4660", false).await, CertificateNotFound);
    assert_fails(revoke(&issuer, "4660", true).await, PermissionDenied);
    assert_eq!(revoke(&admin, "0x4660", true).await.unwrap(), "4660");
    assert_eq!(revoke(&admin, "4661", true).await.unwrap(), "4661");
}
