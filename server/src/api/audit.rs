//! The calls of `AdminService` that read the audit log.

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use picnic_proto::v1::{
    CreateAuditCheckpointRequest, CreateAuditCheckpointResponse, ReadAuditLogRequest,
    ReadAuditLogResponse,
};

use crate::audit::Checkpoint;
use crate::audit::search::{Filter, Search};
use crate::call::Call;
use crate::error::ApiError;
use crate::service::{detached, off_thread};

const MAX_FILTER_BYTES: usize = 128;

pub async fn checkpoint(
    call: Call,
    _: CreateAuditCheckpointRequest,
) -> Result<CreateAuditCheckpointResponse, ApiError> {
    Ok(CreateAuditCheckpointResponse { record: sign_log(&call).await?.line })
}

pub async fn read(
    call: Call,
    request: ReadAuditLogRequest,
) -> Result<BoxStream<'static, tonic::Result<ReadAuditLogResponse>>, ApiError> {
    let filter = Filter {
        signature_sha256: digest(request.signature_sha256)?,
        message_sha256: digest(request.message_sha256)?,
        key: text(request.key)?,
        identity: text(request.identity)?,
        start_time: request.start_time.map(super::read_time).transpose()?,
        end_time: request.end_time.map(super::read_time).transpose()?,
    };
    let audit = &call.service.vault.audit;
    call.record(call.event().with("filter", &filter)).await?;
    let (folder, end) =
        (audit.folder.clone(), (audit.chain.clone(), sign_log(&call).await?.head.sequence));
    let search =
        off_thread(move || Search::new(&folder, filter, end)).await?.map_err(ApiError::internal)?;

    let chunks = stream::try_unfold((search, call.clone()), async |(mut search, call)| {
        call.records().map(drop)?;
        let (chunk, search) = call.in_time(off_thread(move || (search.step(), search))).await??;
        Ok(chunk.map_err(ApiError::internal)?.map(|chunk| (chunk, (search, call))))
    });
    let replies = chunks
        .try_filter(|chunk| std::future::ready(!chunk.is_empty()))
        .map_ok(|chunk| ReadAuditLogResponse { data: chunk.into() });
    Ok(replies.map_err(move |error: ApiError| call.refuse(error)).boxed())
}

async fn sign_log(call: &Call) -> Result<Checkpoint, ApiError> {
    let vault = call.service.vault.clone();
    detached(async move {
        vault.audit.summarise_failures().await?;
        vault.checkpoint().await
    })
    .await
}

fn text(text: String) -> Result<Option<String>, ApiError> {
    if text.len() > MAX_FILTER_BYTES {
        return Err(ApiError::invalid(format!(
            "no name or digest has over {MAX_FILTER_BYTES} bytes; check the filter"
        )));
    }
    Ok(Some(text).filter(|text| !text.is_empty()))
}

fn digest(digits: String) -> Result<Option<String>, ApiError> {
    let checked =
        |digits: String| <[u8; 32] as hex::FromHex>::from_hex(digits.trim()).map(hex::encode);
    text(digits)?
        .map(checked)
        .transpose()
        .map_err(|_| ApiError::invalid("a SHA-256 digest is 64 hex digits"))
}
