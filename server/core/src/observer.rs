//! What the core reports about its work.

use picnic_algorithms::Algorithm;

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
}

impl CoreObserver for () {}
