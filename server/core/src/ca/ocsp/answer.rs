//! A signed answer, and how long it will do.

use std::time::Duration;

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use picnic_x509::ocsp::Status;

use super::question::Question;

/// A signed OCSP response.
pub struct OcspAnswer {
    /// The response.
    pub der: Bytes,
    /// Its SHA-256, in hex.
    pub sha256: String,
    /// When it was signed.
    pub produced_at: Timestamp,
    /// When it expires.
    pub next_update: Timestamp,
    /// [`Question::status`] when it was signed.
    pub(super) status: Status,
    /// [`Question::life`] when it was signed.
    pub(super) life: SignedDuration,
    /// The last second of the certificate, if the answer is `good`.
    pub(super) good_until: Option<Timestamp>,
}

impl OcspAnswer {
    /// Returns how long others may keep it: a minute, as for a CRL, or less if its life is short.
    /// That ends before it expires, unless the CA has failed to renew it.
    pub fn max_age(&self) -> Duration {
        Duration::from_secs(60).min(self.life.unsigned_abs() / 4)
    }

    /// Returns whether it is true and current. One from before the clock was set back is not.
    pub(super) fn answers(&self, question: &Question) -> bool {
        self.status == question.status
            && self.life == question.life
            && (self.produced_at..self.next_update).contains(&question.now)
            && self.good_until.is_none_or(|end| question.now <= end)
    }

    /// Returns whether it answers the question, and has over half of its life left.
    pub(super) fn is_fresh_for(&self, question: &Question) -> bool {
        self.answers(question) && self.next_update.duration_since(question.now) > self.life / 2
    }
}
