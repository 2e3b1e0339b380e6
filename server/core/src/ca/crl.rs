//! A CA's latest CRL, and whether it will still do.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use picnic_store::{Records, StoreError};
use picnic_x509::Crl;

use super::records::{CrlState, Published};
use crate::error::ApiError;
use crate::names::KeyName;
use crate::reason::ErrorReason;

pub(super) struct LatestCrl {
    pub crl: Option<Arc<Published>>,
    /// Whether it has every revocation.
    pub is_complete: bool,
}

impl LatestCrl {
    pub fn load(records: &Records, name: &KeyName) -> Result<Self, StoreError> {
        let name = name.as_str();
        let state: CrlState = records.require(name)?;
        let crl = records.cached::<Published, _>(name, || records.require::<Published>(name))?;
        Ok(Self {
            is_complete: crl.as_ref().is_some_and(|crl| crl.changes >= state.changes),
            crl,
        })
    }

    /// Returns the CRL if it is complete, is not misdated, and has had less than this share of its
    /// life.
    pub fn younger_than(&self, share: f64, now: Timestamp) -> Option<Arc<Published>> {
        let crl = self.crl.clone().filter(|_| self.is_complete)?;
        let is_young = now < crl.this_update + crl.life().mul_f64(share);
        (is_young && !self.is_misdated(now)).then_some(crl)
    }

    /// Returns whether it was signed here, by a clock that was ahead. Clients reject such a CRL.
    pub fn is_misdated(&self, now: Timestamp) -> bool {
        let signed_here = self
            .crl
            .as_ref()
            .filter(|crl| crl.changes != NEVER_OUTDATED);
        signed_here.is_some_and(|crl| crl.this_update > now + allowed_skew(crl.life()))
    }
}

impl Published {
    fn life(&self) -> SignedDuration {
        self.next_update.duration_since(self.this_update)
    }
}

/// How far the clocks of clients and of other replicas may be from this one, for a CRL of this life.
pub(super) fn allowed_skew(life: SignedDuration) -> SignedDuration {
    SignedDuration::from_mins(5).min(life / 10)
}

/// The `changes` of a CRL that was signed elsewhere, since nothing that happens here outdates it.
const NEVER_OUTDATED: u64 = u64::MAX;

/// A CRL is renewed when it has had this share of its life.
pub(super) const RENEWAL_SHARE: f64 = 0.5;

/// Checks a CRL that was signed elsewhere, for publishing here.
pub(super) fn external_crl(crl: &Crl, now: Timestamp) -> Result<Published, ApiError> {
    let next_update = crl
        .next_update
        .filter(|&next| next > now.max(crl.this_update));
    let next_update = next_update.ok_or_else(|| {
        ApiError::new(
            ErrorReason::NotAllowed,
            "the CRL has expired, or has no end; sign a new one",
        )
    })?;
    if crl.is_partial() {
        return Err(ApiError::new(
            ErrorReason::NotAllowed,
            "the CRL covers only some certificates; send a full one",
        ));
    }
    let number = crl.number.unwrap_or(0);
    Ok(Published {
        number,
        this_update: crl.this_update,
        next_update,
        changes: NEVER_OUTDATED,
        der: crl.der().to_vec().into(),
    })
}
