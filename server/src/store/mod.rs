//! Authenticated records with sealed secrets: whole in memory, and durable in a database that
//! other processes may change too. `docs/storage.md` has the format.

mod database;
mod draft;
mod error;
mod fields;
mod ledger;
mod master_key;
mod records;
mod slot;

use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::SystemTime;

use tokio::sync::{Mutex, MutexGuard};

use database::{Database, Session};
pub use draft::Draft;
pub use error::StoreError;
pub use fields::{base64_bytes, by_name};
pub use ledger::{Ledger, LedgerRow};
pub use master_key::{MasterKey, Secret};
use records::Update;
pub use records::{Record, Records, Row};
pub use slot::{Slot, SlotKind};

pub struct Store {
    database: Database,
    records: RwLock<Records>,
    /// Held by whoever uses the database or changes the records.
    keeper: Mutex<Keeper>,
}

#[derive(Default)]
struct Keeper {
    /// What unsealed the store. It opens the next master key, after another process's rotation.
    secret: Option<Secret>,
    /// The latest revision that was checked. This process never goes back from it.
    floor: i64,
    loss: Option<Loss>,
    /// The time of the file that was last read, once that can be relied on.
    read_as_of: Option<SystemTime>,
}

/// Why the store sealed itself.
pub struct Loss {
    pub cause: String,
    pub is_slot_removed: bool,
}

/// A change that no other writer can overtake.
pub struct Transaction<'a> {
    store: &'a Store,
    session: Session,
    update: Update,
    keeper: MutexGuard<'a, Keeper>,
}

impl Store {
    /// Fills an empty file with the records that `fill` gives, under `master`.
    pub async fn create<T, E: From<StoreError>>(
        path: &Path,
        master: Arc<MasterKey>,
        fill: impl FnOnce(&mut Draft) -> Result<T, E>,
    ) -> Result<T, E> {
        let empty = Records::default();
        let mut draft = Draft::new(&empty, master);
        let made = fill(&mut draft)?;
        let database = Database::new(path);
        let mut session = database.write().await?;
        session.create_tables().await?;
        session.store(&draft.finish()?).await?;
        session.commit().await?;
        database.close().await;
        Ok(made)
    }

    /// Opens a store, sealed. That changes nothing in it.
    pub async fn open(path: &Path) -> Result<Self, StoreError> {
        let database = Database::new(path);
        let store = Self { database, records: RwLock::default(), keeper: Mutex::default() };
        store.refresh().await?;
        Ok(store)
    }

    /// The records, once they are known to be authentic.
    pub fn read(&self) -> Result<RwLockReadGuard<'_, Records>, StoreError> {
        let records = self.peek();
        records.master()?;
        Ok(records)
    }

    /// The records, even while the store is sealed and nothing vouches for them.
    pub fn peek(&self) -> RwLockReadGuard<'_, Records> {
        self.records.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_sealed(&self) -> bool {
        self.read().is_err()
    }

    pub async fn unseal(&self, secret: Secret) -> Result<(), StoreError> {
        let mut keeper = self.keeper.lock().await;
        self.catch_up(&mut keeper, &mut self.database.read().await?).await?;
        let update = self.peek().unsealing(&secret)?;
        keeper.advance(update.header.revision)?;
        keeper.secret = Some(secret);
        self.records_mut().apply(update);
        Ok(())
    }

    pub async fn seal(&self) {
        self.forget(&mut *self.keeper.lock().await);
    }

    pub async fn take_loss(&self) -> Option<Loss> {
        self.keeper.lock().await.loss.take()
    }

    /// Takes in what other processes have changed.
    pub async fn refresh(&self) -> Result<(), StoreError> {
        let mut keeper = self.keeper.lock().await;
        let as_of = self.database.settled_since();
        if as_of.is_none() || as_of != keeper.read_as_of {
            self.catch_up(&mut keeper, &mut self.database.read().await?).await?;
        }
        keeper.read_as_of = as_of;
        Ok(())
    }

    /// Runs `plan` on the latest records. Nothing changes until the transaction is committed.
    pub async fn begin<T, E: From<StoreError>>(
        &self,
        plan: impl FnOnce(&mut Draft) -> Result<T, E>,
    ) -> Result<(Transaction<'_>, T), E> {
        let mut keeper = self.keeper.lock().await;
        let mut session = self.database.write().await?;
        self.catch_up(&mut keeper, &mut session).await?;
        let (planned, update) = {
            let records = self.peek();
            let mut draft = Draft::new(&records, records.master()?.clone());
            (plan(&mut draft)?, draft.finish()?)
        };
        session.store(&update).await?;
        Ok((Transaction { store: self, session, update, keeper }, planned))
    }

    /// Leaves no trace in the file of what has been removed or replaced.
    pub async fn purge(&self) -> Result<(), StoreError> {
        let _keeper = self.keeper.lock().await;
        self.database.purge().await
    }

    pub async fn close(&self) {
        self.database.close().await;
    }

    /// If the database cannot be trusted any more, the store is sealed.
    async fn catch_up(&self, keeper: &mut Keeper, session: &mut Session) -> Result<(), StoreError> {
        let followed = self.follow(keeper, session).await;
        match &followed {
            Ok(()) | Err(StoreError::Unavailable(_)) => (),
            Err(error) if keeper.secret.is_some() => {
                let is_slot_removed = matches!(error, StoreError::WrongSecret);
                keeper.loss = Some(Loss { cause: error.to_string(), is_slot_removed });
                self.forget(keeper);
            }
            Err(_) => (),
        }
        followed
    }

    async fn follow(&self, keeper: &mut Keeper, session: &mut Session) -> Result<(), StoreError> {
        let (header, known) = (session.header().await?, self.peek().header.clone());
        if header == known {
            return Ok(());
        }
        if keeper.secret.is_some() {
            let rows = session.rows_after(known.revision).await?;
            let update = self.peek().following(header.clone(), rows);
            if let Ok(update) = update {
                keeper.advance(header.revision)?;
                self.records_mut().apply(update);
                return Ok(());
            }
        }
        // After a removal or a rotation, or while sealed, only the whole store will do.
        let mut records = Records::new(header, session.all_rows().await?);
        if let Some(secret) = &keeper.secret {
            records.apply(records.unsealing(secret)?);
            keeper.advance(records.header.revision)?;
        }
        let old = std::mem::replace(&mut *self.records_mut(), records);
        drop(old);
        Ok(())
    }

    fn forget(&self, keeper: &mut Keeper) {
        if keeper.secret.take().is_some() {
            self.records_mut().seal();
        }
    }

    fn records_mut(&self) -> RwLockWriteGuard<'_, Records> {
        self.records.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Keeper {
    fn advance(&mut self, revision: i64) -> Result<(), StoreError> {
        if revision < self.floor {
            return Err(StoreError::Damaged("it was replaced by an earlier copy".to_owned()));
        }
        self.floor = revision;
        Ok(())
    }
}

impl Transaction<'_> {
    /// Returns once the change is durable, and readers see it.
    pub async fn commit(self) -> Result<(), StoreError> {
        let Self { store, session, update, mut keeper } = self;
        session.commit().await?;
        keeper.advance(update.header.revision)?;
        store.records_mut().apply(update);
        Ok(())
    }
}
