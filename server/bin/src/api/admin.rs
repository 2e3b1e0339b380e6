//! `picnic.v1.AdminService`

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use picnic_proto::v1::admin_service_server::AdminService;
use picnic_proto::v1::*;
use tonic::{Request, Response, Result};

use super::{audit, identities, reply, seal};
use crate::call::Call;
use crate::error::ApiError;
use crate::merge::start_backup;
use crate::service::{detached, off_thread};

pub struct AdminApi;

#[tonic::async_trait]
impl AdminService for AdminApi {
    type CreateBackupStream = BoxStream<'static, Result<CreateBackupResponse>>;
    type ReadAuditLogStream = BoxStream<'static, Result<ReadAuditLogResponse>>;

    async fn get_status(
        &self,
        request: Request<GetStatusRequest>,
    ) -> Result<Response<GetStatusResponse>> {
        reply(request, seal::status).await
    }

    async fn seal(&self, request: Request<SealRequest>) -> Result<Response<SealResponse>> {
        reply(request, seal::seal).await
    }

    async fn unseal(&self, request: Request<UnsealRequest>) -> Result<Response<UnsealResponse>> {
        reply(request, seal::unseal).await
    }

    async fn create_identity(
        &self,
        request: Request<CreateIdentityRequest>,
    ) -> Result<Response<CreateIdentityResponse>> {
        reply(request, identities::create).await
    }

    async fn get_identity(
        &self,
        request: Request<GetIdentityRequest>,
    ) -> Result<Response<GetIdentityResponse>> {
        reply(request, identities::get).await
    }

    async fn list_identities(
        &self,
        request: Request<ListIdentitiesRequest>,
    ) -> Result<Response<ListIdentitiesResponse>> {
        reply(request, identities::list).await
    }

    async fn renew_identity(
        &self,
        request: Request<RenewIdentityRequest>,
    ) -> Result<Response<RenewIdentityResponse>> {
        reply(request, identities::renew).await
    }

    async fn revoke_identity(
        &self,
        request: Request<RevokeIdentityRequest>,
    ) -> Result<Response<RevokeIdentityResponse>> {
        reply(request, identities::revoke).await
    }

    async fn add_grant(
        &self,
        request: Request<AddGrantRequest>,
    ) -> Result<Response<AddGrantResponse>> {
        reply(request, identities::add_grant).await
    }

    async fn remove_grant(
        &self,
        request: Request<RemoveGrantRequest>,
    ) -> Result<Response<RemoveGrantResponse>> {
        reply(request, identities::remove_grant).await
    }

    async fn set_rate_limit(
        &self,
        request: Request<SetRateLimitRequest>,
    ) -> Result<Response<SetRateLimitResponse>> {
        reply(request, identities::set_rate_limit).await
    }

    async fn list_devices(
        &self,
        request: Request<ListDevicesRequest>,
    ) -> Result<Response<ListDevicesResponse>> {
        reply(request, list_devices).await
    }

    async fn create_backup(
        &self,
        request: Request<CreateBackupRequest>,
    ) -> Result<Response<Self::CreateBackupStream>> {
        reply(request, create_backup).await
    }

    async fn create_audit_checkpoint(
        &self,
        request: Request<CreateAuditCheckpointRequest>,
    ) -> Result<Response<CreateAuditCheckpointResponse>> {
        reply(request, audit::checkpoint).await
    }

    async fn read_audit_log(
        &self,
        request: Request<ReadAuditLogRequest>,
    ) -> Result<Response<Self::ReadAuditLogStream>> {
        reply(request, audit::read).await
    }
}

async fn list_devices(call: Call, _: ListDevicesRequest) -> Result<ListDevicesResponse, ApiError> {
    let devices = call.service.cards.named().map(|(name, card)| {
        let report = card.report();
        let state =
            if report.quarantine.is_some() { DeviceState::Quarantined } else { DeviceState::Ready };
        Device {
            name,
            location: card.spec().to_string(),
            algorithm: card.spec().level.algorithm().to_string(),
            state: state.into(),
            quarantine_cause: report.quarantine.map(|fault| fault.to_string()).unwrap_or_default(),
            engines: report.engines,
            jobs: report.jobs,
            cycles: report.cycles,
            faults: report.faults.iter().sum(),
        }
    });
    Ok(ListDevicesResponse { devices: devices.collect() })
}

async fn create_backup(
    call: Call,
    _: CreateBackupRequest,
) -> Result<BoxStream<'static, Result<CreateBackupResponse>>, ApiError> {
    let reader = call.clone();
    let backup = off_thread(move || {
        Ok::<_, ApiError>(start_backup(&*reader.records()?, reader.service.vault.store.now())?)
    })
    .await??;
    call.record(call.event()).await?;
    let pieces = stream::try_unfold((backup, call.clone()), async |(mut backup, call)| {
        call.records().map(drop)?;
        let vault = call.service.vault.clone();
        let (piece, backup) =
            detached(async move { Ok((backup.next(&vault.ledger).await?, backup)) }).await?;
        Ok(piece.map(|data| (CreateBackupResponse { data: data.into() }, (backup, call))))
    });
    Ok(pieces.map_err(move |error: ApiError| call.refuse(error)).boxed())
}
