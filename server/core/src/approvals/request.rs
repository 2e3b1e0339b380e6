//! The record of a call that waits for approvers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use picnic_store::{Record, RecordKind, Records, StoreError};
use serde::{Deserialize, Serialize};

use super::details::Details;
use super::rule::ApprovalRule;
use crate::pages::Listed;

/// It is named `CALLER/FINGERPRINT/ID`, so that both a caller's requests and the one for a given
/// call are found by a prefix. It is removed when it is used.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(super) requester: String,
    /// The claims of the job that first asked, if it had logged in.
    pub(super) claims: BTreeMap<String, String>,
    /// The key or CA that the call names.
    pub(super) subject: String,
    pub(super) details: Details,
    pub(super) created: Timestamp,
    pub(super) expires: Timestamp,
    /// One for each rule that it must satisfy, by the rule's name.
    pub(super) ballots: BTreeMap<String, Ballot>,
    pub(super) rejected_by: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ballot {
    pub generation: u64,
    /// Who has approved, each with the time since which it had had a key of its own. A vote that
    /// was cast with a written profile so ends when its owner renews that.
    pub votes: BTreeMap<String, Option<Timestamp>>,
}

impl Record for Request {
    const KIND: RecordKind = RecordKind::Approval;

    fn format(&self) -> u32 {
        3
    }
}

/// Where a request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApprovalState {
    /// It lacks votes.
    Waiting,
    /// The same call will now pass, once.
    Approved,
    /// An approver has refused it.
    Rejected,
}

/// The votes that count under one rule.
pub struct Tally {
    /// The rule's name.
    pub rule: String,
    /// How many it needs.
    pub required: u32,
    /// Who has approved.
    pub approvers: Vec<String>,
}

impl Tally {
    pub(super) fn missing(&self) -> usize {
        (self.required as usize).saturating_sub(self.approvers.len())
    }
}

/// A request, as callers see it.
pub struct ApprovalInfo {
    /// Its ID.
    pub id: String,
    /// Where it stands.
    pub state: ApprovalState,
    /// The caller whose call it covers.
    pub requester: String,
    /// The claims of the job that first asked, if it had logged in.
    pub claims: BTreeMap<String, String>,
    /// The key or CA that the call names.
    pub name: String,
    /// What the call does.
    pub action: String,
    /// Labels and values that say all the rest.
    pub details: Vec<(String, String)>,
    /// When it was opened.
    pub created: Timestamp,
    /// When it ends, with whatever votes it has.
    pub expires: Timestamp,
    /// The votes under each rule.
    pub tallies: Vec<Tally>,
    /// Who has rejected it.
    pub rejected_by: Option<String>,
}

impl Listed for ApprovalInfo {
    fn text_bytes(&self) -> usize {
        let pairs = self.details.iter().map(|(label, value)| (label, value));
        let bytes = |(label, value): (&String, &String)| label.len() + value.len();
        pairs.chain(&self.claims).map(bytes).sum()
    }
}

/// A request that has neither expired nor had a rule changed under it.
pub(super) struct LiveRequest {
    pub record_name: String,
    pub request: Arc<Request>,
    pub tallies: Vec<Tally>,
}

impl LiveRequest {
    /// Votes are counted anew each time, so that those of a revoked approver are gone at once.
    pub fn load(records: &Records, name: &str, now: Timestamp) -> Result<Option<Self>, StoreError> {
        match records.cached::<Request, Request>(name, || records.require(name))? {
            Some(request) if now < request.expires => Self::count(records, name, request),
            _ => Ok(None),
        }
    }

    /// Finds the request whose name starts with `prefix`, unless it has ended or was rejected.
    pub fn usable(
        records: &Records,
        prefix: &str,
        now: Timestamp,
    ) -> Result<Option<Self>, StoreError> {
        let Some(name) = records.names::<Request>(prefix, "").next() else {
            return Ok(None);
        };
        let live = Self::load(records, name, now)?;
        Ok(live.filter(|live| live.state() != ApprovalState::Rejected))
    }

    pub fn count(
        records: &Records,
        name: &str,
        request: Arc<Request>,
    ) -> Result<Option<Self>, StoreError> {
        let mut tallies = Vec::new();
        for (rule_name, ballot) in &request.ballots {
            let rule = ApprovalRule::load(records, rule_name)?;
            let Some(rule) = rule.filter(|rule| rule.generation == ballot.generation) else {
                return Ok(None);
            };
            let mut approvers = Vec::new();
            for (approver, own_since) in &ballot.votes {
                let keys = rule.keys_of(records, rule_name, approver)?;
                if keys.is_some_and(|keys| keys.own_since() == *own_since) {
                    approvers.push(approver.clone());
                }
            }
            tallies.push(Tally {
                rule: rule_name.clone(),
                required: rule.count,
                approvers,
            });
        }
        Ok(Some(Self {
            record_name: name.to_owned(),
            request,
            tallies,
        }))
    }

    pub fn id(&self) -> &str {
        id_in(&self.record_name)
    }

    pub fn state(&self) -> ApprovalState {
        if self.request.rejected_by.is_some() {
            ApprovalState::Rejected
        } else if self.tallies.iter().all(|tally| tally.missing() == 0) {
            ApprovalState::Approved
        } else {
            ApprovalState::Waiting
        }
    }

    /// Returns whether each rule has enough approvers who could vote on this.
    pub fn can_pass(&self, records: &Records) -> Result<bool, StoreError> {
        for name in self.request.ballots.keys() {
            let rule = ApprovalRule::load(records, name)?.unwrap_or_default();
            let mut voters = 0;
            for approver in rule
                .approvers
                .keys()
                .filter(|&one| *one != self.request.requester)
            {
                voters += u32::from(rule.keys_of(records, name, approver)?.is_some());
            }
            if voters < rule.count {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn approvers(&self) -> BTreeSet<&String> {
        let tallies = self.tallies.iter();
        tallies.flat_map(|tally| &tally.approvers).collect()
    }

    pub fn into_info(self) -> ApprovalInfo {
        let (id, state) = (self.id().to_owned(), self.state());
        let request = Arc::unwrap_or_clone(self.request);
        ApprovalInfo {
            id,
            state,
            requester: request.requester,
            claims: request.claims,
            name: request.subject,
            action: request.details.action,
            details: request.details.entries,
            created: request.created,
            expires: request.expires,
            tallies: self.tallies,
            rejected_by: request.rejected_by,
        }
    }
}

pub(super) fn id_in(record_name: &str) -> &str {
    record_name.rsplit('/').next().unwrap_or_default()
}
