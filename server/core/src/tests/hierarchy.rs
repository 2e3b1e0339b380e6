//! CAs above and below each other. Power over one name gives none over another.

use picnic_x509::{Certificate, Template};

use super::assert_fails;
use super::caller::{CaOptions, Caller};
use super::external_ca::{ExternalCa, csr, new_key};
use super::server::DAY;
use crate::ca::CaState;
use crate::ca::records::{Credential, Der, Settings};
use crate::keys;
use crate::reason::ErrorReason::*;

/// Has `lab` cross-sign `root`, install that on its copy `lab-copy`, and revoke it.
async fn revoke_the_copy(lab: &Caller, root: &Certificate) {
    lab.create_root("lab-root").await;
    let cross = lab.cross_sign("lab-root", root).await;
    lab.install("lab-copy", &[&cross]).await.unwrap();
    lab.revoke("lab-root", &cross, "ca-compromise")
        .await
        .unwrap();
    assert_eq!(lab.state("lab-copy"), CaState::Revoked);
}

/// Links a CA to a parent without a key, as format 1 stores can have it.
async fn link_as_earlier_releases_did(admin: &Caller, child: &str, parent: &str) {
    let settings = Settings {
        parent: Some(parent.to_owned()),
        ..admin.ca(child).settings
    };
    let credential = Credential::Chain(vec![Der(admin.chain(child)[0].der().to_vec())]);
    admin
        .server
        .edit(|draft| {
            draft.put(child, &settings);
            draft.put(child, &credential);
        })
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_published_copy_of_a_root_gives_no_power_over_its_children() {
    let root = ExternalCa::root("Root");
    let web = root.child("Web");
    let whole = [&web.certificate, &root.certificate];
    for given in [&whole[..1], &whole] {
        let admin = Caller::on_new_server().await;
        let lab = admin.add_identity("lab", &["ca-manager lab-*"]).await;
        lab.import_ca("lab-copy", None, &[&root.certificate])
            .await
            .unwrap();
        admin.import_ca("web", Some(&web.key), given).await.unwrap();

        revoke_the_copy(&lab, &root.certificate).await;
        assert_eq!(admin.state("web"), CaState::Active);
        assert_eq!(admin.ca("web").settings.parent, None);
        admin.assert_chain("web", &whole);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_published_copy_completes_a_chain_only_if_it_is_a_genuine_lasting_root() {
    let admin = Caller::on_new_server().await;
    let lab = admin.add_identity("lab", &["ca-manager lab-*"]).await;
    let root = ExternalCa::root("Root");
    let web = root.child("Web");
    let short_lived = ExternalCa::self_signed("Root", root.key.clone(), 1);
    lab.import_ca("lab-short", None, &[&short_lived.certificate])
        .await
        .unwrap();
    let namesake = ExternalCa::root("Root");
    lab.import_ca("lab-namesake", None, &[&namesake.certificate])
        .await
        .unwrap();
    // It names itself as its issuer, and has the root's key but not its signature.
    let mut renewal = Template::renewing(&root.certificate, None);
    renewal.extensions.key_id = namesake.certificate.extensions.key_id.clone();
    assert_fails(
        lab.import_ca("lab-forged", None, &[&namesake.issue(&renewal)])
            .await,
        NotAllowed,
    );
    lab.create_root("lab-root").await;
    let cross = lab.cross_sign("lab-root", &root.certificate).await;
    lab.import_ca("lab-cross", None, &[&cross]).await.unwrap();

    admin
        .import_ca("web", Some(&web.key), &[&web.certificate])
        .await
        .unwrap();
    admin.assert_chain("web", &[&web.certificate]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_link_from_an_earlier_release_gives_a_published_copy_no_power() {
    let admin = Caller::on_new_server().await;
    let lab = admin.add_identity("lab", &["ca-manager lab-*"]).await;
    let root = ExternalCa::root("Root");
    let web = root.child("Web");
    lab.import_ca("lab-copy", None, &[&root.certificate])
        .await
        .unwrap();
    admin
        .import_ca("web", Some(&web.key), &[&web.certificate])
        .await
        .unwrap();
    link_as_earlier_releases_did(&admin, "web", "lab-copy").await;

    // Whoever manages both still renews both at once.
    let renewed = ExternalCa::self_signed("Root", root.key.clone(), 5000).certificate;
    admin.install("lab-copy", &[&renewed]).await.unwrap();
    admin.assert_chain("web", &[&web.certificate, &renewed]);

    revoke_the_copy(&lab, &root.certificate).await;
    assert_eq!(admin.state("web"), CaState::Active);
    admin.assert_chain("web", &[&web.certificate, &renewed]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_that_an_earlier_release_let_a_copy_revoke_can_be_freed() {
    let admin = Caller::on_new_server().await;
    let root = ExternalCa::root("Root");
    let web = root.child("Web");
    let whole = [&web.certificate, &root.certificate];
    admin
        .import_ca("lab-copy", None, &[&root.certificate])
        .await
        .unwrap();
    admin
        .import_ca("web", Some(&web.key), &whole)
        .await
        .unwrap();
    revoke_the_copy(&admin, &root.certificate).await;
    link_as_earlier_releases_did(&admin, "web", "lab-copy").await;
    assert_eq!(admin.state("web"), CaState::Revoked);

    let manager = admin.add_identity("manager", &["ca-manager web"]).await;
    assert_fails(manager.install("web", &whole).await, PermissionDenied);
    assert_eq!(
        admin.install("web", &whole).await.unwrap().state,
        CaState::Active
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn leaving_a_parent_needs_a_grant_on_the_parent() {
    let admin = Caller::on_new_server().await;
    let team = admin.add_identity("team", &["ca-manager team-*"]).await;
    admin.create_root("root").await;
    let child = admin.create_child("team-ca", "root").await;
    let other = admin.create_child("team-other", "root").await;
    let own_root = team.create_root("team-root").await;
    let here = team.cross_sign("team-root", &child).await;
    let elsewhere = ExternalCa::root("Elsewhere").issue(&Template::renewing(&child, None));
    for cross in [&here, &elsewhere] {
        assert_fails(team.install("team-ca", &[cross]).await, PermissionDenied);
    }
    admin.revoke("root", &child, "superseded").await.unwrap();
    assert_fails(
        team.issue("team-ca", "client", &csr("a", &new_key())).await,
        CaUnusable,
    );
    assert_fails(admin.install("team-ca", &[&here]).await, CaUnusable);

    let cross = team.cross_sign("team-root", &other).await;
    admin.install("team-other", &[&cross]).await.unwrap();
    admin.revoke("root", &other, "superseded").await.unwrap();
    assert_eq!(team.state("team-other"), CaState::Active);
    team.assert_chain("team-other", &[&cross, &own_root]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_child_stays_with_its_parent_through_a_new_certificate_from_it() {
    let admin = Caller::on_new_server().await;
    let team = admin.add_identity("team", &["ca-manager team-*"]).await;
    admin.create_root("root").await;
    let first = admin.create_child("team-ca", "root").await;
    let next = admin.cross_sign("root", &first).await;
    let installed = team.install("team-ca", &[&next]).await.unwrap();
    assert_eq!(installed.settings.parent.as_deref(), Some("root"));
    assert_fails(team.renew("team-ca").await, PermissionDenied);

    // Going back to a revoked certificate would end the CA for good.
    admin.revoke("root", &first, "superseded").await.unwrap();
    assert_fails(team.install("team-ca", &[&first]).await, NotAllowed);
    assert_eq!(team.state("team-ca"), CaState::Active);
}

#[tokio::test(flavor = "multi_thread")]
async fn linking_needs_both_grants_and_a_revocation_needs_no_link() {
    let admin = Caller::on_new_server().await;
    let team = admin.add_identity("team", &["ca-manager team-*"]).await;
    let root = admin.create_root("root").await;
    let below_root = CaOptions {
        parent: Some("root"),
        ..CaOptions::default()
    };
    assert_fails(
        team.create_ca("team-ca", below_root).await,
        PermissionDenied,
    );

    let mut children = Vec::new();
    for name in ["team-a", "team-b"] {
        let request = team.create_pending(name, None).await;
        let child = admin.issue("root", "intermediate", &request).await.unwrap();
        assert_eq!(
            team.install(name, &[&child]).await.unwrap().settings.parent,
            None
        );
        team.assert_chain(name, &[&child, &root]);
        children.push(child);
    }
    let elsewhere = ExternalCa::root("Elsewhere").issue(&Template::renewing(&children[0], None));
    assert_fails(
        team.install("team-a", &[&elsewhere]).await,
        PermissionDenied,
    );
    admin
        .revoke("root", &children[0], "superseded")
        .await
        .unwrap();
    assert_eq!(team.state("team-a"), CaState::Revoked);

    assert_fails(team.renew("team-b").await, PermissionDenied);
    let renewed = admin.renew("team-b").await.unwrap();
    assert_eq!(renewed.settings.parent.as_deref(), Some("root"));
    assert_eq!(renewed.chain.len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revocation_reaches_past_an_intermediate_that_is_elsewhere() {
    let admin = Caller::on_new_server().await;
    let team = admin.add_identity("team", &["ca-manager team-*"]).await;
    let root = admin.create_root("root").await;
    let offline = ExternalCa::root("Offline");
    let middle = admin.cross_sign("root", &offline.certificate).await;
    let own = offline.certify(&team.create_pending("team-ca", None).await);
    let installed = admin.install("team-ca", &[&own, &middle]).await.unwrap();
    assert_eq!(installed.settings.parent, None);
    team.assert_chain("team-ca", &[&own, &middle, &root]);

    team.install("team-ca", &[&own, &middle, &root])
        .await
        .unwrap();
    assert_fails(team.install("team-ca", &[&own]).await, PermissionDenied);
    assert_fails(admin.renew("team-ca").await, CaUnusable);
    admin.revoke("root", &middle, "superseded").await.unwrap();
    assert_eq!(team.state("team-ca"), CaState::Revoked);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_true_issuers_revocation_stops_a_ca() {
    let admin = Caller::on_new_server().await;
    let lab = admin.add_identity("lab", &["ca-manager lab-*"]).await;
    let root = ExternalCa::root("Root");
    let web = root.child("Web");
    admin
        .import_ca(
            "web",
            Some(&web.key),
            &[&web.certificate, &root.certificate],
        )
        .await
        .unwrap();

    let namesake = ExternalCa::root("Root");
    lab.import_ca("lab-root", Some(&namesake.key), &[&namesake.certificate])
        .await
        .unwrap();
    let cross = lab.cross_sign("lab-root", &web.certificate).await;
    lab.revoke("lab-root", &cross, "key-compromise")
        .await
        .unwrap();
    assert_fails(
        lab.revoke("lab-root", &web.certificate, "superseded").await,
        InvalidX509,
    );
    assert_eq!(admin.state("web"), CaState::Active);

    // The root comes here after its child did.
    admin
        .import_ca("root", Some(&root.key), &[&root.certificate])
        .await
        .unwrap();
    let twin = root.issue(&Template::renewing(&web.certificate, None));
    admin.revoke("root", &twin, "key-compromise").await.unwrap();
    assert_eq!(admin.state("web"), CaState::Revoked);
}

#[tokio::test(flavor = "multi_thread")]
async fn cas_that_cross_sign_each_other_form_no_circle() {
    let admin = Caller::on_new_server().await;
    let first = admin.create_root("first").await;
    let second = admin.create_root("second").await;
    let first_by_second = admin.cross_sign("second", &first).await;
    let second_by_first = admin.cross_sign("first", &second).await;
    admin.install("first", &[&first_by_second]).await.unwrap();
    admin.install("second", &[&second_by_first]).await.unwrap();
    admin.assert_chain("second", &[&second_by_first, &first_by_second]);
    admin.assert_chain(
        "first",
        &[&first_by_second, &second_by_first, &first_by_second],
    );
    for name in ["first", "second"] {
        admin
            .issue(name, "client", &csr("leaf", &new_key()))
            .await
            .unwrap();
    }

    admin
        .revoke("first", &second_by_first, "superseded")
        .await
        .unwrap();
    assert_eq!(admin.state("second"), CaState::Revoked);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_issues_only_while_its_whole_chain_is_good() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    let deep = CaOptions {
        parent: Some("root"),
        path_length: Some(1),
        ..CaOptions::default()
    };
    admin.create_ca("middle", deep).await.unwrap();
    admin.create_child("web", "middle").await;
    let request = csr("a", &new_key());
    let issue = || admin.issue("web", "client", &request);

    keys::disable(&admin.on("web"), None).await.unwrap();
    assert_eq!(admin.state("web"), CaState::Offline);
    assert_fails(issue().await, KeyDisabled);
    keys::enable(&admin.on("web"), None).await.unwrap();

    admin.server.advance_clock(DAY * 1825);
    assert_eq!(admin.state("web"), CaState::Expired);
    assert_fails(issue().await, CaUnusable);
    admin.renew("middle").await.unwrap();
    admin.renew("web").await.unwrap();
    issue().await.unwrap();

    admin
        .revoke("root", &admin.chain("middle")[0], "superseded")
        .await
        .unwrap();
    assert_fails(issue().await, CaUnusable);
    assert_fails(admin.renew("web").await, CaUnusable);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_certificate_must_have_the_cas_key_and_subject() {
    let admin = Caller::on_new_server().await;
    let root = ExternalCa::root("Root");
    let own = root.certify(&admin.create_pending("web", None).await);
    assert_fails(
        admin.install("web", &[&root.certificate]).await,
        InvalidX509,
    );
    admin.install("web", &[&own]).await.unwrap();
    let renamed = Template {
        subject: "CN=Other".parse().unwrap(),
        ..Template::renewing(&own, None)
    };
    assert_fails(
        admin.install("web", &[&root.issue(&renamed)]).await,
        NotAllowed,
    );

    admin
        .import_ca("copy", None, &[&root.certificate])
        .await
        .unwrap();
    assert_fails(
        admin
            .install("copy", &[&ExternalCa::root("Root").certificate])
            .await,
        NotAllowed,
    );
    assert_fails(
        admin
            .import_ca("wrong", Some(&new_key()), &[&root.certificate])
            .await,
        InvalidX509,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ca_takes_a_key_with_a_grant_on_it_and_never_another_cas() {
    let admin = Caller::on_new_server().await;
    let team = admin.add_identity("team", &["ca-manager team-*"]).await;
    let with_key = CaOptions {
        key: Some("team-key"),
        ..CaOptions::default()
    };
    admin.create_key("team-key").await;
    assert_fails(team.create_ca("team-a", with_key).await, PermissionDenied);
    assert_fails(
        team.create_ca("team-key", CaOptions::default()).await,
        KeyAlreadyExists,
    );
    admin.create_ca("team-a", with_key).await.unwrap();
    assert_fails(admin.create_ca("team-b", with_key).await, InvalidRequest);

    admin.rotate_key("team-key").await;
    for number in [1, 2] {
        assert_fails(
            admin.sign_with_version("team-key", Some(number)).await,
            KeyReservedForCa,
        );
    }
    assert_fails(admin.create_ca("team-a", with_key).await, CaAlreadyExists);
    admin.create_ca("team-b", with_key).await.unwrap();
}
