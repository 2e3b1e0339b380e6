//! A clock that jumps does nothing that cannot be undone.

use jiff::{SignedDuration, Timestamp};
use picnic_x509::Crl;

use super::caller::Caller;
use super::external_ca::{csr, new_key};
use super::server::{DAY, Databases, Host, START, TestServer};
use crate::ca::CrlUpkeep;
use crate::ca::records::{Revocation, scoped};
use crate::keys::{self, KeyState};

const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);
const MINUTE: SignedDuration = SignedDuration::from_mins(1);

async fn schedule_destruction(admin: &Caller) {
    admin.create_key("k").await;
    let proof = admin.on("k");
    let scheduled = admin.server.keys.schedule_destruction(&proof, None, None);
    scheduled.await.unwrap();
}

/// Lets `time` pass between two rounds of destruction, and returns whether the key is gone.
async fn is_destroyed_after(admin: &Caller, time: SignedDuration) -> bool {
    admin.server.destroy_due().await;
    admin.server.advance_clock(time);
    admin.server.destroy_due().await;
    keys::get(&admin.on("k")).unwrap().state == KeyState::Destroyed
}

async fn crl(admin: &Caller) -> Crl {
    let published = admin.server.cas.crl(&admin.on("root")).await.unwrap();
    Crl::from_der(published.der.to_vec()).unwrap()
}

#[track_caller]
fn assert_current(crl: &Crl, now: Timestamp) {
    assert!((crl.this_update..crl.next_update.unwrap()).contains(&now));
    assert!(
        crl.entries
            .iter()
            .all(|entry| entry.time <= crl.this_update)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_jump_ahead_destroys_nothing_until_it_has_lasted_an_hour() {
    let admin = Caller::on_new_server().await;
    schedule_destruction(&admin).await;
    admin.server.advance_clock(DAY);
    admin.server.jump_clock(YEAR);
    assert!(!is_destroyed_after(&admin, MINUTE * 59).await);
    admin.server.jump_clock(-YEAR);
    assert!(!is_destroyed_after(&admin, DAY).await);
    admin.server.jump_clock(YEAR);
    assert!(is_destroyed_after(&admin, MINUTE * 60).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_jump_back_does_not_shorten_the_delay_of_a_destruction() {
    let admin = Caller::on_new_server().await;
    admin.server.jump_clock(-YEAR);
    schedule_destruction(&admin).await;
    admin.server.jump_clock(YEAR);
    assert!(!is_destroyed_after(&admin, DAY * 29).await);
    assert!(is_destroyed_after(&admin, DAY * 2).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_jump_is_reported_once_and_passing_time_is_not() {
    let server = Caller::on_new_server().await.server;
    let sizes = || {
        let jumps = server.vault.clock.take_jumps().into_iter();
        Vec::from_iter(jumps.map(|jump| jump.to.duration_since(jump.from).as_secs_f64().round()))
    };
    server.advance_clock(YEAR);
    server.jump_clock(SignedDuration::from_secs(1));
    assert_eq!(sizes(), [0.0; 0]);
    // Small steps add up.
    server.jump_clock(SignedDuration::from_secs(2));
    assert_eq!(sizes(), [3.0]);
    server.jump_clock(-MINUTE);
    assert_eq!([sizes(), sizes()], [vec![-60.0], vec![]]);
}

#[tokio::test(flavor = "multi_thread")]
async fn crls_are_current_once_the_clock_is_however_long_it_was_wrong() {
    for (error, lasting) in [(YEAR, MINUTE), (YEAR, DAY), (-YEAR, MINUTE), (DAY, MINUTE)] {
        let admin = Caller::on_new_server().await;
        let server = &admin.server;
        admin.create_root("root").await;
        let request = csr("leaf", &new_key());
        let leaf = admin.issue("root", "client", &request).await.unwrap();
        server.jump_clock(error);
        server.destroy_due().await;
        server.advance_clock(lasting);
        admin.revoke("root", &leaf, "superseded").await.unwrap();
        let misdated = crl(&admin).await;
        server.jump_clock(-error);

        // Nobody need ask for it.
        let mut upkeep = CrlUpkeep::new(server.cas.clone());
        while admin.ca("root").crl.unwrap().number == misdated.number.unwrap() {
            upkeep.tick().await.unwrap();
            assert!(server.vault.store.now() < START + lasting + MINUTE);
            server.advance_clock(SignedDuration::from_millis(10));
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        let mended = crl(&admin).await;
        assert_current(&mended, server.vault.store.now());
        assert_eq!(mended.entries.len(), 1);
        assert_eq!(crl(&admin).await.number, mended.number);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_compromise_during_a_jump_spares_no_certificate_and_gets_the_true_date() {
    let admin = Caller::on_new_server().await;
    admin.create_root("root").await;
    let request = csr("leaf", &new_key());
    let first = admin.issue("root", "client", &request).await.unwrap();
    let second = admin.issue("root", "client", &request).await.unwrap();
    admin.server.jump_clock(YEAR * 2);
    admin
        .revoke("root", &first, "key-compromise")
        .await
        .unwrap();
    let name = scoped("root", &second.serial);
    let records = admin.server.vault.store.read().unwrap();
    assert!(records.require::<Revocation>(&name).unwrap().time < START + MINUTE);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revocation_is_not_dated_before_its_certificate_by_a_clock_that_is_or_was_behind() {
    for was_behind_at_start in [false, true] {
        let databases = Databases::new_store().await;
        let host = Host::new();
        let mut admin = Caller::unrestricted(TestServer::open(&databases, host.clone()).await);
        admin.create_root("root").await;
        let leaf = admin
            .issue("root", "client", &csr("leaf", &new_key()))
            .await;
        admin.server.jump_clock(-YEAR);
        if was_behind_at_start {
            drop(admin);
            admin = Caller::unrestricted(TestServer::open(&databases, host).await);
            admin.server.jump_clock(YEAR);
        }
        let revoked = admin.revoke("root", &leaf.unwrap(), "superseded").await;
        assert!((START..START + MINUTE).contains(&revoked.unwrap().time));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_misdated_certificate_does_not_misdate_the_revocation_of_its_keys_others() {
    let databases = Databases::new_store().await;
    let host = Host::new();
    let request = csr("leaf", &new_key());
    let admin = Caller::unrestricted(TestServer::open(&databases, host.clone()).await);
    admin.create_root("root").await;
    let current = admin.issue("root", "client", &request).await.unwrap();
    admin.server.jump_clock(DAY);
    drop(admin);

    // This server starts with its clock ahead, and so cannot tell which time is the right one.
    let admin = Caller::unrestricted(TestServer::open(&databases, host).await);
    let misdated = admin.issue("root", "client", &request).await.unwrap();
    admin.server.jump_clock(-DAY);
    let revoked = admin.revoke("root", &misdated, "key-compromise").await;
    assert!(revoked.unwrap().time >= START + DAY);
    let name = scoped("root", &current.serial);
    let records = admin.server.vault.store.read().unwrap();
    assert!(records.require::<Revocation>(&name).unwrap().time < START + MINUTE);
}
