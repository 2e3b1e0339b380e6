//! Setting, changing and lifting rules.

use super::{Team, shown, waits};
use crate::approvals::Operation::*;
use crate::approvals::RuleSpec;
use crate::reason::ErrorReason::*;
use crate::tests::assert_fails;
use crate::tests::credentials::{HOUR, SECOND};
use crate::tests::server::DAY;

fn lasting(life: jiff::SignedDuration) -> RuleSpec {
    RuleSpec {
        count: 2,
        life: Some(life),
        ..RuleSpec::default()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rule_needs_its_key_and_enough_approvers_first() {
    let team = Team::without_rule().await;
    team.admin
        .add_person("elsewhere", &["approver other", "admin"])
        .await;
    team.admin.add_identity("keyless", &["approver k"]).await;
    team.admin.add_person("gone", &["approver k"]).await;
    team.admin.revoke_identity("gone").await;
    assert_fails(team.require("k", 3, &[]).await, InvalidRequest);
    assert_fails(team.require("k", 0, &[]).await, InvalidRequest);
    assert_fails(team.require("typo", 1, &[]).await, KeyNotFound);
    for life in [SECOND / 2, DAY * 30 + SECOND] {
        assert_fails(team.set("k", lasting(life)).await, InvalidRequest);
    }
    team.ci.sign("k").await.unwrap();
    team.set("k", lasting(DAY * 30)).await.unwrap();
    assert!(" Export ".parse().is_ok_and(|read| Export == read));
    assert_fails(
        "verify".parse::<crate::approvals::Operation>(),
        InvalidRequest,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rule_has_at_most_64_approvers() {
    let team = Team::without_rule().await;
    for number in 0..63 {
        team.admin
            .add_person(&format!("p{number}"), &["approver k"])
            .await;
    }
    assert_fails(team.require("k", 2, &[]).await, InvalidRequest);
    team.admin.revoke_identity("p0").await;
    team.require("k", 2, &[]).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_that_lets_more_through_needs_the_approvals_of_the_rule() {
    let team = Team::without_rule().await;
    team.require("k", 2, &[Export, Destroy]).await.unwrap();
    let seen = team
        .passes(async || team.require("k", 2, &[Export, Sign]).await)
        .await;
    assert_eq!(shown(&seen, "for"), "sign export");
    team.passes(async || team.set("k", lasting(DAY + SECOND)).await)
        .await;

    let carol = team.admin.add_person("carol", &["approver k"]).await;
    let id = waits(team.require("k", 2, &[]).await);
    assert_fails(carol.approve(&id).await, PermissionDenied);
    let seen = team.passes(async || team.require("k", 2, &[]).await).await;
    assert!(shown(&seen, "new_approver").starts_with("carol, "));
    assert_eq!(shown(&seen, "expires_after"), "24h 1s");

    team.both_approve(&waits(team.require("k", 1, &[]).await))
        .await;
    waits(team.require("k", 1, &[Sign]).await);
    waits(team.require("k", 0, &[]).await);
    team.require("k", 1, &[]).await.unwrap();
    carol
        .approve(&waits(team.require("k", 0, &[]).await))
        .await
        .unwrap();
    assert_eq!(team.require("k", 0, &[]).await.unwrap().count, 0);
    team.ci.sign("k").await.unwrap();
    assert_eq!(
        team.require("k", 1, &[]).await.unwrap().life_seconds,
        86_400
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stricter_rule_needs_none_and_ends_the_requests_before_it() {
    let team = Team::without_rule().await;
    let ci = &team.ci;
    team.require("k", 1, &[Sign]).await.unwrap();
    let id = waits(ci.sign("k").await);
    team.require("k", 1, &[Sign]).await.unwrap();
    team.both_approve(&id).await;
    team.require("k", 2, &[Sign, Export]).await.unwrap();
    assert_fails(ci.approval(&id).await, ApprovalNotFound);

    let id = waits(ci.sign("k").await);
    team.both_approve(&id).await;
    team.set("k", lasting(HOUR)).await.unwrap();
    assert_ne!(waits(ci.sign("k").await), id);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approver_who_is_added_during_a_change_is_not_approved_with_it() {
    let team = Team::new().await;
    let Team { admin, .. } = &team;
    // The grant takes the store's lock first, after the change has seen that it needs nothing.
    admin.add_person("mallory", &[]).await;
    let (resume, is_resumed) = std::sync::mpsc::channel();
    let (held, is_held) = tokio::sync::oneshot::channel();
    admin.server.during_next_record(move || {
        held.send(()).unwrap();
        is_resumed.recv().unwrap()
    });
    let change = async {
        is_held.await.unwrap();
        let resume = async { resume.send(()).unwrap() };
        tokio::join!(biased; team.require("k", 2, &[]), resume).0
    };
    let ((), changed) = tokio::join!(admin.grant("mallory", "approver k"), change);
    assert_fails(changed, ApprovalRequired);
}
