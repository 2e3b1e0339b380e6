//! What every access check uses.

use std::sync::Arc;

use super::principal::Principal;
use super::rate_limits::{RateLimit, RateLimits};
use crate::admission::Admission;
use crate::observer::CoreObserver;
use crate::vault::Vault;

/// The state that calls are checked against: the identities in the store, their rate limits, and
/// what calls already hold.
pub struct AccessControl {
    pub(super) vault: Arc<Vault>,
    pub(super) rate_limits: RateLimits,
    pub(super) admission: Arc<Admission>,
    pub(super) observer: Arc<dyn CoreObserver>,
}

impl AccessControl {
    /// `default_rate_limit` holds for each identity that has no limit of its own.
    pub fn new(
        vault: Arc<Vault>,
        default_rate_limit: Option<RateLimit>,
        admission: Arc<Admission>,
        observer: Arc<dyn CoreObserver>,
    ) -> Self {
        Self {
            vault,
            rate_limits: RateLimits::new(default_rate_limit),
            admission,
            observer,
        }
    }

    /// Returns whether a principal has an identity that is neither revoked nor expired.
    pub fn is_known(&self, principal: &Principal) -> bool {
        let store = &self.vault.store;
        principal
            .identity(&store.read_unverified(), store.now())
            .is_ok()
    }
}
