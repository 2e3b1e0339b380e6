//! What calls hold of the server, and what happens when there is no more.

use std::time::Duration;

use futures_util::StreamExt;

use super::assert_fails;
use super::caller::Caller;
use super::external_ca::{csr, new_key};
use super::server::ADMISSION_LIMITS;
use crate::access::{Action, Call, Rule};
use crate::actions::{ManageKey, Sign, ViewKey};
use crate::admission::FREE_BYTES;
use crate::ca::IssueRequest;
use crate::error::ApiError;
use crate::keys::{KeySpec, Labels};
use crate::reason::ErrorReason::*;
use crate::signing::{BatchItem, Input, Signer};

const MOST: usize = ADMISSION_LIMITS.max_held_bytes as usize;
/// Its signatures are over twice [`FREE_BYTES`].
const LARGE: &str = "picnic-l1-fs";

struct SignWithK;

impl BatchItem for SignWithK {
    type Output = usize;

    const RULE: Rule = Sign::RULE;

    fn max_reply_bytes() -> usize {
        40_000
    }

    async fn run(self, signer: &Signer, call: &Call) -> Result<usize, ApiError> {
        let proof = call.authorize("k")?;
        let signed = signer.sign(&proof, None, Input::default()).await?;
        Ok(signed.bytes.len())
    }
}

async fn server_with_large_key() -> Caller {
    let admin = Caller::on_new_server().await;
    let spec = KeySpec {
        algorithm: LARGE.parse().unwrap(),
        prehash: None,
        exportable: false,
        labels: Labels::new(),
    };
    admin
        .server
        .keys
        .create(&admin.on("k"), spec)
        .await
        .unwrap();
    admin
}

fn admitted(caller: &Caller, rule: Rule) -> Call {
    let call = caller.call();
    call.admit(rule).unwrap();
    call
}

/// Returns calls that hold all the bytes that `caller` can get.
fn take_all_bytes(caller: &Caller) -> [Call; 2] {
    [(); 2].map(|()| {
        let call = caller.call();
        let _steps = (0..MOST / 1000)
            .take_while(|_| call.reserve_request(1000).is_ok())
            .count();
        call
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signature_is_counted_from_before_it_is_made_until_it_is_read() {
    let admin = server_with_large_key().await;
    let server = &admin.server;
    let call = admitted(&admin, Sign::RULE);
    let reserved = async { assert!(server.admission.held_bytes() > FREE_BYTES) };
    let signing = SignWithK.run(&server.signer, &call);
    let bytes = server.while_signing(signing, reserved).await.unwrap();
    let unread = call.hold_reply(bytes).unwrap();
    drop(call);
    assert!(server.admission.calls() == 1 && server.admission.held_bytes() > FREE_BYTES);
    drop(unread);
    assert_eq!(
        (server.admission.calls(), server.admission.held_bytes()),
        (0, 0)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_identity_that_holds_all_it_can_stops_only_its_own_large_calls() {
    let admin = server_with_large_key().await;
    admin.create_key("small").await;
    let greedy = admin.add_identity("greedy", &["signer *"]).await;
    let other = admin.add_identity("other", &["signer *"]).await;
    let another_call = admin.call();
    another_call.reserve_request(100_000).unwrap();
    let _held = take_all_bytes(&greedy);
    assert_fails(greedy.sign("k").await, ServerBusy);
    greedy.sign("small").await.unwrap();
    other.sign("k").await.unwrap();

    let admit = || Some(greedy.call()).filter(|call| call.admit(Sign::RULE).is_ok());
    let calls = Vec::from_iter(std::iter::from_fn(admit).take(2000));
    assert!((800..900).contains(&calls.len()));
    admitted(&other, Sign::RULE);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_largest_request_runs_when_it_is_alone() {
    let admin = server_with_large_key().await;
    let call = admitted(&admin, Sign::RULE);
    call.reserve_request(MOST).unwrap();
    SignWithK.run(&admin.server.signer, &call).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn without_room_a_read_is_refused_and_a_change_is_answered() {
    let admin = Caller::on_new_server().await;
    let read = admitted(&admin, ViewKey::RULE);
    let change = admitted(&admin, ManageKey::RULE);
    let _unread = change.hold_reply(2 * MOST).unwrap();
    assert_fails(read.hold_reply(100_000), ServerBusy);
    read.hold_reply(1000).unwrap();
    assert_fails(admin.call().admit(ManageKey::RULE), ServerBusy);
}

#[tokio::test(flavor = "multi_thread")]
async fn without_room_for_its_reply_no_certificate_is_issued_and_crls_still_are() {
    let admin = server_with_large_key().await;
    let options = super::caller::CaOptions {
        key: Some("k"),
        ..Default::default()
    };
    admin.create_ca("root", options).await.unwrap();
    let leaf = admin
        .issue("root", "client", &csr("leaf", &new_key()))
        .await;
    admin
        .revoke("root", &leaf.unwrap(), "superseded")
        .await
        .unwrap();
    let _held = take_all_bytes(&admin);
    let request = IssueRequest {
        csr: csr("leaf", &new_key()),
        profile: "client".to_owned(),
        ..Default::default()
    };
    let records = admin.server.audit_records().len();
    assert_fails(
        admin.server.cas.issue(&admin.on("root"), request).await,
        ServerBusy,
    );
    assert_eq!(admin.server.audit_records().len(), records);
    admin.server.cas.crl(&admin.on("root")).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_admitted_batch_goes_on_without_spare_room_as_fast_as_it_is_read() {
    let admin = server_with_large_key().await;
    let call = admitted(&admin, Sign::RULE);
    let items = Vec::from_iter((0..40).map(|_| SignWithK));
    let mut results = admin.server.signer.run_batch(&call, items).unwrap();
    let _held = take_all_bytes(&admin);
    // The first 24 got their room at the start.
    let mut next = async || results.next().await.unwrap().unwrap().unwrap();
    for _ in 0..24 {
        next().await;
    }
    let unread = call.hold_reply(next().await).unwrap();
    let waited = tokio::time::timeout(Duration::from_millis(200), next()).await;
    assert!(waited.is_err());
    drop(unread);
    for _ in 25..40 {
        next().await;
    }
}
