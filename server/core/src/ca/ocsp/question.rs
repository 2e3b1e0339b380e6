//! What the records in memory say about the certificate that a request names.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::{SignedDuration, Timestamp};
use picnic_store::Records;
use picnic_x509::ocsp::{CertId, IdHash, IssuerId, Refusal, Status};

use crate::ca::records::{Revocation, scoped};
use crate::ca::state::{Ca, CaState};
use crate::error::ApiError;
use crate::names::KeyName;
use crate::reason::ErrorReason;
use crate::vault::Vault;

/// Whoever holds a `good` answer can show it for this long after a revocation.
const MAX_LIFE: SignedDuration = SignedDuration::from_hours(8);

/// What an answer is about. All requests with one subject share one answer.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Subject {
    /// The CA's ID, which a later CA of the same name does not share.
    pub ca: String,
    pub certificate: CertId,
}

/// A request that the CA may have an answer to.
#[derive(Clone)]
pub(super) struct Question {
    pub ca: Arc<Ca>,
    pub subject: Subject,
    /// In hex.
    pub serial: String,
    /// `Good` only means that there is no revocation. The ledger must have the certificate too.
    pub status: Status,
    /// How long an answer lasts.
    pub life: SignedDuration,
    pub now: Timestamp,
}

impl Question {
    pub fn read(vault: &Vault, name: &KeyName, id: &CertId) -> Result<Self, Refusal> {
        // A `good` that was dated by a clock which had jumped ahead would be valid on that day,
        // whatever was revoked before it.
        let now = vault.clock.read().earliest();
        vault.store.check_lease().map_err(refusal)?;
        let records = vault.store.read().map_err(refusal)?;
        let issuer = Issuer::find(&records, name).map_err(refusal)?;
        let issuer = issuer
            .filter(|issuer| issuer.ids.contains(&id.issuer))
            .ok_or(Refusal::Unauthorized)?;
        let ca = issuer.ca.clone();
        let serial = id.serial().map_err(|_| Refusal::Unauthorized)?.to_string();
        let status = match records.get(&scoped(name, &serial)).map_err(refusal)? {
            Some(Revocation { time, reason, .. }) => Status::Revoked { time, reason },
            None if ca.state == CaState::Revoked || issuer.not_after < now => {
                return Err(Refusal::Unauthorized);
            }
            None => Status::Good,
        };
        Ok(Self {
            subject: Subject {
                ca: ca.settings.id.clone(),
                certificate: id.clone(),
            },
            life: MAX_LIFE.min(SignedDuration::from_secs(
                ca.settings.crl_life_seconds.into(),
            )),
            ca,
            serial,
            status,
            now,
        })
    }
}

/// Returns what a stranger is told of a failure.
pub(super) fn refusal(error: impl Into<ApiError>) -> Refusal {
    match error.into().reason {
        ErrorReason::CaNotFound => Refusal::Unauthorized,
        ErrorReason::Internal => Refusal::InternalError,
        _ => Refusal::TryLater,
    }
}

/// A CA that answers OCSP.
struct Issuer {
    /// Its state is never `Expired`, since this is kept while time passes.
    ca: Arc<Ca>,
    not_after: Timestamp,
    ids: [IssuerId; 2],
}

/// The issuers that were asked about since any record changed. Loading one takes longer than all
/// the rest of a cached answer.
#[derive(Default)]
struct KnownIssuers(Mutex<HashMap<KeyName, Arc<Issuer>>>);

impl Issuer {
    fn find(records: &Records, name: &KeyName) -> Result<Option<Arc<Self>>, ApiError> {
        let known = records.derived(|| Ok(KnownIssuers::default()))?;
        let known = || known.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(issuer) = known().get(name) {
            return Ok(Some(issuer.clone()));
        }
        let issuer = Self::load(records, name)?.map(Arc::new);
        known().extend(issuer.clone().map(|issuer| (name.clone(), issuer)));
        Ok(issuer)
    }

    fn load(records: &Records, name: &KeyName) -> Result<Option<Self>, ApiError> {
        let ca = Ca::load(records, name, Timestamp::MIN)?;
        let has_key = match ca.state {
            CaState::Active | CaState::Offline | CaState::Expired | CaState::Revoked => true,
            CaState::Pending | CaState::PublishOnly | CaState::Retired => false,
        };
        if !(ca.settings.ocsp && has_key) {
            return Ok(None);
        }
        let own = ca.certificate()?;
        Ok(Some(Self {
            ids: [
                IssuerId::of(own, IdHash::Sha1)?,
                IssuerId::of(own, IdHash::Sha256)?,
            ],
            not_after: ca.issuer().validity().1,
            ca: Arc::new(ca),
        }))
    }
}
