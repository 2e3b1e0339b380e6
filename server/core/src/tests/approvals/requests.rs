//! What one approval covers, and for how long.

use futures_util::future::join_all;
use picnic_audit::sha256;
use serde_json::json;

use super::{Team, shown, waits};
use crate::approvals::{self, Request, RuleSpec};
use crate::keys;
use crate::reason::ErrorReason::*;
use crate::tests::assert_fails;
use crate::tests::caller::Caller;
use crate::tests::credentials::{HOUR, SECOND};
use crate::tests::login::Site;
use crate::tests::server::DAY;

#[tokio::test(flavor = "multi_thread")]
async fn an_approval_covers_one_message_of_one_caller_with_one_version_once() {
    let team = Team::without_rule().await;
    let Team { admin, ci, .. } = &team;
    admin.rotate_key("k").await;
    admin.create_key("free").await;
    team.require("k", 2, &[]).await.unwrap();
    let id = waits(ci.sign("k").await);
    let seen = team.both_approve(&id).await;
    assert_eq!(
        [&seen.requester, &seen.action, &seen.name],
        ["ci", "sign", "k"]
    );
    assert_eq!(shown(&seen, "file_sha256"), sha256(b""));

    assert_ne!(waits(ci.sign_text("other").await), id);
    assert_ne!(waits(ci.sign_with_version("k", Some(1)).await), id);
    assert_ne!(waits(admin.sign("k").await), id);
    ci.sign("free").await.unwrap();
    ci.sign_with_version("k", Some(2)).await.unwrap();
    let records = admin.server.audit_records();
    let [.., used, signed] = &records[..] else {
        panic!()
    };
    let approval = json!({ "id": id, "approvers": ["alice", "bob"] });
    assert_eq!(used["action"], "UseApproval");
    assert_eq!(signed["details"]["approval"], approval);
    assert!(signed["signature_sha256"].is_string());
    assert_ne!(waits(ci.sign("k").await), id);

    let of_request = |record: &&serde_json::Value| record["details"]["approval"]["id"] == *id;
    let steps = Vec::from_iter(records.iter().filter(of_request));
    assert_eq!(steps.len(), 5);
    assert_eq!(
        steps[0]["details"]["details"][1],
        json!(["file_sha256", sha256(b"")])
    );
    assert_eq!(
        [&steps[1]["identity"], &steps[2]["identity"]],
        ["alice", "bob"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_that_race_share_a_request_and_get_one_signature() {
    let team = Team::new().await;
    let race = || join_all((0..8).map(|_| team.ci.sign("k")));
    let mut ids = Vec::from_iter(race().await.into_iter().map(waits));
    ids.dedup();
    assert_eq!(ids.len(), 1);
    team.both_approve(&ids[0]).await;
    assert_eq!(race().await.into_iter().flatten().count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_fails_keeps_its_approval() {
    let team = Team::new().await;
    let Team { admin, ci, .. } = &team;
    team.both_approve(&waits(ci.sign("k").await)).await;
    let disable = async { drop(keys::disable(&admin.on("k"), None).await.unwrap()) };
    assert_fails(
        admin.server.while_signing(ci.sign("k"), disable).await,
        KeyDisabled,
    );
    team.passes(async || keys::enable(&admin.on("k"), None).await)
        .await;
    ci.sign("k").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signature_is_withheld_if_a_rule_comes_or_a_vote_goes_while_it_is_made() {
    let team = Team::without_rule().await;
    let Team { admin, ci, .. } = &team;
    let require = async { drop(team.require("k", 2, &[]).await.unwrap()) };
    assert_fails(
        admin.server.while_signing(ci.sign("k"), require).await,
        ApprovalRequired,
    );

    let id = waits(ci.sign("k").await);
    team.both_approve(&id).await;
    let ungrant = admin.ungrant("bob", "approver *");
    assert_fails(
        admin.server.while_signing(ci.sign("k"), ungrant).await,
        ApprovalRequired,
    );
    admin.grant("bob", "approver *").await;
    let reject = async { drop(team.bob.reject(&id).await.unwrap()) };
    assert_fails(
        admin.server.while_signing(ci.sign("k"), reject).await,
        ApprovalRequired,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_expires_and_is_then_removed() {
    for (life, expected) in [(None, DAY), (Some(HOUR), HOUR)] {
        let team = Team::without_rule().await;
        let spec = RuleSpec {
            count: 2,
            life,
            ..RuleSpec::default()
        };
        team.set("k", spec).await.unwrap();
        let (ci, server) = (&team.ci, &team.admin.server);
        let stored = || {
            server
                .vault
                .store
                .read()
                .unwrap()
                .names::<Request>("", "")
                .count()
        };
        let approved = waits(ci.sign("k").await);
        team.both_approve(&approved).await;
        assert_eq!(approvals::count_waiting(&server.vault).unwrap(), 0);
        let late = waits(ci.sign_text("late").await);

        server.advance_clock(expected - SECOND);
        approvals::remove_ended(&server.vault).await.unwrap();
        assert_eq!(
            (stored(), approvals::count_waiting(&server.vault).unwrap()),
            (2, 1)
        );
        server.advance_clock(SECOND);
        assert_eq!(approvals::count_waiting(&server.vault).unwrap(), 0);
        assert_fails(team.alice.approve(&late).await, ApprovalNotFound);
        assert_ne!(waits(ci.sign("k").await), approved);
        approvals::remove_ended(&server.vault).await.unwrap();
        assert_eq!(stored(), 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_is_run_again_finds_its_approval_and_approvers_see_its_claims() {
    let team = Team::new().await;
    let admin = Caller::unrestricted(team.admin.server.clone());
    let site = Site::for_identity(admin, "ci").await;
    let seen = team.passes(async || site.job().await.sign("k").await).await;
    assert_eq!(seen.claims["repository"], "acme/app");
    assert!(shown(&seen, "trust_rule").starts_with("app, added "));

    team.both_approve(&waits(site.job().await.sign("k").await))
        .await;
    waits(team.ci.sign("k").await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_has_at_most_a_thousand_requests() {
    let team = Team::new().await;
    let Team { admin, ci, .. } = &team;
    let first = waits(ci.sign("k").await);
    admin
        .server
        .edit(|draft| {
            let name = draft.names::<Request>("", "").next().unwrap().to_owned();
            let request: Request = draft.require(&name).unwrap();
            (0..998).for_each(|copy| draft.put(&format!("ci/copy-{copy}/0"), &request));
        })
        .await;
    waits(ci.sign_text("the last").await);
    assert_fails(ci.sign_text("one more").await, RateLimited);
    assert_eq!(waits(ci.sign("k").await), first);
    waits(admin.sign("k").await);
    team.alice.reject(&first).await.unwrap();
    waits(ci.sign_text("one more").await);
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_are_bounded_in_bytes() {
    let team = Team::new().await;
    let admin = &team.admin;
    let remove = async |label| keys::update_labels(&admin.on("k"), [].into(), vec![label]).await;
    assert_fails(remove("a".repeat(1 << 20)).await, InvalidRequest);
    waits(remove("a".repeat(1_040_000)).await);
    admin
        .server
        .edit(|draft| {
            let name = draft.names::<Request>("", "").next().unwrap().to_owned();
            let request: Request = draft.require(&name).unwrap();
            (0..15).for_each(|copy| draft.put(&format!("(dev)/copy-{copy}/0"), &request));
        })
        .await;
    waits(remove("b".repeat(200_000)).await);
    assert_fails(remove("c".into()).await, RateLimited);
}
