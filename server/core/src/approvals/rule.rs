//! The record of an approval rule.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::Arc;

use jiff::Timestamp;
use picnic_store::{Record, RecordKind, Records, StoreError};
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::access::{Action, Identity, OwnKey};
use crate::actions::Vote;
use crate::error::ApiError;
use crate::names::quoted;

/// What a rule can require approvals for.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Operation {
    /// Any signature of a message or a certificate.
    Sign,
    /// The same, in the word for a CA.
    Issue,
    /// Exporting the key.
    Export,
    /// Scheduling its destruction.
    Destroy,
    /// Any other change that does more than shut something off.
    Manage,
}

impl Operation {
    /// Every operation.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Returns it as people spell it.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Operation {
    type Err = ApiError;

    fn from_str(text: &str) -> Result<Self, ApiError> {
        let is_named = |one: &Self| one.name().eq_ignore_ascii_case(text.trim());
        Self::ALL.iter().copied().find(is_named).ok_or_else(|| {
            ApiError::invalid(format!(
                "unknown operation {}; use sign, issue, export, destroy or manage",
                quoted(text)
            ))
        })
    }
}

/// The rule for the key and the CA of the name that it has.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ApprovalRule {
    /// Zero once it is lifted. The record stays, so that no backup brings the rule back.
    pub count: u32,
    pub operations: BTreeSet<Operation>,
    /// How long each of its requests lasts.
    pub life_seconds: u32,
    pub approvers: BTreeMap<String, ApproverKeys>,
    /// Goes up with each change, which ends the requests made before it.
    pub generation: u64,
}

impl Record for ApprovalRule {
    const KIND: RecordKind = RecordKind::ApprovalRule;

    fn format(&self) -> u32 {
        3
    }
}

/// The client keys with which one approver votes, by their fingerprints.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ApproverKeys {
    /// Those of profiles that an administrator wrote.
    Written(Vec<String>),
    /// The one that the approver last made for itself.
    Own(OwnKey),
}

impl ApproverKeys {
    pub fn fingerprints(&self) -> &[String] {
        match self {
            Self::Written(keys) => keys,
            Self::Own(own) => std::slice::from_ref(&own.fingerprint),
        }
    }

    pub fn own_since(&self) -> Option<Timestamp> {
        match self {
            Self::Written(_) => None,
            Self::Own(own) => Some(own.since),
        }
    }
}

impl ApprovalRule {
    /// Returns the rule of `name`, if one is in force.
    pub fn load(records: &Records, name: &str) -> Result<Option<Arc<Self>>, StoreError> {
        let rule = records.cached::<Self, Self>(name, || records.require(name))?;
        Ok(rule.filter(|rule| rule.count > 0))
    }

    /// Returns the keys of `approver`, if it can vote now under this rule, which is that of `name`.
    pub fn keys_of(
        &self,
        records: &Records,
        name: &str,
        approver: &str,
    ) -> Result<Option<&ApproverKeys>, StoreError> {
        let identity = Identity::load(records, approver)?;
        let has_role = identity.is_some_and(|identity| is_approver(&identity, name));
        Ok(self.approvers.get(approver).filter(|_| has_role))
    }
}

pub(super) fn is_approver(identity: &Identity, name: &str) -> bool {
    identity.revoked.is_none() && identity.may(Vote::RULE, Some(name))
}
