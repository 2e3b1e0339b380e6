//! The store with its audit log. Nothing in the store changes without a record.

use std::sync::Arc;

use picnic_audit::{Anchor, Audit, AuditObserver, Checkpoint, Ended, Event, Log, Unwritable};
use picnic_store::{Draft, Location, Records, Store, StoreError};

use crate::clock_watch::ClockWatch;
use crate::error::ApiError;
use crate::installation::Installation;

/// The store together with its audit log.
pub struct Vault {
    /// The records.
    pub store: Arc<Store>,

    /// This process's chain of the log.
    pub audit: Audit,
    /// Whether the store's clock can be trusted.
    pub clock: ClockWatch,
}

impl Vault {
    /// Starts the audit chain of `writer`, which is `server` or `host`. It blocks.
    ///
    /// # Errors
    /// Fails as [`Audit::open`] does.
    pub fn open(
        location: &Location,
        store: Store,
        writer: &str,
        segment_bytes: u64,
        observer: Arc<dyn AuditObserver>,
    ) -> anyhow::Result<Arc<Self>> {
        let store = Arc::new(store);
        let shared = location.shared.as_ref();
        let chain = Installation::of(&store.read_unverified())?.chain(
            writer,
            shared.is_some(),
            store.now(),
        )?;
        let audit = Audit::open(
            location.directory.audit(),
            shared,
            chain,
            segment_bytes,
            store.clone(),
            observer,
        )?;
        let clock = ClockWatch::new(store.clock());
        Ok(Arc::new(Self {
            store,
            audit,
            clock,
        }))
    }

    /// Stores bookkeeping that follows from other records, and so needs no audit record.
    ///
    /// # Errors
    /// Fails if `plan` does, or the store is sealed or unavailable.
    pub async fn change_unlogged<T>(
        &self,
        plan: impl FnOnce(&mut Draft) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let (transaction, planned) = self.store.begin(plan).await?;
        transaction.commit().await.map(|()| planned)
    }

    /// Runs `plan`, which fills in `event`. The audit record is made durable first, and then the
    /// change.
    ///
    /// # Errors
    /// Fails if `plan` does, the store is sealed or unavailable, or the log cannot be written.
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
            drop(
                self.audit
                    .record(Event {
                        outcome: "UNCONFIRMED",
                        ..event
                    })
                    .await,
            );
            return Err(error.into());
        }
        Ok(planned)
    }

    /// Signs the log as far as it goes, and has the store remember how far that is.
    ///
    /// # Errors
    /// Fails if the store is sealed or unavailable, or the log cannot be written.
    pub async fn checkpoint(&self) -> Result<Checkpoint, ApiError> {
        let checkpoint = self.audit.checkpoint().await?.ok_or(StoreError::Sealed)?;
        let chain = &self.audit.chain;
        let head = checkpoint.head;
        let is_behind = |records: &Records| -> Result<_, StoreError> {
            Ok(records
                .get(chain)?
                .is_none_or(|Anchor(anchor)| anchor.sequence < head.sequence))
        };
        if is_behind(&self.store.read_unverified())? {
            let plan = |draft: &mut Draft| {
                is_behind(draft).map(|is_behind| is_behind.then(|| draft.put(chain, &Anchor(head))))
            };
            self.change_unlogged(plan).await?;
        }
        Ok(checkpoint)
    }

    /// Signs the log to its end, and closes the store.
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
                drop(self.change_unlogged(end).await);
            }
        }
        self.store.close().await;
    }
}
