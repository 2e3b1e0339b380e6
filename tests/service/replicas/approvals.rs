//! One approval, and several servers.

use super::first_replica;
use crate::approvals::{guard, waits};

async fn race(rounds: usize) {
    let node = first_replica("").await;
    let second = node.replica("");
    node.admin().create_key("release", "ed25519").await.unwrap();
    let [alice, _] = guard(&node, "release").await;
    let bob = node.client_at("bob.toml", &second.address);
    let callers = [node.admin(), node.admin_at(&second)];
    // This call waits until the second replica has the rule and the approvers.
    callers[1].list_approvals(false).await.unwrap();
    let mut wins = [0; 2];
    for round in 0..rounds {
        let sign = |place: usize| callers[place % 2].sign("release", round.to_string());
        let id = waits(sign(round).await);
        let (first, second) = tokio::join!(alice.approve(&id), bob.approve(&id));
        first.and(second).unwrap();

        let results = <[_; 2]>::from(tokio::join!(sign(0), sign(1)));
        let winner = results
            .iter()
            .position(Result::is_ok)
            .expect("nobody signed");
        let lost = results[1 - winner].as_ref().expect_err("both signed");
        assert_eq!(lost.reason(), Some("APPROVAL_REQUIRED"), "round {round}");
        wins[winner] += 1;
        // One that came too late to race has asked anew.
        if let Some(id) = lost.approval_id() {
            alice.reject(id).await.unwrap();
        }
    }
    println!("wins of each replica: {wins:?}");
    assert_eq!(node.logged_signatures().len(), rounds);
    let records = node.records();
    let signatures = records
        .iter()
        .filter(|record| record["signature_sha256"].is_string());
    assert_eq!(signatures.count(), rounds);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; `make test` runs it"]
async fn two_replicas_race_for_an_approval_and_one_signs() {
    race(30).await;
}

#[tokio::test]
#[ignore = "slow; `make test-full` runs it"]
async fn slow_two_replicas_race_for_an_approval_a_thousand_times() {
    race(1000).await;
}
