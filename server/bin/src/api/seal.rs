//! The calls of `AdminService` that work while the server is sealed.

use picnic_audit::AuditKey;
use picnic_proto::v1::{
    ErrorReason, GetStatusRequest, GetStatusResponse, SealRequest, SealResponse, SealState,
    UnsealRequest, UnsealResponse,
};
use picnic_store::seal::shares::ShareSet;
use zeroize::Zeroizing;

use crate::call::Call;
use crate::error::ApiError;
use crate::service::{Service, detached, off_thread};

/// A slot has no more.
const MAX_SHARES: usize = 255;

pub async fn status(call: Call, _: GetStatusRequest) -> Result<GetStatusResponse, ApiError> {
    let service = &call.service;
    let seal = state(service, &*service.shares.lock().await);
    let audit_key = service.vault.store.read().ok().map(|records| AuditKey::public_pem(&records));
    Ok(GetStatusResponse {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        seal,
        identity: call.peer.actor.identity.to_string(),
        audit_writable: service.vault.audit.is_writable(),
        audit_public_key_pem: audit_key.transpose()?.unwrap_or_default(),
        memory_locked: service.is_memory_locked,
    })
}

pub async fn seal(call: Call, _: SealRequest) -> Result<SealResponse, ApiError> {
    detached(async move {
        let service = &call.service;
        let mut shares = service.shares.lock().await;
        *shares = ShareSet::default();
        // Sealing is the safe way out of any trouble, so a broken log does not stop it.
        drop(call.record(call.event()).await);
        drop(service.vault.checkpoint().await);
        service.vault.store.seal().await;
        service.report_health().await;
        tracing::warn!(by = &*call.peer.actor.identity, "sealed");
        Ok(SealResponse { seal: state(service, &shares) })
    })
    .await
}

pub async fn unseal(call: Call, request: UnsealRequest) -> Result<UnsealResponse, ApiError> {
    let given = Zeroizing::new(request.shares);
    if given.len() > MAX_SHARES {
        return Err(ApiError::invalid(format!(
            "a slot has at most {MAX_SHARES} shares; send no more"
        )));
    }
    detached(async move {
        let (service, store) = (&call.service, &call.service.vault.store);
        let mut shares = service.shares.lock().await;
        if !store.is_sealed() {
            return Ok(UnsealResponse { seal: state(service, &shares) });
        }
        let failed = |cause: &dyn std::fmt::Display| {
            tracing::error!(%cause, "cannot unseal");
            ApiError::new(ErrorReason::UnsealFailed, format!("cannot unseal: {cause}"))
        };
        store.refresh().await.map_err(|error| failed(&error))?;
        let slots = call.records()?.slots()?;
        let mut share_set = shares.clone();
        let secret = if given.is_empty() {
            let host = service.host_seal.clone();
            let secret = off_thread(move || host.secret(&slots)).await?.map_err(|error| failed(&format!("{error:#}")))?;
            Some(secret.ok_or_else(|| failed(&"the server has no key file or token; send shares, with `picnic unseal --shares FILE`"))?)
        } else {
            share_set.add(&slots, &given).map_err(|error| ApiError::new(ErrorReason::InvalidShare, error))?;
            share_set.take_secret()
        };
        call.record(call.event().with("shares", given.len()).with("complete", secret.is_some())).await?;
        *shares = share_set;
        if let Some(secret) = secret {
            *shares = ShareSet::default();
            store.unseal(secret).await.map_err(|error| failed(&error))?;
            service.report_health().await;
            tracing::info!(by = &*call.peer.actor.identity, "unsealed");
        }
        Ok(UnsealResponse { seal: state(service, &shares) })
    })
    .await
}

fn state(service: &Service, shares: &ShareSet) -> Option<SealState> {
    let (given, needed) = shares.progress();
    Some(SealState {
        sealed: service.vault.store.is_sealed(),
        shares_given: given as u32,
        shares_needed: needed.into(),
    })
}
