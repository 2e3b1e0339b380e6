//! Deleting a pending CA, and what becomes of its key.

use picnic_algorithms::KeyTerms;

use super::assert_fails;
use super::caller::{CaOptions, Caller};
use super::external_ca::{ExternalCa, new_key};
use super::server::TestServer;
use crate::ca::records::CrlState;
use crate::ca::{self, CaState};
use crate::error::ApiError;
use crate::reason::ErrorReason::*;

/// Deletes a CA, and returns whether its key was freed.
async fn delete(caller: &Caller, name: &str) -> Result<bool, ApiError> {
    let outcome = ca::delete(&caller.call().authorize(name)?).await?;
    Ok(outcome.is_key_freed)
}

#[tokio::test(flavor = "multi_thread")]
async fn deleting_a_pending_ca_frees_its_key_and_its_name() {
    let admin = Caller::on_new_server().await;
    admin.create_key("release").await;
    admin.create_pending("x", Some("release")).await;
    assert_fails(admin.sign("release").await, KeyReservedForCa);
    let profile = ca::ProfileInfo {
        name: "extra".to_owned(),
        definition: picnic_x509::BUILT_IN_PROFILES[0].1.to_owned(),
    };
    ca::set_profile(&admin.on("x"), profile).await.unwrap();

    assert!(delete(&admin, "x").await.unwrap());
    admin.sign("release").await.unwrap();
    assert_fails(delete(&admin, "x").await, CaNotFound);
    admin.create_root("x").await;
    assert_fails(
        ca::delete_profile(&admin.on("x"), "extra".to_owned()).await,
        ProfileNotFound,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_that_has_a_certificate_is_never_deleted() {
    let admin = Caller::on_new_server().await;
    let root = ExternalCa::root("Root");
    let own = root.certify(&admin.create_pending("web", None).await);
    admin.install("web", &[&own]).await.unwrap();
    admin
        .import_ca("copy", None, &[&root.certificate])
        .await
        .unwrap();
    for name in ["web", "copy"] {
        assert_fails(delete(&admin, name).await, CaUnusable);
    }
    assert_fails(admin.sign("web").await, KeyReservedForCa);
}

#[tokio::test(flavor = "multi_thread")]
async fn freeing_a_key_that_was_given_needs_a_grant_on_the_key() {
    let admin = Caller::on_new_server().await;
    let team = admin.add_identity("team", &["ca-manager *"]).await;
    for (ca, key) in [("x", "release"), ("same", "same")] {
        admin.create_key(key).await;
        admin.create_pending(ca, Some(key)).await;
        assert_fails(delete(&team, ca).await, PermissionDenied);
    }
    team.create_pending("own", None).await;
    assert!(delete(&team, "own").await.unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn deleting_a_ca_does_not_free_another_cas_key() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    admin.rotate_key("root").await;
    let cas_key = admin.wrap(&new_key(), KeyTerms::default().ca_only(true));
    admin.import_key("moved", cas_key).await.unwrap();
    for key in ["root", "moved"] {
        admin.create_pending("x", Some(key)).await;
        assert!(!delete(&admin, "x").await.unwrap());
        assert_fails(admin.sign(key).await, KeyReservedForCa);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_brings_back_neither_a_deleted_ca_nor_its_hold_on_the_key() {
    let admin = Caller::on_new_server().await;
    admin.create_key("release").await;
    admin.create_pending("x", Some("release")).await;
    let backup = admin.server.backup().await;
    delete(&admin, "x").await.unwrap();
    admin.create_root("x").await;

    assert_eq!(admin.server.merge(&backup).await.unwrap().cas, 0);
    assert_eq!(admin.state("x"), CaState::Active);
    admin.sign("release").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_in_which_a_key_is_a_cas_reserves_it() {
    let admin = Caller::on_new_server().await;
    admin.create_key("taken").await;
    admin.create_key("release").await;
    let request = admin.create_pending("x", Some("release")).await;
    let copy = TestServer::restore(&admin.server.backup().await).await;
    let copy = Caller::unrestricted(copy);
    delete(&copy, "x").await.unwrap();

    // The original goes on: the CA gets its certificate, and two more keys become CAs'.
    let own = ExternalCa::root("Root").certify(&request);
    admin.install("x", &[&own]).await.unwrap();
    let with_key = CaOptions {
        key: Some("taken"),
        ..CaOptions::default()
    };
    admin.create_ca("y", with_key).await.unwrap();
    let cas_key = admin.wrap(&new_key(), KeyTerms::default().ca_only(true));
    admin.import_key("moved", cas_key).await.unwrap();

    assert_eq!(
        copy.server
            .merge(&admin.server.backup().await)
            .await
            .unwrap()
            .cas,
        2
    );
    copy.create_pending("z", Some("moved")).await;
    delete(&copy, "z").await.unwrap();
    for key in ["release", "taken", "moved"] {
        assert_fails(copy.sign(key).await, KeyReservedForCa);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_in_which_a_pending_ca_has_its_certificate_completes_it() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    let request = admin.create_pending("web", None).await;
    let copy = TestServer::restore(&admin.server.backup().await).await;
    let copy = Caller::unrestricted(copy);
    let own = admin.issue("root", "intermediate", &request).await.unwrap();
    admin.install("web", &[&own]).await.unwrap();

    copy.server
        .merge(&admin.server.backup().await)
        .await
        .unwrap();
    assert_eq!(copy.ca("web").settings.parent.as_deref(), Some("root"));
    assert_fails(delete(&copy, "web").await, CaUnusable);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pending_ca_that_has_revocations_is_not_deleted() {
    let admin = Caller::on_new_server().await;
    admin.create_pending("web", None).await;
    let merged = CrlState {
        revocations: 1,
        ..CrlState::default()
    };
    admin.server.edit(|draft| draft.put("web", &merged)).await;
    assert_fails(delete(&admin, "web").await, CaUnusable);
}
