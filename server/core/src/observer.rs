//! What the core reports about its work.

use picnic_algorithms::Algorithm;
use strum::{IntoStaticStr, VariantArray};

use crate::reason::ErrorReason;

/// Hears of finished work, for metrics. Each method does nothing by default.
pub trait CoreObserver: Send + Sync {
    /// A signature was released.
    fn signed(&self, _algorithm: Algorithm, _backend: &'static str) {}

    /// A signature was checked.
    fn verified(&self, _algorithm: Algorithm, _is_valid: bool) {}

    /// A call or a batch item was answered with an error.
    fn refused(&self, _reason: ErrorReason) {}

    /// A certificate was added to the ledger.
    fn issued(&self) {}

    /// A revocation was acknowledged.
    fn revoked(&self) {}

    /// A CRL is being replaced because it is dated in the future.
    fn found_misdated_crl(&self) {}

    /// An ACME challenge of this type was tried.
    fn validated(&self, _challenge: &'static str, _is_passed: bool) {}

    /// An OCSP request was answered or refused.
    fn answered_ocsp(&self, _result: OcspResult) {}
}

impl CoreObserver for () {}

/// What an OCSP request got.
#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum OcspResult {
    /// A signed `good`.
    Good,
    /// A signed `revoked`.
    Revoked,
    /// The refusal `unauthorized`.
    Unauthorized,
    /// The refusal `malformedRequest`.
    Malformed,
    /// The refusal `tryLater`.
    TryLater,
    /// The refusal `internalError`.
    InternalError,
}

impl OcspResult {
    /// Every result.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Returns its name, such as `try-later`.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
