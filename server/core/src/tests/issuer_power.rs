//! Which CA's revocations stop another, as issuers are renewed, arrive late or lose their keys.

use picnic_x509::{Certificate, Template};

use super::assert_fails;
use super::caller::{CaOptions, Caller};
use super::external_ca::{ExternalCa, ca_template};
use crate::ca::CaState;
use crate::reason::ErrorReason::*;

/// Makes `root`, `middle` and below that `team-ca`, which is not linked. Returns `middle`'s certificate.
async fn unlinked_grandchild(admin: &Caller) -> Certificate {
    let team = admin.add_identity("team", &["ca-manager team-*"]).await;
    admin.create_root("root").await;
    let deep = CaOptions {
        parent: Some("root"),
        path_length: Some(1),
        ..CaOptions::default()
    };
    admin.create_ca("middle", deep).await.unwrap();
    let request = team.create_pending("team-ca", None).await;
    let own = admin
        .issue("middle", "intermediate", &request)
        .await
        .unwrap();
    let installed = team.install("team-ca", &[&own]).await.unwrap();
    assert_eq!(installed.settings.parent, None);
    admin.chain("middle").remove(0)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_child_that_is_not_linked_follows_its_issuers_renewal() {
    let admin = Caller::on_new_server().await;
    let old = unlinked_grandchild(&admin).await;
    admin.renew("middle").await.unwrap();
    admin.revoke("root", &old, "superseded").await.unwrap();
    assert_eq!(admin.state("team-ca"), CaState::Active);

    let new = admin.chain("middle").remove(0);
    admin.revoke("root", &new, "superseded").await.unwrap();
    assert_eq!(admin.state("team-ca"), CaState::Revoked);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_below_a_revoked_one_moves_only_with_a_grant_on_its_issuer() {
    let admin = Caller::on_new_server().await;
    let middle = unlinked_grandchild(&admin).await;
    admin.revoke("root", &middle, "superseded").await.unwrap();
    let moved = admin.cross_sign("root", &admin.chain("team-ca")[0]).await;
    let team = admin.add_identity("other", &["ca-manager team-*"]).await;
    assert_fails(team.install("team-ca", &[&moved]).await, PermissionDenied);
    let installed = admin.install("team-ca", &[&moved]).await.unwrap();
    assert_eq!(installed.state, CaState::Active);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_issuer_that_arrives_later_reaches_a_chain_that_stopped_below_it() {
    let admin = Caller::on_new_server().await;
    let root = ExternalCa::root("Root");
    let web = root.child("Web");
    let stranger = ExternalCa::root("Root").child("Stranger");
    for (name, ca) in [("web", &web), ("stranger", &stranger)] {
        admin
            .import_ca(name, Some(&ca.key), &[&ca.certificate])
            .await
            .unwrap();
    }
    admin
        .import_ca("copy", None, &[&root.certificate])
        .await
        .unwrap();
    admin.assert_chain("web", &[&web.certificate]);

    admin
        .import_ca("root", Some(&root.key), &[&root.certificate])
        .await
        .unwrap();
    admin.assert_chain("stranger", &[&stranger.certificate]);
    admin.assert_chain("copy", &[&root.certificate]);
    admin
        .revoke("root", &web.certificate, "superseded")
        .await
        .unwrap();
    assert_eq!(admin.state("web"), CaState::Revoked);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pending_issuer_reaches_such_a_chain_once_it_has_its_certificate() {
    let admin = Caller::on_new_server().await;
    let middle = ExternalCa::root("Root").child("middle");
    let web = middle.child("Web");
    admin
        .import_ca("web", Some(&web.key), &[&web.certificate])
        .await
        .unwrap();
    let wrapped = admin.wrap(&middle.key, Default::default());
    admin.import_key("key", wrapped).await.unwrap();
    admin.create_pending("middle", Some("key")).await;
    admin
        .install("middle", &[&middle.certificate])
        .await
        .unwrap();
    admin.assert_chain("web", &[&web.certificate, &middle.certificate]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_whose_key_is_destroyed_keeps_its_revocations_and_has_no_more_power() {
    let admin = Caller::on_new_server().await;
    let lab = admin.add_identity("lab", &["ca-manager lab-*"]).await;
    let root = ExternalCa::root("Root");
    admin
        .import_ca("lab-old", Some(&root.key), &[&root.certificate])
        .await
        .unwrap();
    let ended = admin.create_child("ended", "lab-old").await;
    admin.revoke("lab-old", &ended, "superseded").await.unwrap();
    admin.create_child("earlier", "lab-old").await;
    admin.destroy_key("lab-old").await;
    admin
        .import_ca("root", Some(&root.key), &[&root.certificate])
        .await
        .unwrap();
    let web = admin.create_child("web", "root").await;

    assert_fails(lab.revoke("lab-old", &web, "superseded").await, CaUnusable);
    lab.create_root("lab-root").await;
    let cross = lab.cross_sign("lab-root", &root.certificate).await;
    lab.install("lab-old", &[&cross]).await.unwrap();
    lab.revoke("lab-root", &cross, "superseded").await.unwrap();
    for name in ["web", "earlier"] {
        assert_eq!(admin.state(name), CaState::Active);
    }
    assert_eq!(admin.state("ended"), CaState::Revoked);

    let both = admin
        .add_identity("both", &["ca-manager lab-*", "ca-manager web"])
        .await;
    let elsewhere = ExternalCa::root("Elsewhere").issue(&Template::renewing(&web, None));
    assert_fails(both.install("web", &[&elsewhere]).await, PermissionDenied);
}

#[tokio::test(flavor = "multi_thread")]
async fn chains_that_lead_in_a_circle_end_as_they_were_stored() {
    let admin = Caller::on_new_server().await;
    let first = admin.create_root("first").await;
    let second = admin.create_root("second").await;
    let first_by_second = admin.cross_sign("second", &first).await;
    let second_by_first = admin.cross_sign("first", &second).await;
    admin.install("first", &[&first_by_second]).await.unwrap();
    admin
        .install("second", &[&second_by_first, &first])
        .await
        .unwrap();
    admin.assert_chain("second", &[&second_by_first, &first]);
    admin.assert_chain("first", &[&first_by_second, &second_by_first, &first]);

    admin.renew("second").await.unwrap();
    let renewed = admin.chain("second").remove(0);
    admin.revoke("first", &renewed, "superseded").await.unwrap();
    assert_eq!(admin.state("second"), CaState::Revoked);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_child_that_comes_with_its_whole_chain_is_linked_whatever_else_is_pending() {
    let admin = Caller::on_new_server().await;
    admin.create_pending("pending", None).await;
    let root = ExternalCa::root("Root");
    admin
        .import_ca("root", Some(&root.key), &[&root.certificate])
        .await
        .unwrap();
    let web = root.child("Web");
    let whole = [&web.certificate, &root.certificate];
    let imported = admin
        .import_ca("web", Some(&web.key), &whole)
        .await
        .unwrap();
    assert_eq!(imported.settings.parent.as_deref(), Some("root"));
    admin
        .import_ca(
            "copy",
            None,
            &[&ExternalCa::root("A").child("B").certificate],
        )
        .await
        .unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn destroying_a_revoked_cas_key_does_not_revive_those_below_it() {
    let admin = Caller::on_new_server().await;
    unlinked_grandchild(&admin).await;
    admin.renew("middle").await.unwrap();
    let new = admin.chain("middle").remove(0);
    admin.revoke("root", &new, "superseded").await.unwrap();
    admin.destroy_key("middle").await;
    assert_eq!(admin.state("team-ca"), CaState::Revoked);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revoked_certificate_is_refused_after_its_issuers_key_is_destroyed() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    let request = admin.create_pending("web", None).await;
    let issue = || admin.issue("root", "intermediate", &request);
    let revoked = issue().await.unwrap();
    let good = issue().await.unwrap();
    admin.revoke("root", &revoked, "superseded").await.unwrap();
    admin.destroy_key("root").await;

    assert_fails(admin.install("web", &[&revoked]).await, NotAllowed);
    admin.install("web", &[&good]).await.unwrap();
    admin.assert_chain("web", &[&good]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_that_arrives_takes_its_children_from_an_issuer_only_with_a_grant_on_that() {
    for is_pending in [false, true] {
        let admin = Caller::on_new_server().await;
        let lab = admin.add_identity("lab", &["ca-manager lab-*", "key-manager lab-*"]);
        let lab = lab.await;
        let root = ExternalCa::root("Root");
        let middle = root.child("lab-middle");
        let web = middle.child("Web");
        let whole = [&web.certificate, &middle.certificate, &root.certificate];
        admin
            .import_ca("root", Some(&root.key), &whole[2..])
            .await
            .unwrap();
        admin
            .import_ca("web", Some(&web.key), &whole)
            .await
            .unwrap();
        if is_pending {
            let wrapped = lab.wrap(&middle.key, Default::default());
            lab.import_key("lab-key", wrapped).await.unwrap();
            lab.create_pending("lab-middle", Some("lab-key")).await;
        }
        let arrive = async |certificate| match is_pending {
            true => lab.install("lab-middle", &[certificate]).await,
            false => {
                lab.import_ca("lab-middle", Some(&middle.key), &[certificate])
                    .await
            }
        };

        let namesake = ExternalCa::root("lab-middle");
        lab.import_ca(
            "lab-namesake",
            Some(&namesake.key),
            &[&namesake.certificate],
        )
        .await
        .unwrap();
        let template = ca_template("lab-middle", &middle.key, None);
        let elsewhere = ExternalCa::root("Elsewhere").issue(&template);
        assert_fails(arrive(&elsewhere).await, PermissionDenied);
        arrive(&middle.certificate).await.unwrap();
        admin
            .revoke("root", &middle.certificate, "superseded")
            .await
            .unwrap();
        assert_eq!(admin.state("web"), CaState::Revoked);
    }
}
