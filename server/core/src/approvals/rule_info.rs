//! Rules, as callers see them.

use jiff::Timestamp;
use picnic_store::Records;

use super::rule::{ApprovalRule, ApproverKeys, Operation, is_approver};
use crate::access::{Action, Authorized, Identity, Principal};
use crate::actions::ListApprovalRules;
use crate::error::ApiError;
use crate::pages::{Listed, Page, PageRequest};
use crate::tasks::off_thread;

/// A rule, with its approvers as they stand now.
pub struct RuleInfo {
    /// The key or CA.
    pub name: String,
    /// How many must approve, or zero if there is no rule.
    pub count: u32,
    /// What they must approve.
    pub operations: Vec<Operation>,
    /// How long a request lasts.
    pub life_seconds: u32,
    /// Those whom it names, and those who have the role without being named.
    pub approvers: Vec<ApproverInfo>,
    /// If it names the caller, whether the caller's present key is the one that votes.
    pub has_callers_key: Option<bool>,
}

/// One approver of a rule.
pub struct ApproverInfo {
    /// Its identity.
    pub name: String,
    /// Whether it votes, and with what.
    pub standing: Standing,
    /// The SHA-256 of each key that the rule has for it.
    pub keys: Vec<String>,
}

/// Whether an approver votes, and with what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It votes, only with a key that it has been making for itself since then.
    OwnKey(Timestamp),
    /// It votes with a profile that an administrator wrote, and so may have kept.
    WrittenKey,
    /// It has the role, but the rule does not name it.
    NotInRule,
    /// The rule names it, but it is revoked or has lost the role.
    LostRole,
}

impl Listed for RuleInfo {
    fn text_bytes(&self) -> usize {
        let bytes = |one: &ApproverInfo| one.name.len() + one.keys.concat().len();
        self.approvers.iter().map(bytes).sum()
    }
}

impl RuleInfo {
    pub(super) fn new(
        records: &Records,
        name: &str,
        rule: &ApprovalRule,
    ) -> Result<Self, ApiError> {
        let mut approvers = Vec::new();
        for approver in records.names::<Identity>("", "").filter(|_| rule.count > 0) {
            let identity = Identity::load(records, approver)?;
            let has_role = identity.is_some_and(|identity| is_approver(&identity, name));
            let keys = rule.approvers.get(approver);
            let standing = match (keys, has_role) {
                (None, false) => continue,
                (None, true) => Standing::NotInRule,
                (Some(_), false) => Standing::LostRole,
                (Some(ApproverKeys::Written(_)), true) => Standing::WrittenKey,
                (Some(ApproverKeys::Own(own)), true) => Standing::OwnKey(own.since),
            };
            approvers.push(ApproverInfo {
                name: approver.to_owned(),
                standing,
                keys: keys.map_or(&[][..], ApproverKeys::fingerprints).to_vec(),
            });
        }
        Ok(Self {
            name: name.to_owned(),
            count: rule.count,
            operations: rule.operations.iter().copied().collect(),
            life_seconds: rule.life_seconds,
            approvers,
            has_callers_key: None,
        })
    }

    /// Only an approver can tell that the key which passes for its own is someone else's.
    fn seen_by(self, caller: &Principal) -> Self {
        let key = caller.key_fingerprint();
        let own =
            (self.approvers.iter()).find(|one| one.name == **caller.name() && !one.keys.is_empty());
        Self {
            has_callers_key: own.map(|own| key.is_some_and(|key| own.keys.contains(&key))),
            ..self
        }
    }
}

/// Lists the rules on the names that the caller has a part in.
///
/// # Errors
/// Fails if the page token is malformed.
pub async fn list_rules(
    proof: &Authorized<ListApprovalRules>,
    page: PageRequest,
) -> Result<Page<RuleInfo>, ApiError> {
    let proof = proof.clone();
    let list = move || {
        let records = proof.records()?;
        let caller = proof.check_in(&records)?;
        let names = records.names::<ApprovalRule>("", &page.cursor()?);
        let visible = names.filter(|name| caller.may(ListApprovalRules::RULE, Some(name)));
        page.fill(visible, |name| {
            let rule = ApprovalRule::load(&records, name)?;
            let info = rule.map(|rule| RuleInfo::new(&records, name, &rule));
            Ok(info
                .transpose()?
                .map(|info| info.seen_by(proof.call().principal())))
        })
    };
    off_thread(list).await?
}
