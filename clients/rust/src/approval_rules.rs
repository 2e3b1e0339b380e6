//! The calls that say who must approve what is done with a key or a CA.

use std::time::{Duration, SystemTime};

use picnic_proto::v1;

use crate::replies::{period, time};
use crate::requests::duration;
use crate::retry::rpc;
use crate::{Client, Error};

/// An approval rule to set. Its approvers are those who have that role on its name.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewApprovalRule(v1::SetApprovalRuleRequest);

impl NewApprovalRule {
    /// Describes a rule that requires `approvals` for the key or CA `name`. Zero lifts the rule.
    pub fn new(name: &str, approvals: u32) -> Self {
        Self(v1::SetApprovalRuleRequest {
            name: name.into(),
            approvals,
            ..Default::default()
        })
    }

    /// Adds `sign`, `issue`, `export`, `destroy` or `manage`. With none, the rule is for all five.
    pub fn operation(mut self, operation: impl Into<String>) -> Self {
        self.0.operations.push(operation.into());
        self
    }

    /// Sets how long a request lasts, which is at most 30 days.
    pub fn expires_after(mut self, life: Duration) -> Self {
        self.0.expires_after = Some(duration(life));
        self
    }

    /// Has an approver vote with its newest key, in place of the one that the rule has.
    pub fn new_key(mut self, approver: impl Into<String>) -> Self {
        self.0.new_keys.push(approver.into());
        self
    }
}

/// Who must approve what is done with the key and the CA of one name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ApprovalRule {
    /// The key or CA.
    pub name: String,
    /// How many must approve, or zero if there is no rule.
    pub approvals: u32,
    /// What they must approve.
    pub operations: Vec<String>,
    /// How long a request lasts.
    pub expires_after: Duration,
    /// Those whom it names, and those who have the role without being named.
    pub approvers: Vec<Approver>,
    /// In a list, if it names the caller: whether the caller's present key is the one that votes.
    pub has_callers_key: Option<bool>,
}

/// One approver of a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Approver {
    /// Its identity.
    pub name: String,
    /// `own-key` or `written-key` if it votes, and `not-in-rule` or `lost-role` if it does not.
    pub standing: String,
    /// The SHA-256 of each client key that the rule has for it.
    pub key_sha256: Vec<String>,
    /// With `own-key`, when it first renewed itself.
    pub own_key_time: Option<SystemTime>,
}

impl ApprovalRule {
    fn new(reply: v1::ApprovalRule) -> Result<Self, Error> {
        let approver = |one: v1::Approver| {
            Ok(Approver {
                name: one.name,
                standing: one.standing,
                key_sha256: one.key_sha256,
                own_key_time: one.own_key_time.map(Some).map(time).transpose()?,
            })
        };
        Ok(Self {
            name: reply.name,
            approvals: reply.approvals,
            has_callers_key: reply.has_callers_key,
            operations: reply.operations,
            expires_after: period(reply.expires_after)?,
            approvers: (reply.approvers.into_iter().map(approver)).collect::<Result<_, Error>>()?,
        })
    }
}

impl Client {
    /// Sets, changes or lifts an approval rule.
    ///
    /// # Errors
    /// Fails if nothing has this name, or it has too few approvers. A change that could let more
    /// through waits for the approvals of the rule as it is.
    pub async fn set_approval_rule(&self, rule: NewApprovalRule) -> Result<ApprovalRule, Error> {
        let reply = rpc!(self.approvals.set_approval_rule, Once, rule.0).await?;
        ApprovalRule::new(reply.rule.ok_or_else(Error::malformed_reply)?)
    }

    /// Describes the rules on the names that the caller approves, manages or audits.
    ///
    /// # Errors
    /// Fails for the [reasons that every call shares](crate#errors).
    pub async fn list_approval_rules(&self) -> Result<Vec<ApprovalRule>, Error> {
        let pages = self.all_pages(|page_token| async move {
            let request = v1::ListApprovalRulesRequest {
                page_size: 0,
                page_token,
            };
            let page = rpc!(self.approvals.list_approval_rules, Repeatable, request).await?;
            Ok((page.rules, page.next_page_token))
        });
        pages.await?.into_iter().map(ApprovalRule::new).collect()
    }
}
