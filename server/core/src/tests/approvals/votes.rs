//! Whose vote counts.

use super::{Team, shown, waits};
use crate::approvals::{self, ApprovalState, RuleSpec, Standing};
use crate::pages::PageRequest;
use crate::reason::ErrorReason::*;
use crate::tests::assert_fails;
use crate::tests::caller::Caller;
use crate::tests::credentials::client_key;
use crate::tests::login::Site;

async fn standings(viewer: &Caller) -> Vec<(String, Standing)> {
    let proof = viewer.call().authorize_server().unwrap();
    let rules = approvals::list_rules(&proof, PageRequest::default()).await;
    let approvers = rules
        .unwrap()
        .items
        .into_iter()
        .flat_map(|rule| rule.approvers);
    approvers.map(|one| (one.name, one.standing)).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn nobody_counts_twice_or_approves_their_own_request() {
    let team = Team::new().await;
    let Team {
        admin,
        alice,
        bob,
        ci,
    } = &team;
    let id = waits(ci.sign("k").await);
    alice.approve(&id).await.unwrap();
    alice
        .approve(&format!(" {} ", id.to_uppercase()))
        .await
        .unwrap();
    let renewed = alice.renewed().await;
    assert_eq!(
        renewed.approve(&id).await.unwrap().tallies[0].approvers,
        ["alice"]
    );
    assert_eq!(waits(ci.sign("k").await), id);
    assert_fails(ci.approve(&id).await, PermissionDenied);
    assert_fails(admin.approve(&id).await, PermissionDenied);

    admin.grant("bob", "signer k").await;
    let own = waits(bob.sign("k").await);
    assert_fails(bob.approve(&own).await, PermissionDenied);
    assert_eq!(
        renewed.approve(&own).await.unwrap().state,
        ApprovalState::Waiting
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_that_an_administrator_hands_out_has_a_vote() {
    let team = Team::new().await;
    let Team { admin, ci, .. } = &team;
    let id = waits(ci.sign("k").await);
    let site = Site::for_identity(Caller::unrestricted(admin.server.clone()), "bob").await;
    let written = admin.write_profile("bob", None, None).await.unwrap();
    let (renewed, renewal) = written.renew_own(client_key()).await.unwrap();
    assert_eq!(renewal.rules_without_vote, ["k"]);
    let added = admin.add_person("mallory", &["approver k"]).await;
    let keyless = admin.with_certificate("bob", jiff::Timestamp::MAX);
    for puppet in [
        written,
        renewed,
        site.job().await,
        added.renewed().await,
        added,
        keyless,
    ] {
        assert_fails(puppet.approve(&id).await, PermissionDenied);
        assert_fails(puppet.reject(&id).await, PermissionDenied);
    }
    assert_eq!(
        standings(admin).await[2],
        ("mallory".into(), Standing::NotInRule)
    );

    // Setting the same rule again does not take up the new key either.
    admin.ungrant("mallory", "approver k").await;
    team.require("k", 2, &[]).await.unwrap();
    team.both_approve(&id).await;
    ci.sign("k").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_renewal_only_the_new_key_votes_and_the_rule_shows_it() {
    let team = Team::new().await;
    let Team {
        alice: kept,
        bob,
        ci,
        ..
    } = &team;
    let id = waits(ci.sign("k").await);
    team.both_approve(&id).await;
    let key = client_key();
    let (own, renewal) = kept.renew_own(key.clone()).await.unwrap();
    assert!(renewal.rules_without_vote.is_empty());
    assert_eq!(
        waits(ci.sign("k").await),
        id,
        "the kept profile's vote stayed"
    );
    assert_fails(kept.approve(&id).await, PermissionDenied);
    assert_fails(kept.renewed().await.approve(&id).await, PermissionDenied);
    let shown = standings(bob).await;
    assert!(matches!(
        shown[..],
        [(_, Standing::OwnKey(_)), (_, Standing::WrittenKey)]
    ));

    // A retry after a lost reply, and further renewals, keep the vote.
    own.approve(&id).await.unwrap();
    assert!(
        kept.renew_own(key)
            .await
            .unwrap()
            .1
            .rules_without_vote
            .is_empty()
    );
    let next = own.renewed().await;
    assert_fails(own.approve(&id).await, PermissionDenied);
    assert_eq!(standings(&next).await, shown);
    ci.sign("k").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rule_takes_the_key_of_a_renewal_that_came_before_it() {
    let team = Team::without_rule().await;
    let Team {
        admin,
        alice: kept,
        ci,
        ..
    } = &team;
    let own = kept.renewed().await.renewed().await;
    let (kept_renewed, written) = (
        kept.renewed().await,
        admin.write_profile("alice", None, None).await,
    );
    team.require("k", 1, &[]).await.unwrap();
    let id = waits(ci.sign("k").await);
    for stale in [kept, &kept_renewed, &written.unwrap()] {
        assert_fails(stale.approve(&id).await, PermissionDenied);
    }
    own.approve(&id).await.unwrap();
    ci.sign("k").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_identity_of_an_earlier_release_votes_once_it_has_renewed_itself() {
    let team = Team::without_rule().await;
    let forget_keys = |draft: &mut picnic_store::Draft| {
        let mut bob: crate::Identity = draft.require("bob").unwrap();
        bob.written_keys.clear();
        draft.put("bob", &bob);
    };
    team.admin.server.edit(forget_keys).await;
    assert_fails(team.require("k", 2, &[]).await, InvalidRequest);
    let team = Team {
        bob: team.bob.renewed().await,
        ..team
    };
    team.require("k", 2, &[]).await.unwrap();
    team.passes(async || team.ci.sign("k").await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_others_can_give_an_approver_a_new_key() {
    let team = Team::without_rule().await;
    let Team { admin, ci, .. } = &team;
    let lost = admin
        .add_person("carol", &["approver k"])
        .await
        .renewed()
        .await;
    team.require("k", 2, &[]).await.unwrap();
    let earlier = admin.write_profile("carol", None, None).await.unwrap();
    let newest = admin.write_profile("carol", None, None).await.unwrap();
    let new_key = async |name: &str| {
        let spec = RuleSpec {
            count: 2,
            new_keys: [name.to_owned()].into(),
            ..RuleSpec::default()
        };
        team.set("k", spec).await
    };
    assert_fails(new_key("ci").await, InvalidRequest);
    let seen = team.passes(async || new_key("carol").await).await;
    let fingerprint = newest.principal.certificate().unwrap().key.fingerprint();
    assert!(shown(&seen, "new_approver").contains(&fingerprint));
    assert_eq!(shown(&seen, "approver"), "alice bob");

    let id = waits(ci.sign("k").await);
    assert_fails(lost.approve(&id).await, PermissionDenied);
    assert_fails(earlier.approve(&id).await, PermissionDenied);
    newest.approve(&id).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_vote_ends_with_its_approvers_role_or_identity() {
    let team = Team::new().await;
    let Team { admin, bob, ci, .. } = &team;
    let id = waits(ci.sign("k").await);
    team.both_approve(&id).await;
    admin.grant("bob", "approver other").await;
    admin.grant("bob", "auditor").await;
    admin.ungrant("bob", "approver *").await;
    assert_eq!(waits(ci.sign("k").await), id);
    assert_fails(bob.approve(&id).await, PermissionDenied);
    admin.grant("bob", "approver k").await;
    admin.revoke_identity("alice").await;
    assert_eq!(waits(ci.sign("k").await), id);
    assert_eq!(
        standings(admin).await[0],
        ("alice".into(), Standing::LostRole)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn one_rejection_ends_a_request_and_asking_again_starts_from_nothing() {
    let team = Team::new().await;
    let Team { alice, bob, ci, .. } = &team;
    let id = waits(ci.sign("k").await);
    team.both_approve(&id).await;
    assert_eq!(
        bob.reject(&id).await.unwrap().state,
        ApprovalState::Rejected
    );
    assert_fails(alice.approve(&id).await, ApprovalRejected);
    alice.reject(&id).await.unwrap();
    assert_eq!(ci.approval(&id).await.unwrap().rejected_by.unwrap(), "bob");
    assert!(ci.approval_ids(false).await.is_empty());
    assert_eq!(ci.approval_ids(true).await, [&*id]);

    let told = assert_fails(ci.sign("k").await, ApprovalRequired);
    assert!(
        told.contains("\"bob\" rejected") && told.contains("0 of 2"),
        "{told}"
    );
    assert_fails(ci.approval(&id).await, ApprovalNotFound);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_is_seen_by_its_caller_its_approvers_and_auditors_alone() {
    let team = Team::new().await;
    let Team {
        admin, alice, ci, ..
    } = &team;
    let id = waits(ci.sign("k").await);
    for viewer in [ci, alice, &admin.add_identity("audit", &["auditor"]).await] {
        viewer.approval(&id).await.unwrap();
        assert_eq!(viewer.approval_ids(false).await, [&*id]);
    }
    let stranger = admin
        .add_person("stranger", &["signer k", "approver other"])
        .await;
    assert_fails(stranger.approval(&id).await, ApprovalNotFound);
    assert_fails(stranger.approve(&id).await, ApprovalNotFound);
    assert_fails(ci.approval("").await, ApprovalNotFound);
    assert!(stranger.approval_ids(true).await.is_empty());
    assert!(standings(&stranger).await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approver_sees_that_a_key_which_passes_for_its_own_is_not() {
    let team = Team::without_rule().await;
    let alice = team.alice.renewed().await;
    let written = team.admin.write_profile("alice", None, None).await.unwrap();
    let forged = written.renewed().await;
    team.require("k", 2, &[]).await.unwrap();
    let outsider = team.admin.add_person("carol", &["approver k"]).await;
    for (viewer, expected) in [
        (&alice, Some(false)),
        (&forged, Some(true)),
        (&outsider, None),
        (&team.admin, None),
    ] {
        let proof = viewer.call().authorize_server().unwrap();
        let rules = approvals::list_rules(&proof, PageRequest::default()).await;
        assert_eq!(rules.unwrap().items[0].has_callers_key, expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_is_told_if_too_few_can_vote() {
    let team = Team::new().await;
    let is_hopeless = async |caller: &Caller| {
        assert_fails(caller.sign("k").await, ApprovalRequired).contains("too few approvers")
    };
    team.admin.grant("bob", "signer k").await;
    assert!(is_hopeless(&team.bob).await && !is_hopeless(&team.ci).await);
    team.admin.revoke_identity("alice").await;
    assert!(is_hopeless(&team.ci).await);
}
