//! The parts that the CAs work with.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use picnic_store::Ledger;

use super::ledger::CertificateLedger;
use super::state::Ca;
use crate::access::AccessControl;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::observer::CoreObserver;
use crate::signing::Signer;
use crate::tasks::ComputePool;
use crate::vault::Vault;

/// The operations on CAs that need more than the store. Clones share their parts.
#[derive(Clone)]
pub struct Cas {
    pub(super) ledger: CertificateLedger,
    pub(super) signer: Arc<Signer>,
    pub(super) compute: Arc<ComputePool>,
    pub(super) observer: Arc<dyn CoreObserver>,
    /// For the CRLs that the server signs and serves with no caller.
    pub(super) vault: Arc<Vault>,
    pub(super) access: Arc<AccessControl>,
    crl_locks: Arc<Mutex<HashMap<KeyName, Arc<tokio::sync::Mutex<()>>>>>,
}

impl Cas {
    /// Puts the parts together.
    pub fn new(
        vault: Arc<Vault>,
        access: Arc<AccessControl>,
        ledger: Arc<Ledger>,
        signer: Arc<Signer>,
        compute: Arc<ComputePool>,
        observer: Arc<dyn CoreObserver>,
    ) -> Self {
        ledger.report_rollbacks_to(vault.store.rollback_alarm());
        let ledger = CertificateLedger {
            table: ledger,
            compute: compute.clone(),
        };
        Self {
            ledger,
            signer,
            compute,
            observer,
            vault,
            access,
            crl_locks: Arc::default(),
        }
    }

    /// Returns the lock that is held while this CA signs a CRL. It fails for a pending CA. No
    /// other is ever deleted, which bounds the number of locks.
    pub(super) fn crl_lock(&self, ca: &Ca) -> Result<Arc<tokio::sync::Mutex<()>>, ApiError> {
        ca.certificate()?;
        let mut locks = self
            .crl_locks
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        Ok(locks.entry(ca.name.clone()).or_default().clone())
    }
}
