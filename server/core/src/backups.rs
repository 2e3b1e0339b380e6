//! Making backups.

use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use jiff::Timestamp;
use picnic_store::backup::Backup;
use picnic_store::{Ledger, Records, StoreError};

use crate::access::Authorized;
use crate::actions::Operate;
use crate::ca::records::Settings;
use crate::error::ApiError;
use crate::tasks::{detached, off_thread};

/// Makes backups for callers.
pub struct Backups {
    ledger: Arc<Ledger>,
}

impl Backups {
    /// Each backup has the certificates of this ledger.
    pub fn new(ledger: Arc<Ledger>) -> Self {
        Self { ledger }
    }

    /// Returns the pieces of a backup file, which the store's current slots open.
    ///
    /// # Errors
    /// Fails, at once or in the stream, if the ledger cannot be read.
    pub async fn create(
        &self,
        proof: &Authorized<Operate>,
    ) -> Result<BoxStream<'static, Result<Vec<u8>, ApiError>>, ApiError> {
        let reader = proof.clone();
        let start = move || Ok::<_, ApiError>(start_backup(&*reader.records()?, reader.now())?);
        let backup = off_thread(start).await??;
        proof.record(proof.event()).await?;
        let state = (backup, proof.clone(), self.ledger.clone());
        let pieces = stream::try_unfold(state, async |(mut backup, proof, ledger)| {
            proof.check()?;
            detached(async move {
                let piece = backup.next(&ledger).await?;
                Ok(piece.map(|piece| (piece, (backup, proof, ledger))))
            })
            .await
        });
        Ok(pieces.boxed())
    }
}

/// Starts a backup of the records, and of the certificates of every CA among them.
///
/// # Errors
/// Fails if the store is sealed.
pub fn start_backup(records: &Records, now: Timestamp) -> Result<Backup, StoreError> {
    let ca_id = |name| Ok(records.require::<Settings>(name)?.id);
    let ca_ids = records.names::<Settings>("", "").map(ca_id);
    Backup::new(records, ca_ids.collect::<Result<_, StoreError>>()?, now)
}
