//! A CA's latest CRL, and whether it will still do.

use std::sync::Arc;

use jiff::Timestamp;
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

    /// Returns the CRL if it is complete, and has had less than this share of its life.
    pub fn younger_than(&self, share: f64, now: Timestamp) -> Option<Arc<Published>> {
        let crl = self.crl.clone().filter(|_| self.is_complete)?;
        let life = crl.next_update.duration_since(crl.this_update);
        (now < crl.this_update + life.mul_f64(share)).then_some(crl)
    }
}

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
    // Nothing that happens here outdates it.
    let number = crl.number.unwrap_or(0);
    let changes = u64::MAX;
    Ok(Published {
        number,
        this_update: crl.this_update,
        next_update,
        changes,
        der: crl.der().to_vec().into(),
    })
}
