//! Calls that wait for approvers.

mod cas;
mod keys;
mod requests;
mod restores;
mod rules;
mod votes;

use bytes::Bytes;

use super::caller::Caller;
use crate::approvals::{self, ApprovalInfo, Operation, RuleInfo, RuleSpec};
use crate::error::ApiError;
use crate::pages::PageRequest;
use crate::reason::ErrorReason::ApprovalRequired;
use crate::signing::{Input, Signature};

type Outcome<T> = Result<T, ApiError>;

/// A server with the key `k`, two approvers of every name, and `ci`, which signs.
pub struct Team {
    pub admin: Caller,
    alice: Caller,
    bob: Caller,
    ci: Caller,
}

impl Team {
    pub async fn of(admin: Caller) -> Self {
        admin.create_key("k").await;
        Self {
            alice: admin.add_person("alice", &["approver *"]).await,
            bob: admin.add_person("bob", &["approver *"]).await,
            ci: admin.add_person("ci", &["signer *"]).await,
            admin,
        }
    }

    async fn without_rule() -> Self {
        Self::of(Caller::on_new_server().await).await
    }

    /// Both must approve everything for `k`.
    async fn new() -> Self {
        let team = Self::without_rule().await;
        team.require("k", 2, &[]).await.unwrap();
        team
    }

    pub async fn require(&self, name: &str, count: u32, only: &[Operation]) -> Outcome<RuleInfo> {
        let spec = RuleSpec {
            count,
            operations: only.iter().copied().collect(),
            ..RuleSpec::default()
        };
        self.set(name, spec).await
    }

    async fn set(&self, name: &str, spec: RuleSpec) -> Outcome<RuleInfo> {
        approvals::set_rule(&self.admin.call().authorize(name)?, spec).await
    }

    pub async fn both_approve(&self, id: &str) -> ApprovalInfo {
        self.alice.approve(id).await.unwrap();
        self.bob.approve(id).await.unwrap()
    }

    /// Checks that a call waits for both approvers, and then succeeds. Returns what they saw.
    pub async fn passes<T>(&self, call: impl AsyncFn() -> Outcome<T>) -> ApprovalInfo {
        let id = waits(call().await);
        self.alice.approve(&id).await.unwrap();
        assert_eq!(waits(call().await), id);
        let seen = self.bob.approve(&id).await.unwrap();
        call().await.unwrap();
        assert!(
            self.admin.approval(&id).await.is_err(),
            "it was not used up"
        );
        seen
    }
}

impl Caller {
    async fn sign_text(&self, text: &str) -> Outcome<Signature> {
        let input = Input {
            message: Bytes::copy_from_slice(text.as_bytes()),
            ..Input::default()
        };
        self.server
            .signer
            .sign(&self.call().authorize("k")?, None, input)
            .await
    }

    async fn approve(&self, id: &str) -> Outcome<ApprovalInfo> {
        approvals::approve(&self.call().authorize_server()?, id.into()).await
    }

    async fn reject(&self, id: &str) -> Outcome<ApprovalInfo> {
        approvals::reject(&self.call().authorize_server()?, id.into()).await
    }

    async fn approval(&self, id: &str) -> Outcome<ApprovalInfo> {
        approvals::get(&self.call().authorize_server()?, id).await
    }

    async fn approval_ids(&self, all: bool) -> Vec<String> {
        let proof = self.call().authorize_server().unwrap();
        let page = approvals::list(&proof, all, &PageRequest::default()).await;
        page.unwrap().items.into_iter().map(|one| one.id).collect()
    }
}

/// Checks that a call waits, and returns the ID of its request.
#[track_caller]
pub fn waits<T>(result: Outcome<T>) -> String {
    let error = result.err().expect("it passed without approval");
    assert_eq!(error.reason, ApprovalRequired, "{}", error.message);
    let id = error.approval_id.expect(&error.message);
    assert!(error.message.contains(&id));
    id
}

/// Returns the values that approvers see under a label, with spaces between them.
fn shown(info: &ApprovalInfo, label: &str) -> String {
    let entries = info.details.iter().filter(|(own, _)| own == label);
    Vec::from_iter(entries.map(|(_, value)| value.as_str())).join(" ")
}
