//! A bound on what failed calls can add to the log.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use serde_json::json;

use super::record::Event;

const BURST: NonZeroU32 = NonZeroU32::new(1000).unwrap();
const PER_MINUTE: NonZeroU32 = NonZeroU32::new(10).unwrap();
/// Pairs of an identity and an outcome that one summary tells apart.
const MAX_COUNTS: usize = 32;

pub struct Failures {
    limiter: DefaultDirectRateLimiter,
    counts: Mutex<BTreeMap<(Arc<str>, &'static str), u64>>,
}

impl Default for Failures {
    fn default() -> Self {
        Self {
            limiter: RateLimiter::direct(Quota::per_minute(PER_MINUTE).allow_burst(BURST)),
            counts: Mutex::default(),
        }
    }
}

impl Failures {
    /// Whether the next one may have a record of its own.
    pub fn allows_record(&self) -> bool {
        self.limiter.check().is_ok()
    }

    pub fn count(&self, event: &Event) {
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let mut pair = (event.actor.identity.clone(), event.outcome);
        if counts.len() >= MAX_COUNTS && !counts.contains_key(&pair) {
            pair = ("(others)".into(), "");
        }
        *counts.entry(pair).or_default() += 1;
    }

    pub fn take_summary(&self) -> Option<Event> {
        let counts =
            std::mem::take(&mut *self.counts.lock().unwrap_or_else(PoisonError::into_inner));
        let rows: Vec<_> = (counts.into_iter())
            .map(|((identity, outcome), calls)| json!({ "identity": identity, "outcome": outcome, "calls": calls }))
            .collect();
        (!rows.is_empty()).then(|| Event::own("FailuresCounted").with("counts", rows))
    }
}
