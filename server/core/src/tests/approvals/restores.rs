//! Rules and requests across backups, and recovery on the host.

use picnic_audit::Event;
use picnic_store::Record;

use super::{Team, waits};
use crate::approvals::Operation::*;
use crate::approvals::{self, ApprovalRule, Request};
use crate::host;
use crate::pages::PageRequest;
use crate::tests::caller::Caller;
use crate::tests::server::TestServer;

impl Team {
    async fn restored(&self) -> Self {
        let server = TestServer::restore(&self.admin.server.backup().await).await;
        let [admin, alice, bob, ci] =
            [&self.admin, &self.alice, &self.bob, &self.ci].map(|one| Caller {
                server: server.clone(),
                principal: one.principal.clone(),
            });
        Self {
            admin,
            alice,
            bob,
            ci,
        }
    }

    async fn merge(&self, other: &Self) {
        let backup = other.admin.server.backup().await;
        self.admin.server.merge(&backup).await.unwrap();
    }

    async fn lift_on_host(&self, name: &str) -> anyhow::Result<()> {
        let lift = self
            .admin
            .server
            .vault
            .change(Event::own("Test"), |draft, event| {
                host::remove_approval_rule(draft, event, name)
            });
        lift.await
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_keeps_the_rule_and_brings_back_no_approval() {
    let team = Team::new().await;
    let server = &team.admin.server;
    team.both_approve(&waits(team.ci.sign("k").await)).await;
    let (backup, restored) = (server.backup().await, team.restored().await);
    team.ci.sign("k").await.unwrap();
    server.merge(&backup).await.unwrap();
    waits(team.ci.sign("k").await);
    restored.passes(async || restored.ci.sign("k").await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_adds_or_updates_a_rule_and_never_lifts_one() {
    let live = Team::without_rule().await;
    let other = live.restored().await;
    other.require("k", 2, &[Destroy]).await.unwrap();
    live.merge(&other).await;
    waits(live.require("k", 0, &[]).await);
    let earlier = live.restored().await;
    other.require("k", 2, &[]).await.unwrap();
    live.merge(&other).await;
    waits(live.ci.sign("k").await);

    earlier.require("k", 2, &[Destroy, Export]).await.unwrap();
    live.merge(&earlier).await;
    other.lift_on_host("k").await.unwrap();
    live.merge(&other).await;
    waits(live.ci.sign("k").await);
    other.merge(&live).await;
    other.ci.sign("k").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_host_lifts_a_rule_and_no_earlier_approval_passes_under_the_next() {
    let team = Team::new().await;
    team.both_approve(&waits(team.ci.sign("k").await)).await;
    team.lift_on_host("k").await.unwrap();
    assert!(team.lift_on_host("k").await.is_err());
    team.ci.sign_text("free").await.unwrap();
    let proof = team.admin.call().authorize_server().unwrap();
    let rules = approvals::list_rules(&proof, PageRequest::default()).await;
    assert!(rules.unwrap().items.is_empty());
    team.require("k", 2, &[]).await.unwrap();
    waits(team.ci.sign("k").await);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approver_raises_the_format() {
    let admin = Caller::on_new_server().await;
    let format = || admin.server.vault.store.read().unwrap().format().unwrap();
    admin.add_person("a", &["signer *"]).await.renewed().await;
    assert_eq!(format(), 1);
    admin.grant("a", "approver *").await;
    assert_eq!(format(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn rules_and_requests_need_format_3_by_themselves() {
    let team = Team::new().await;
    waits(team.ci.sign("k").await);
    let records = team.admin.server.vault.store.read().unwrap();
    let request = records.names::<Request>("", "").next().unwrap();
    assert_eq!(records.require::<Request>(request).unwrap().format(), 3);
    assert_eq!(records.require::<ApprovalRule>("k").unwrap().format(), 3);
}
