//! The store with its audit log. Nothing in the store changes without a record.

use std::sync::Arc;

use picnic_audit::{Anchor, Audit, AuditObserver, Checkpoint, Ended, Event, Log, Unwritable};
use picnic_store::{Draft, Ledger, Location, Record, RecordKind, Records, Store, StoreError};
use serde::{Deserialize, Serialize};

use crate::error::ApiError;

/// What never changes about a store.
#[derive(Clone, Serialize, Deserialize)]
pub struct Installation {
    /// The same in every backup and restore of it.
    #[serde(with = "hex")]
    pub store_id: [u8; 8],
    /// New with each restore on a clean host. It names the audit chains.
    #[serde(with = "hex")]
    pub id: [u8; 4],
    /// Made by `dev`, which lets anyone do anything.
    pub development: bool,
}

impl Record for Installation {
    const KIND: RecordKind = RecordKind::Installation;
}

impl Installation {
    pub const NAME: &str = "this";

    pub fn of(records: &Records) -> Result<Self, StoreError> {
        records.require(Self::NAME)
    }

    /// Replicas come and go, so each process has a chain of its own, named for when it started.
    fn chain(&self, writer: &str, is_replica: bool) -> Result<String, getrandom::Error> {
        let chain = format!("{writer}-{}", hex::encode(self.id));
        if !is_replica {
            return Ok(chain);
        }
        Ok(format!(
            "{chain}-{}-{:08x}",
            jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ"),
            getrandom::u32()?
        ))
    }

    pub fn owns_chain(&self, name: &str) -> bool {
        let mut words = name.split('-');
        matches!(words.next(), Some("server" | "host"))
            && words.next() == Some(&hex::encode(self.id))
    }
}

pub struct Vault {
    pub store: Arc<Store>,
    pub ledger: Ledger,
    pub audit: Audit,
}

impl Vault {
    /// `writer` says who writes: the server, or a command on its host. Each has a chain. Blocks.
    pub fn open(
        location: &Location,
        store: Store,
        writer: &str,
        segment_bytes: u64,
        observer: Arc<dyn AuditObserver>,
    ) -> anyhow::Result<Arc<Self>> {
        let store = Arc::new(store);
        let shared = location.shared.as_ref();
        let chain = Installation::of(&store.read_unverified())?.chain(writer, shared.is_some())?;
        let audit = Audit::open(
            location.directory.audit(),
            shared,
            chain,
            segment_bytes,
            store.clone(),
            observer,
        )?;
        Ok(Arc::new(Self { store, ledger: location.ledger()?, audit }))
    }

    /// Stores bookkeeping that follows from other records, and so needs none of its own.
    pub async fn keep<T>(
        &self,
        plan: impl FnOnce(&mut Draft) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let (transaction, planned) = self.store.begin(plan).await?;
        transaction.commit().await.map(|()| planned)
    }

    /// Runs `plan`, which fills in `event`. The record is durable first, and then the change.
    pub async fn change<T, E>(
        &self,
        mut event: Event,
        plan: impl FnOnce(&mut Draft, &mut Event) -> Result<T, E>,
    ) -> Result<T, E>
    where
        E: From<StoreError> + From<Unwritable>,
    {
        let (transaction, planned) = self.store.begin(|draft| plan(draft, &mut event)).await?;
        self.audit.record(event.clone()).await?;
        if let Err(error) = transaction.commit().await {
            drop(self.audit.record(Event { outcome: "UNCONFIRMED", ..event }).await);
            return Err(error.into());
        }
        Ok(planned)
    }

    /// Signs the log as far as it goes, and has the store remember how far that is.
    pub async fn checkpoint(&self) -> Result<Checkpoint, ApiError> {
        let checkpoint = self.audit.checkpoint().await?.ok_or(StoreError::Sealed)?;
        let (chain, head) = (&self.audit.chain, checkpoint.head);
        let is_behind = |records: &Records| -> Result<_, StoreError> {
            Ok(records.get(chain)?.is_none_or(|Anchor(anchor)| anchor.sequence < head.sequence))
        };
        if is_behind(&self.store.read_unverified())? {
            let plan = |draft: &mut Draft| {
                is_behind(draft).map(|is_behind| is_behind.then(|| draft.put(chain, &Anchor(head))))
            };
            self.keep(plan).await?;
        }
        Ok(checkpoint)
    }

    /// Leaves the log signed to its end.
    pub async fn close(&self) {
        drop(self.audit.summarise_failures().await);
        if self.audit.has_recorded() {
            // Whatever fails here has been logged.
            if let (Ok(Checkpoint { head, .. }), Log::Table(_)) =
                (self.checkpoint().await, &self.audit.log)
            {
                let end = |draft: &mut Draft| {
                    draft.put(&self.audit.chain, &Ended(head));
                    Ok(())
                };
                drop(self.keep(end).await);
            }
        }
        self.store.close().await;
        self.ledger.close().await;
    }
}
