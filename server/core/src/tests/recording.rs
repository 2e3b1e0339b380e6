//! What the audit log has before a caller gets an answer, and what a deadline stops.

use std::time::{Duration, Instant};

use picnic_audit::sha256;

use super::assert_fails;
use super::caller::Caller;
use super::server::{DAY, START};
use crate::access::Call;
use crate::actions::Sign;
use crate::keys;
use crate::reason::ErrorReason::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_signature_and_a_change_are_on_record_when_they_return() {
    let admin = Caller::on_new_server().await;
    admin.create_key("k").await;
    let team = admin
        .add_identity("team", &["signer k", "key-manager k"])
        .await;
    let last_record = || admin.server.audit_records().pop().unwrap();

    let signature = team.sign("k").await.unwrap();
    let record = last_record();
    assert_eq!(record["signature_sha256"], sha256(&signature.bytes));
    assert_eq!(record["identity"], "team");

    keys::disable(&team.on("k"), None).await.unwrap();
    let record = last_record();
    assert_eq!(record["key"], "k");
    assert_eq!(record["identity"], "team");
    assert!(record["signature_sha256"].is_null());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refusal_is_recorded_under_the_name_that_was_asked_for() {
    let admin = Caller::on_new_server().await;
    let call = admin.add_identity("nobody", &[]).await.call();
    call.record_refusal(&call.authorize::<Sign>("k").err().unwrap());
    admin.server.vault.checkpoint().await.unwrap();
    let records = admin.server.audit_records();
    let refusal = records
        .iter()
        .find(|record| record["identity"] == "nobody")
        .unwrap();
    assert_eq!(refusal["outcome"], "PERMISSION_DENIED");
    assert_eq!(refusal["key"], "k");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_changes_nothing_once_its_deadline_has_passed() {
    let admin = Caller::on_new_server().await;
    admin.create_key("k").await;
    let disable_within = async |seconds| {
        let call = Call::new(
            admin.server.access.clone(),
            admin.principal.clone(),
            Some("Test".into()),
            Some(Instant::now() + Duration::from_secs(seconds)),
            None,
        );
        keys::disable(&call.authorize("k")?, None).await
    };
    assert_fails(disable_within(0).await, DeadlineExceeded);
    admin.sign("k").await.unwrap();
    disable_within(3600).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signature_is_withheld_if_the_right_to_it_ends_while_the_disk_is_slow() {
    let admin = Caller::on_new_server().await;
    admin.create_key("k").await;
    admin.add_identity("team", &["signer k"]).await;
    let team = admin.with_certificate("team", START + DAY);
    admin.server.advance_clock_during_next_record(DAY * 2);
    assert_fails(team.sign("k").await, Unauthenticated);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signature_is_withheld_if_a_rollback_is_noticed_while_it_is_recorded() {
    let admin = Caller::on_new_server().await;
    admin.create_key("k").await;
    let alarm = admin.server.vault.store.rollback_alarm();
    admin
        .server
        .during_next_record(move || drop(alarm.raise("a row is gone".to_owned())));
    assert_fails(admin.sign("k").await, Sealed);
}
