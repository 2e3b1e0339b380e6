//! The store with its audit log. Nothing in the store changes without a record.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use crate::audit::{Anchor, Audit, Checkpoint, Event};
use crate::directory::{self, Directory};
use crate::error::ApiError;
use crate::store::{Draft, Ledger, Record, Records, Store, StoreError};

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
    const KIND: &str = "installation";
}

impl Installation {
    pub const NAME: &str = "this";

    pub fn of(records: &Records) -> Result<Self, StoreError> {
        records.require(Self::NAME)
    }

    pub fn chain(&self, writer: &str) -> String {
        format!("{writer}-{}", hex::encode(self.id))
    }
}

/// Opens the store of a data directory, sealed.
pub async fn open_store(directory: &Directory) -> anyhow::Result<Store> {
    let path = directory.database();
    if !directory::exists(&path)? {
        bail!(
            "{} is missing; check --data-dir, or run `picnicd init` or `picnicd restore`",
            path.display()
        );
    }
    // Whatever root wrote here would be closed to the server's user.
    let owner = path.metadata().with_context(|| format!("cannot read {}", path.display()))?.uid();
    if rustix::process::geteuid().is_root() && owner != 0 {
        bail!("{} belongs to user {owner}; run picnicd as that user, not as root", path.display());
    }
    Store::open(&path).await.with_context(|| format!("cannot open {}", path.display()))
}

pub struct Vault {
    pub store: Arc<Store>,
    pub ledger: Ledger,
    pub audit: Audit,
}

impl Vault {
    /// `writer` says who writes: the server, or a command on its host. Each has a chain. Blocks.
    pub fn open(
        directory: &Directory,
        store: Store,
        writer: &str,
        segment_bytes: u64,
    ) -> anyhow::Result<Arc<Self>> {
        let store = Arc::new(store);
        let chain = Installation::of(&store.peek())?.chain(writer);
        let audit = Audit::open(directory.audit(), chain, segment_bytes, store.clone())?;
        Ok(Arc::new(Self { store, ledger: Ledger::new(&directory.ledger()), audit }))
    }

    pub async fn check_ledger(&self, directory: &Directory) -> anyhow::Result<()> {
        let path = directory.ledger();
        if !directory::exists(&path)? {
            bail!("{} is missing; put it back, or run `picnicd restore`", path.display());
        }
        self.ledger.check().await.with_context(|| format!("cannot open {}", path.display()))
    }

    /// Makes the ledger, unless there is one.
    pub async fn prepare_ledger(&self, directory: &Directory) -> anyhow::Result<()> {
        let path = directory.ledger();
        if !directory::exists(&path)? {
            directory::write(&path, b"")?;
        }
        self.ledger.prepare().await.with_context(|| format!("cannot open {}", path.display()))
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
        E: From<StoreError> + From<crate::audit::Unwritable>,
    {
        let (transaction, planned) = self.store.begin(|draft| plan(draft, &mut event)).await?;
        self.audit.record(event.clone()).await?;
        if let Err(error) = transaction.commit().await {
            drop(self.audit.record(Event { outcome: "NOT_STORED", ..event }).await);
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
        if is_behind(&self.store.peek())? {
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
        if self.audit.health.records.get() > 0 {
            // Whatever fails here has been logged.
            drop(self.checkpoint().await);
        }
        self.store.close().await;
        self.ledger.close().await;
    }
}
