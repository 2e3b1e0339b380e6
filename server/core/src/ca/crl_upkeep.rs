//! Signing CRLs when they are due.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::cas::Cas;
use super::crl::{LatestCrl, RENEWAL_SHARE};
use super::records::Settings;
use super::state::{Ca, CaState};
use crate::error::ApiError;
use crate::names::KeyName;

/// While nobody asks for a CRL, the revocations of this long share one.
const REVOCATION_BATCH_DELAY: SignedDuration = SignedDuration::from_secs(5);
/// A CRL that cannot be renewed is overdue once it has had this share of its life.
const OVERDUE_SHARE: f64 = 0.75;
/// Enough that a few large CRLs hold up no other, and few enough to leave the queue to callers.
const MAX_RENEWALS_AT_ONCE: usize = 8;

/// The background renewal of CRLs. Each runs in a task of its own.
pub struct CrlUpkeep {
    cas: Cas,
    permits: Arc<Semaphore>,
    running: HashMap<KeyName, JoinHandle<Result<(), ApiError>>>,
    /// Why each CA's last renewal failed.
    failures: HashMap<KeyName, ApiError>,
}

/// The state of the CAs that are in use.
#[derive(Default)]
pub struct CrlReport {
    /// The CAs whose CRL is near its end or lacks a revocation, each with why it cannot be renewed.
    pub overdue: Vec<(KeyName, ApiError)>,
    /// When the first of them all expires.
    pub first_expiry: Option<Timestamp>,
}

impl CrlUpkeep {
    /// Returns an upkeep that has started nothing yet.
    pub fn new(cas: Cas) -> Self {
        Self {
            cas,
            permits: Arc::new(Semaphore::new(MAX_RENEWALS_AT_ONCE)),
            running: HashMap::new(),
            failures: HashMap::new(),
        }
    }

    /// Starts the renewals that are due, without waiting for them, and reports on the CAs.
    ///
    /// # Errors
    /// Fails if a CA's records are malformed.
    pub async fn tick(&mut self) -> Result<CrlReport, ApiError> {
        self.collect_finished().await;
        let vault = self.cas.vault.clone();
        let now = vault.store.now();
        let names: Vec<_> = vault
            .store
            .read_unverified()
            .names::<Settings>("", "")
            .flat_map(KeyName::new)
            .collect();
        let mut report = CrlReport::default();
        for name in names {
            let records = vault.store.read_unverified();
            let ca = Ca::load(&records, &name, now)?;
            match ca.state {
                CaState::Active | CaState::Offline | CaState::PublishOnly => (),
                CaState::Pending | CaState::Expired | CaState::Revoked | CaState::Retired => {
                    continue;
                }
            }
            let (_, expiry) = ca.issuer().validity();
            report.first_expiry = Some(report.first_expiry.unwrap_or(expiry).min(expiry));
            let latest = LatestCrl::load(&records, &name)?;
            if !is_due(&latest, now) {
                self.failures.remove(&name);
                continue;
            }
            let failure = if ca.state == CaState::Active {
                self.start_renewal(&name);
                self.failures.get(&name).cloned()
            } else {
                Some(ca.unusable("has its key offline; sign a new CRL with it"))
            };
            if let Some(error) = failure
                && latest.younger_than(OVERDUE_SHARE, now).is_none()
            {
                report.overdue.push((name, error));
            }
        }
        Ok(report)
    }

    /// Waits for the renewals that have begun, and drops those that have not.
    pub async fn finish(&mut self) {
        self.permits.close();
        for (_, task) in self.running.drain() {
            drop(task.await);
        }
    }

    fn start_renewal(&mut self, name: &KeyName) {
        self.running.entry(name.clone()).or_insert_with_key(|name| {
            let cas = self.cas.clone();
            let permits = self.permits.clone();
            let name = name.clone();
            tokio::spawn(async move {
                let Ok(_permit) = permits.acquire().await else {
                    return Ok(());
                };
                cas.sign_crl_if_due(&name).await.map(drop)
            })
        });
    }

    async fn collect_finished(&mut self) {
        let finished: Vec<_> = self
            .running
            .extract_if(|_, task| task.is_finished())
            .collect();
        for (name, task) in finished {
            match task.await.map_err(ApiError::internal).flatten() {
                Ok(()) => self.failures.remove(&name),
                Err(error) => self.failures.insert(name, error),
            };
        }
    }
}

fn is_due(latest: &LatestCrl, now: Timestamp) -> bool {
    if latest.is_complete || latest.is_misdated(now) {
        return latest.younger_than(RENEWAL_SHARE, now).is_none();
    }
    latest
        .crl
        .as_ref()
        .is_none_or(|crl| crl.this_update + REVOCATION_BATCH_DELAY <= now)
}
