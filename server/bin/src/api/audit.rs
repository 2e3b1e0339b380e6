//! The calls of `AdminService` that read the audit log.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use picnic_audit::{AuditKey, Checkpoint, Filter, Head, Log, Search, table, witness};
use picnic_proto::v1::{
    CreateAuditCheckpointRequest, CreateAuditCheckpointResponse, ErrorReason, ReadAuditLogRequest,
    ReadAuditLogResponse,
};
use picnic_store::StoreError;
use tokio::sync::Semaphore;

use crate::call::Call;
use crate::error::ApiError;
use crate::service::{detached, off_thread};

const MAX_FILTER_BYTES: usize = 128;
/// Each holds a page of the log in memory.
static SEARCHES: Semaphore = Semaphore::const_new(16);

pub async fn checkpoint(
    call: Call,
    _: CreateAuditCheckpointRequest,
) -> Result<CreateAuditCheckpointResponse, ApiError> {
    let Signed { checkpoint, witness, .. } = sign_log(&call).await?;
    Ok(CreateAuditCheckpointResponse {
        record: checkpoint.line + &String::from_utf8_lossy(&witness),
    })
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
    let busy = || {
        ApiError::new(ErrorReason::ServerBusy, "the log has 16 readers already; retry")
            .retry_after(Duration::from_secs(1))
    };
    let place = SEARCHES.try_acquire().map_err(|_| busy())?;
    call.record(call.event().with("filter", &filter)).await?;
    let (log, Signed { ends, witness, .. }) =
        (call.service.vault.audit.log.clone(), sign_log(&call).await?);
    // Only a whole export can be verified.
    let witness = (filter == Filter::default()).then_some(Ok(witness));
    let search = off_thread(move || Search::new(&log, filter, ends)).await?.map_err(unreadable)?;
    let chunks =
        stream::try_unfold((search, call.clone(), place), async |(mut search, call, place)| {
            call.records().map(drop)?;
            let (chunk, search) =
                call.in_time(off_thread(move || (search.step(), search))).await??;
            Ok(chunk.map_err(unreadable)?.map(|chunk| (chunk, (search, call, place))))
        });
    let replies = stream::iter(witness)
        .chain(chunks)
        .try_filter(|chunk| std::future::ready(!chunk.is_empty()))
        .map_ok(|chunk| ReadAuditLogResponse { data: chunk.into() });
    Ok(replies.map_err(move |error: ApiError| call.refuse(error)).boxed())
}

struct Signed {
    checkpoint: Checkpoint,
    /// The lines that vouch for the other replicas' chains.
    witness: Vec<u8>,
    ends: BTreeMap<String, Head>,
}

async fn sign_log(call: &Call) -> Result<Signed, ApiError> {
    let vault = call.service.vault.clone();
    detached(async move {
        vault.audit.summarise_failures().await?;
        let checkpoint = vault.checkpoint().await?;
        let own = (vault.audit.chain.clone(), checkpoint.head);
        let Log::Table(database) = vault.audit.log.clone() else {
            return Ok(Signed { checkpoint, witness: Vec::new(), ends: [own].into() });
        };
        off_thread(move || {
            let mut ends = table::heads(&database).map_err(unreadable)?;
            ends.extend([own]);
            let key = AuditKey::load(&*vault.store.read()?)?;
            Ok(Signed {
                checkpoint,
                witness: witness::lines(&ends, &key, vault.store.now())
                    .map_err(ApiError::internal)?,
                ends,
            })
        })
        .await?
    })
    .await
}

fn unreadable(error: std::io::Error) -> ApiError {
    StoreError::Unavailable(error.to_string()).into()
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
