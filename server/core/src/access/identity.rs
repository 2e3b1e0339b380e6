//! The record of a caller.

use std::sync::Arc;

use jiff::Timestamp;
use picnic_store::{Record, RecordKind, Records, StoreError};
use serde::{Deserialize, Serialize};

use super::rate_limits::RateLimit;
use super::roles::{Grant, Role};
use super::rule::Rule;
use crate::error::ApiError;

const MAX_GRANTS: usize = 256;

/// A caller that the server knows. It is never removed, so its name is never another caller's.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    /// What it may do.
    pub grants: Vec<Grant>,
    /// Its own rate limit, in place of the server's default.
    pub rate_limit: Option<RateLimit>,
    /// When it was created.
    pub created: Timestamp,
    /// When it was revoked, which is for good.
    pub revoked: Option<Timestamp>,
    /// When the last of its certificates from the store's TLS authority expires. The first release
    /// did not note that. It is only reported, and decides nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<Timestamp>,
    /// The time past which none of its certificates can renew itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renewable_until: Option<Timestamp>,
    /// The fingerprints of the keys that administrators have lately had certified for it, since it
    /// last renewed itself. Whoever wrote those profiles could have kept them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) written_keys: Vec<String>,
    /// The key that it last made for itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) own_key: Option<OwnKey>,
}

/// A key that an identity made for itself, by renewing its own certificate.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OwnKey {
    pub fingerprint: String,
    /// When it, or the first of the keys that it replaces, took over from a written profile.
    pub since: Timestamp,
}

impl OwnKey {
    /// Returns what takes the place of the keys `written` and `own` when the key `old` is renewed to
    /// `new`, or `None` if `old` is not among them.
    pub fn succeeding(
        (written, own): (&[String], Option<&Self>),
        (old, new): (&str, &str),
        now: Timestamp,
    ) -> Option<Self> {
        // It has `new` already if the caller lost the first reply, and asks again.
        let since = match own.filter(|own| [old, new].contains(&own.fingerprint.as_str())) {
            Some(own) => own.since,
            None => written.iter().any(|key| key == old).then_some(now)?,
        };
        Some(Self {
            fingerprint: new.to_owned(),
            since,
        })
    }
}

impl Record for Identity {
    const KIND: RecordKind = RecordKind::Identity;

    /// Earlier releases would take a limited grant for a whole one, and an approver for damage.
    fn format(&self) -> u32 {
        let is_new = |grant: &Grant| grant.is_limited() || grant.role == Role::Approver;
        if self.grants.iter().any(is_new) { 3 } else { 1 }
    }
}

impl Identity {
    /// Parses the record only when it has changed.
    pub(crate) fn load(records: &Records, name: &str) -> Result<Option<Arc<Self>>, StoreError> {
        records.cached::<Self, Self>(name, || records.require(name))
    }

    pub(super) fn unrestricted() -> Self {
        let grants = Role::ALL.map(|role| Grant::unlimited(role, "*"));
        Self::unrecorded(grants.into())
    }

    /// Returns the identity of a caller that has no record.
    pub(crate) fn unrecorded(grants: Vec<Grant>) -> Self {
        Self {
            grants,
            rate_limit: None,
            created: Timestamp::UNIX_EPOCH,
            revoked: None,
            expires: None,
            renewable_until: None,
            written_keys: Vec::new(),
            own_key: None,
        }
    }

    /// Returns whether `rule` allows it on `name`, or with no name, on at least one.
    pub(crate) fn may(&self, rule: Rule, name: Option<&str>) -> bool {
        rule.roles.is_none() || self.grants_for(rule, name).next().is_some()
    }

    /// Returns the grants by which it passes `rule` on `name`.
    pub(crate) fn grants_for(
        &self,
        rule: Rule,
        name: Option<&str>,
    ) -> impl Iterator<Item = &Grant> {
        let roles = rule.roles.unwrap_or_default();
        self.grants.iter().filter(move |grant| {
            roles.contains(&grant.role) && name.is_none_or(|name| grant.covers(name))
        })
    }

    pub(crate) fn add_grant(&mut self, grant: Grant) -> Result<(), ApiError> {
        if !self.grants.contains(&grant) {
            self.grants.push(grant);
        }
        if self.grants.len() > MAX_GRANTS {
            return Err(ApiError::invalid(format!(
                "an identity has at most {MAX_GRANTS} grants; use prefixes"
            )));
        }
        Ok(())
    }
}
