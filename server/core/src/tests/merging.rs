//! Restoring a backup into a live store, which may add and restrict but never bring back.

use picnic_algorithms::KeyTerms;

use super::assert_fails;
use super::caller::Caller;
use super::external_ca::{ExternalCa, ca_template, csr, new_key};
use super::server::{DAY, START, TestServer};
use crate::ca::CaState;
use crate::reason::ErrorReason::*;
use crate::tls_authority::generate_tls_key;
use crate::{ca, identities, keys};

/// Returns a caller of a second server, which starts as a copy of the first.
async fn fork(admin: &Caller) -> Caller {
    Caller::unrestricted(TestServer::restore(&admin.server.backup().await).await)
}

async fn revoke_identity(admin: &Caller, name: &str) {
    let proof = admin.call().authorize_server().unwrap();
    identities::revoke(&proof, name.to_owned()).await.unwrap();
}

fn may_sign(admin: &Caller, identity: &str) -> bool {
    let caller = admin.with_certificate(identity, jiff::Timestamp::MAX);
    caller.call().authorize::<crate::actions::Sign>("k").is_ok()
}

#[tokio::test(flavor = "multi_thread")]
async fn what_either_side_has_ended_stays_ended() {
    let live = Caller::on_new_server().await;
    for name in ["here", "there", "neither"] {
        live.create_key(name).await;
        live.add_identity(name, &["signer *"]).await;
    }
    let other = fork(&live).await;
    for (side, name) in [(&live, "here"), (&other, "there")] {
        side.destroy_key(name).await;
        revoke_identity(side, name).await;
    }

    let merged = live
        .server
        .merge(&other.server.backup().await)
        .await
        .unwrap();
    assert_eq!(merged.shut_out, 2);
    assert_fails(live.sign("here").await, KeyDestroyed);
    assert_fails(live.sign("there").await, KeyDisabled);
    live.sign("neither").await.unwrap();
    let signers = ["here", "there", "neither"].map(|name| may_sign(&live, name));
    assert_eq!(signers, [false, false, true]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_identity_keeps_the_later_expiry_of_the_two_sides() {
    let live = Caller::on_new_server().await;
    live.add_identity("here", &[]).await;
    live.add_identity("there", &[]).await;
    let other = fork(&live).await;
    let key = generate_tls_key().unwrap().public_key();
    for (side, name, days) in [
        (&live, "here", 20),
        (&other, "here", 10),
        (&live, "there", 10),
        (&other, "there", 20),
    ] {
        let request = identities::ClientCertificateRequest {
            public_key: key.to_der().into(),
            valid_for: Some(DAY * days),
            renewable_for: None,
        };
        let proof = side.call().authorize_server().unwrap();
        identities::renew(&proof, name.to_owned(), request)
            .await
            .unwrap();
    }

    live.server
        .merge(&other.server.backup().await)
        .await
        .unwrap();
    for name in ["here", "there"] {
        let found = identities::get(&live.call().authorize_server().unwrap(), name.to_owned());
        assert_eq!(found.unwrap().identity.expires, Some(START + DAY * 20));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_adds_what_the_store_lacks_with_its_limits() {
    let live = Caller::on_new_server().await;
    live.create_key("k").await;
    live.create_root("root").await;
    let other = fork(&live).await;
    other.rotate_key("k").await;
    other.add_identity("new", &["signer *"]).await;
    other.create_child("web", "root").await;
    let secret = new_key();
    other
        .import_key("imported", other.wrap(&secret, KeyTerms::default()))
        .await
        .unwrap();
    let request = csr("leaf", &new_key());
    for ca in ["root", "web"] {
        let leaf = other.issue(ca, "client", &request).await.unwrap();
        other.revoke(ca, &leaf, "key-compromise").await.unwrap();
        other.server.cas.renew_crl(&other.on(ca)).await.unwrap();
    }

    let merged = live
        .server
        .merge(&other.server.backup().await)
        .await
        .unwrap();
    let added = [merged.keys, merged.versions, merged.identities, merged.cas];
    assert_eq!((added, merged.revocations), ([2, 3, 1, 1], 2));
    assert_eq!(keys::get(&live.on("k")).unwrap().key.latest, 2);
    for ca in ["root", "web"] {
        assert_fails(live.issue(ca, "client", &request).await, NotAllowed);
        assert_eq!(live.ca(ca).revocations, 1);
        let crl = live.server.cas.crl(&live.on(ca)).await.unwrap();
        assert!(crl.number > other.ca(ca).crl.unwrap().number);
    }
    let twin = live.wrap(&secret, KeyTerms::default());
    assert_fails(live.import_key("twin", twin).await, SecretReused);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_that_conflicts_with_the_store_is_refused() {
    let live = Caller::on_new_server().await;
    let forks = [fork(&live).await, fork(&live).await, fork(&live).await];
    let secret = new_key();
    live.create_key("k").await;
    forks[0].create_key("k").await;
    live.create_pending("web", Some("k")).await;
    forks[1].create_root("web").await;
    for (side, name) in [(&live, "a"), (&forks[2], "b")] {
        side.import_key(name, side.wrap(&secret, KeyTerms::default()))
            .await
            .unwrap();
    }
    let stranger = Caller::on_new_server().await;

    let causes = [
        "another key pair",
        "another one",
        "in another key",
        "another store",
    ];
    for (other, cause) in forks.iter().chain([&stranger]).zip(causes) {
        let refusal = live
            .server
            .merge(&other.server.backup().await)
            .await
            .err()
            .unwrap();
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_issuer_and_its_child_from_different_sides_are_joined() {
    for issuer_is_live in [true, false] {
        for was_pending in [true, false] {
            let live = Caller::on_new_server().await;
            let middle = ExternalCa::root("Root").child("middle");
            let web = middle.child("web");
            let stranger = ExternalCa::root("Root").child("middle").child("stranger");
            let (staying, arriving) = match issuer_is_live {
                true => (("middle", &middle), ("web", &web)),
                false => (("web", &web), ("middle", &middle)),
            };
            let other = fork_with_ca(&live, arriving, was_pending).await;
            for (name, ca) in [staying, ("stranger", &stranger)] {
                live.import_ca(name, Some(&ca.key), &[&ca.certificate])
                    .await
                    .unwrap();
            }

            let backup = other.server.backup().await;
            live.server.merge(&backup).await.unwrap();
            live.assert_chain("web", &[&web.certificate, &middle.certificate]);
            live.assert_chain("stranger", &[&stranger.certificate]);
            live.revoke("middle", &web.certificate, "superseded")
                .await
                .unwrap();
            assert_eq!(live.state("web"), CaState::Revoked);
        }
    }
}

/// Returns a fork that has one more CA. If `was_pending`, `live` has that CA without its certificate.
async fn fork_with_ca(live: &Caller, (name, ca): (&str, &ExternalCa), was_pending: bool) -> Caller {
    if was_pending {
        let wrapped = live.wrap(&ca.key, KeyTerms::default());
        live.import_key("key", wrapped).await.unwrap();
        live.create_pending(name, Some("key")).await;
    }
    let other = fork(live).await;
    match was_pending {
        true => other.install(name, &[&ca.certificate]).await,
        false => {
            other
                .import_ca(name, Some(&ca.key), &[&ca.certificate])
                .await
        }
    }
    .unwrap();
    other
}

#[tokio::test(flavor = "multi_thread")]
async fn a_published_copy_that_arrives_joins_no_chain() {
    let live = Caller::on_new_server().await;
    let other = fork(&live).await;
    let root = ExternalCa::root("Root");
    let web = root.child("Web");
    live.import_ca("web", Some(&web.key), &[&web.certificate])
        .await
        .unwrap();
    other
        .import_ca("copy", None, &[&root.certificate])
        .await
        .unwrap();

    let backup = other.server.backup().await;
    live.server.merge(&backup).await.unwrap();
    live.assert_chain("web", &[&web.certificate]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_issuer_whose_key_is_destroyed_joins_only_the_chains_that_it_revoked() {
    let live = Caller::on_new_server().await;
    let other = fork(&live).await;
    let root = ExternalCa::root("Root");
    live.import_ca("root", Some(&root.key), &[&root.certificate])
        .await
        .unwrap();
    let [web, ended] = ["Web", "Ended"].map(|name| root.child(name));
    for (name, ca) in [("web", &web), ("ended", &ended)] {
        other
            .import_ca(name, Some(&ca.key), &[&ca.certificate])
            .await
            .unwrap();
    }
    live.revoke("root", &ended.certificate, "superseded")
        .await
        .unwrap();
    live.destroy_key("root").await;

    let backup = other.server.backup().await;
    live.server.merge(&backup).await.unwrap();
    live.assert_chain("web", &[&web.certificate]);
    assert_eq!(live.state("ended"), CaState::Revoked);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_does_not_give_two_cas_one_key() {
    let live = Caller::on_new_server().await;
    live.create_key("k").await;
    live.create_root("root").await;
    live.create_child("web", "root").await;
    live.create_pending("old", Some("k")).await;
    let other = fork(&live).await;
    ca::delete(&other.on("old")).await.unwrap();
    other.create_pending("new", Some("k")).await;

    let backup = other.server.backup().await;
    let refusal = live.server.merge(&backup).await.err().unwrap();
    assert!(refusal.to_string().contains("ca delete old"), "{refusal}");
    ca::delete(&live.on("old")).await.unwrap();
    assert_eq!(live.server.merge(&backup).await.unwrap().cas, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_does_not_take_a_ca_away_from_its_issuer() {
    let live = Caller::on_new_server().await;
    let root = ExternalCa::root("Root");
    let middle = root.child("Middle");
    let web = middle.child("Web");
    let elsewhere = ExternalCa::root("Elsewhere").issue(&ca_template("Middle", &middle.key, None));
    let mut backups = Vec::new();
    for certificate in [&elsewhere, &middle.certificate] {
        let other = fork(&live).await;
        other
            .import_ca("middle", Some(&middle.key), &[certificate])
            .await
            .unwrap();
        backups.push(other.server.backup().await);
    }
    let whole = [&web.certificate, &middle.certificate, &root.certificate];
    live.import_ca("root", Some(&root.key), &whole[2..])
        .await
        .unwrap();
    live.import_ca("web", Some(&web.key), &whole).await.unwrap();

    let refusal = live.server.merge(&backups[0]).await.err().unwrap();
    assert!(refusal.to_string().contains("away from"), "{refusal}");
    live.server.merge(&backups[1]).await.unwrap();
    live.assert_chain("web", &whole);
}
