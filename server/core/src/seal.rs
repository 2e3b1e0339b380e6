//! Sealing and unsealing a running server, and its status.

use std::fmt::Display;
use std::sync::Arc;

use picnic_audit::{AuditKey, Event};
use picnic_store::SelfSeal;
use picnic_store::seal::HostSeal;
use picnic_store::seal::shares::ShareSet;
use tokio::sync::Mutex;
use zeroize::Zeroizing;

use crate::access::Authorized;
use crate::actions::{ReadStatus, SealOrUnseal};
use crate::error::ApiError;
use crate::reason::ErrorReason;
use crate::tasks::{detached, off_thread};
use crate::vault::Vault;

/// A slot has no more.
const MAX_SHARES: usize = 255;

/// Whether the server is sealed, and how far unsealing has come.
pub struct SealStatus {
    /// Whether it is sealed.
    pub is_sealed: bool,
    /// How many different shares have been given.
    pub shares_given: usize,
    /// How many are needed in all. It is zero before the first.
    pub shares_needed: u8,
}

/// What any caller may know of the server.
pub struct ServerStatus {
    /// The seal.
    pub seal: SealStatus,
    /// The caller's own name.
    pub identity: Arc<str>,
    /// Whether the audit log can be written.
    pub is_audit_writable: bool,
    /// The key that verifies audit checkpoints, in PEM. It is `None` while nothing vouches for it.
    pub audit_public_key: Option<String>,
}

/// The seal of a running server. Clones share it.
#[derive(Clone)]
pub struct Seal {
    vault: Arc<Vault>,
    host: HostSeal,
    /// Held while the server is being sealed or unsealed.
    shares: Arc<Mutex<ShareSet>>,
}

impl Seal {
    /// `host` is what unseals the store without shares.
    pub fn new(vault: Arc<Vault>, host: HostSeal) -> Self {
        Self {
            vault,
            host,
            shares: Arc::default(),
        }
    }

    /// Describes the server.
    ///
    /// # Errors
    /// Fails if the audit key's record is malformed.
    pub async fn status(&self, proof: &Authorized<ReadStatus>) -> Result<ServerStatus, ApiError> {
        let seal = self.describe(&*self.shares.lock().await);
        let audit_key = self
            .vault
            .store
            .read()
            .ok()
            .map(|records| AuditKey::public_pem(&records));
        Ok(ServerStatus {
            seal,
            identity: proof.call().caller().clone(),
            is_audit_writable: self.vault.audit.is_writable(),
            audit_public_key: audit_key.transpose()?,
        })
    }

    /// Makes the server forget its master key, and any shares that it has been given.
    ///
    /// # Errors
    /// Does not fail when the log or the database does, since sealing is the safe way out of any
    /// trouble.
    pub async fn seal(&self, proof: &Authorized<SealOrUnseal>) -> Result<SealStatus, ApiError> {
        let seal = self.clone();
        let proof = proof.clone();
        detached(async move {
            let mut shares = seal.shares.lock().await;
            *shares = ShareSet::default();
            drop(proof.record(proof.event()).await);
            drop(seal.vault.checkpoint().await);
            seal.vault.store.seal().await;
            tracing::warn!(by = &**proof.call().caller(), "sealed");
            Ok(seal.describe(&shares))
        })
        .await
    }

    /// Adds shares, and unseals the server once there are enough. With none, it tries the host's
    /// key file or token.
    ///
    /// # Errors
    /// Fails if a share is damaged or of another set, the host has nothing that opens the store, or
    /// the store is damaged.
    pub async fn unseal(
        &self,
        proof: &Authorized<SealOrUnseal>,
        given: Zeroizing<Vec<String>>,
    ) -> Result<SealStatus, ApiError> {
        if given.len() > MAX_SHARES {
            return Err(ApiError::invalid(format!(
                "a slot has at most {MAX_SHARES} shares; send no more"
            )));
        }
        let seal = self.clone();
        let proof = proof.clone();
        detached(async move {
            let mut shares = seal.shares.lock().await;
            if seal.vault.store.is_sealed() {
                seal.try_unseal(&proof, &mut shares, &given).await?;
            }
            Ok(seal.describe(&shares))
        })
        .await
    }

    /// Reads the changes of other replicas and of commands on the host. If they have removed the
    /// slot that unsealed this server, it tries the host's key file or token again.
    ///
    /// # Errors
    /// Fails, with a line for the log, if the store cannot be read or has sealed itself.
    pub async fn follow_store(&self) -> Result<(), String> {
        let Vault { store, audit, .. } = &*self.vault;
        let refreshed = store.refresh().await;
        let Some(SelfSeal {
            cause,
            is_slot_removed,
        }) = store.take_self_seal()
        else {
            return refreshed.map_err(|error| error.to_string());
        };
        drop(audit.record(Event::own("Seal").with("cause", &cause)).await);
        if is_slot_removed {
            let _unsealing = self.shares.lock().await;
            drop(store.refresh().await);
            let host = self.host.clone();
            let slots = store.read_unverified().slots();
            if let Ok(Ok(Some(secret))) = off_thread(move || host.secret(&slots?)).await
                && audit.record(Event::own("Unseal")).await.is_ok()
                && store.unseal(secret).await.is_ok()
            {
                return Ok(());
            }
        }
        Err(format!("the server has sealed itself: {cause}"))
    }

    async fn try_unseal(
        &self,
        proof: &Authorized<SealOrUnseal>,
        shares: &mut ShareSet,
        given: &[String],
    ) -> Result<(), ApiError> {
        let store = &self.vault.store;
        store.refresh().await.map_err(unseal_failed)?;
        let slots = proof.records()?.slots()?;
        // The shares count only once the log has them.
        let mut with_given = shares.clone();
        let secret = if given.is_empty() {
            let host = self.host.clone();
            let secret = off_thread(move || host.secret(&slots))
                .await?
                .map_err(unseal_failed)?;
            let advice = "the server has no key file or token; send shares, with `picnic unseal \
                          --shares FILE`";
            Some(secret.ok_or_else(|| unseal_failed(advice))?)
        } else {
            with_given
                .add(&slots, given)
                .map_err(|error| ApiError::new(ErrorReason::InvalidShare, error))?;
            with_given.take_secret()
        };
        proof
            .record(
                proof
                    .event()
                    .with("shares", given.len())
                    .with("complete", secret.is_some()),
            )
            .await?;
        *shares = with_given;
        if let Some(secret) = secret {
            *shares = ShareSet::default();
            store.unseal(secret).await.map_err(unseal_failed)?;
            tracing::info!(by = &**proof.call().caller(), "unsealed");
        }
        Ok(())
    }

    fn describe(&self, shares: &ShareSet) -> SealStatus {
        let (shares_given, shares_needed) = shares.progress();
        SealStatus {
            is_sealed: self.vault.store.is_sealed(),
            shares_given,
            shares_needed,
        }
    }
}

fn unseal_failed(cause: impl Display) -> ApiError {
    let cause = format!("{cause:#}");
    tracing::error!(%cause, "cannot unseal");
    ApiError::new(ErrorReason::UnsealFailed, format!("cannot unseal: {cause}"))
}
