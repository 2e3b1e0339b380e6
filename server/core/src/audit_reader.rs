//! Reading the audit log, and having it signed, for a caller.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use picnic_audit::{AuditKey, Checkpoint, Filter, Head, Log, Search, SearchPiece, table, witness};
use picnic_store::StoreError;
use tokio::sync::Semaphore;

use crate::access::Authorized;
use crate::actions::ReadAudit;
use crate::error::ApiError;
use crate::reason::ErrorReason;
use crate::tasks::{detached, off_thread};
use crate::vault::Vault;

const MAX_FILTER_BYTES: usize = 128;
const MAX_ALTERNATIVES: usize = 8;
/// Each search holds a page of the log in memory.
const MAX_SEARCHES: usize = 16;

/// Callers' access to the audit log.
pub struct AuditReader {
    vault: Arc<Vault>,
    searches: Arc<Semaphore>,
}

struct SignedLog {
    checkpoint: Checkpoint,
    /// The lines that vouch for the other replicas' chains.
    witness: Vec<u8>,
    /// The last record of each chain that these vouch for.
    ends: BTreeMap<String, Head>,
}

impl AuditReader {
    /// Reads the log of this vault.
    pub fn new(vault: Arc<Vault>) -> Self {
        Self {
            vault,
            searches: Arc::new(Semaphore::new(MAX_SEARCHES)),
        }
    }

    /// Signs the log as far as it goes, and returns the lines for the caller to keep elsewhere.
    ///
    /// # Errors
    /// Fails if the log cannot be read.
    pub async fn checkpoint(&self, _proof: &Authorized<ReadAudit>) -> Result<String, ApiError> {
        let SignedLog {
            checkpoint,
            witness,
            ..
        } = self.sign_log().await?;
        Ok(checkpoint.line + &String::from_utf8_lossy(&witness))
    }

    /// Returns the lines that match `filter`, in pieces. With an empty filter, they can be
    /// verified. Empty pieces keep a caller from timing out while nothing matches.
    ///
    /// # Errors
    /// Fails if the filter is malformed, the log has too many readers, or it cannot be read.
    pub async fn read(
        &self,
        proof: &Authorized<ReadAudit>,
        filter: Filter,
    ) -> Result<BoxStream<'static, Result<SearchPiece, ApiError>>, ApiError> {
        let filter = checked(filter)?;
        let permit = self.searches.clone().try_acquire_owned().map_err(|_| {
            let message = format!("the log has {MAX_SEARCHES} readers already; retry");
            ApiError::new(ErrorReason::ServerBusy, message).retry_after(Duration::from_secs(1))
        })?;
        proof.record(proof.event().with("filter", &filter)).await?;
        let SignedLog { ends, witness, .. } = self.sign_log().await?;
        let witness =
            (filter == Filter::default() && !witness.is_empty()).then_some(Ok(SearchPiece {
                lines: witness,
                records_searched: 0,
            }));
        let log = self.vault.audit.log.clone();
        let search = off_thread(move || Search::new(&log, filter, ends))
            .await?
            .map_err(unreadable)?;
        let chunks = stream::try_unfold(
            (search, proof.clone(), permit),
            async |(mut search, proof, permit)| {
                proof.check()?;
                let step = off_thread(move || (search.step(), search));
                let (chunk, search) = proof.call().before_deadline(step).await??;
                Ok(chunk
                    .map_err(unreadable)?
                    .map(|chunk| (chunk, (search, proof, permit))))
            },
        );
        Ok(stream::iter(witness).chain(chunks).boxed())
    }

    async fn sign_log(&self) -> Result<SignedLog, ApiError> {
        let vault = self.vault.clone();
        detached(async move {
            vault.audit.summarise_failures().await?;
            let checkpoint = vault.checkpoint().await?;
            let own = (vault.audit.chain.clone(), checkpoint.head);
            let Log::Table(database) = vault.audit.log.clone() else {
                return Ok(SignedLog {
                    checkpoint,
                    witness: Vec::new(),
                    ends: [own].into(),
                });
            };
            off_thread(move || {
                let mut ends = table::heads(&database).map_err(unreadable)?;
                ends.extend([own]);
                let key = AuditKey::load(&*vault.store.read()?)?;
                let witness =
                    witness::lines(&ends, &key, vault.store.now()).map_err(ApiError::internal)?;
                Ok(SignedLog {
                    checkpoint,
                    witness,
                    ends,
                })
            })
            .await?
        })
        .await
    }
}

/// Bounds the filter, which goes into the log, and spells its digests as records do.
fn checked(filter: Filter) -> Result<Filter, ApiError> {
    let texts = [
        &filter.signature_sha256,
        &filter.message_sha256,
        &filter.key,
        &filter.identity,
    ];
    if texts
        .into_iter()
        .flatten()
        .any(|text| text.len() > MAX_FILTER_BYTES)
    {
        return Err(ApiError::invalid(format!(
            "no name or digest has over {MAX_FILTER_BYTES} bytes; check the filter"
        )));
    }
    let has_digest = filter.signature_sha256.is_some() || filter.message_sha256.is_some();
    if filter.alternative_sha256.len() > if has_digest { MAX_ALTERNATIVES } else { 0 } {
        return Err(ApiError::invalid(format!(
            "give at most {MAX_ALTERNATIVES} alternative digests, and only with the digest of a \
             signature or a message"
        )));
    }
    let digest = |digits: String| {
        let bytes = <[u8; 32] as hex::FromHex>::from_hex(digits.trim());
        bytes
            .map(hex::encode)
            .map_err(|_| ApiError::invalid("a SHA-256 digest is 64 hex digits"))
    };
    Ok(Filter {
        signature_sha256: filter.signature_sha256.map(digest).transpose()?,
        message_sha256: filter.message_sha256.map(digest).transpose()?,
        alternative_sha256: filter
            .alternative_sha256
            .into_iter()
            .map(digest)
            .collect::<Result<_, _>>()?,
        ..filter
    })
}

fn unreadable(error: io::Error) -> ApiError {
    StoreError::Unavailable(error.to_string()).into()
}
