//! Authenticated records with sealed secrets: whole in memory, and durable in a database that
//! other processes may change too. `docs/storage.md` has the format.

mod draft;
mod error;
mod fields;
mod lease;
mod ledger;
mod master_key;
mod records;
mod slot;
mod tables;

use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::{Mutex, MutexGuard};
use tokio::time::timeout;

pub use draft::Draft;
pub use error::StoreError;
pub use fields::{base64_bytes, by_name};
use lease::Lease;
pub use ledger::{Ledger, LedgerRow};
pub use master_key::{MasterKey, Secret};
use records::Update;
pub use records::{Record, Records, Row};
pub use slot::{Slot, SlotKind};
pub use tables::exist;

use crate::database::{Access, Database, Session};

/// Short, so that a dead connection is replaced before the lease ends.
const POLL_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a change waits for this process's other changes.
const TURN_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Store {
    database: Database,
    records: RwLock<Records>,
    /// Only for a shared database.
    lease: Option<Lease>,
    /// The time of the file that was last read, once that can be relied on.
    read_as_of: Mutex<Option<SystemTime>>,
    /// Held by a writer, before it takes a connection. Another is so left for renewing the lease.
    writing: Mutex<()>,
    /// Held by whoever changes the records, after taking any connection.
    keeper: Mutex<Keeper>,
}

#[derive(Default)]
struct Keeper {
    /// What unsealed the store. It opens the next master key, after another process's rotation.
    secret: Option<Secret>,
    /// The latest revision that was checked. This process never goes back from it.
    floor: i64,
    loss: Option<Loss>,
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
    _turn: MutexGuard<'a, ()>,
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
        let (database, Update { changes, header, .. }) = (Database::sqlite(path), draft.finish()?);
        let mut session = database.session(Access::Write).await?;
        tables::create(&mut session).await?;
        tables::write(&mut session, &changes, &header).await?;
        session.commit().await?;
        database.close().await;
        Ok(made)
    }

    /// Makes the tables of an empty database, and copies every row there as it is.
    pub async fn copy_to(&self, session: &mut Session) -> Result<(), StoreError> {
        let (changes, header) = {
            let records = self.read()?;
            let rows = records.rows().map(|(path, row)| (path.to_owned(), Some(row.clone())));
            (rows.collect(), records.header.clone())
        };
        tables::create(session).await?;
        tables::write(session, &changes, &header).await
    }

    /// Opens a store, sealed. That changes nothing in it.
    pub async fn open(database: Database) -> Result<Self, StoreError> {
        let store = Self {
            lease: database.is_shared().then(Lease::new),
            database,
            records: RwLock::default(),
            read_as_of: Mutex::default(),
            writing: Mutex::default(),
            keeper: Mutex::default(),
        };
        drop(store.catch_up_now().await?);
        Ok(store)
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.peek().header == other.peek().header
    }

    /// Fails if other replicas may long since have changed what this one remembers.
    pub fn check_lease(&self) -> Result<(), StoreError> {
        self.lease.as_ref().is_none_or(Lease::is_current).then_some(()).ok_or(StoreError::Lapsed)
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
        let mut keeper = self.catch_up_now().await?;
        let update = self.peek().unsealing(&secret)?;
        keeper.advance(update.header.revision)?;
        keeper.secret = Some(secret);
        self.records_mut().apply(update);
        Ok(())
    }

    pub async fn seal(&self) {
        self.forget(&mut *self.keeper.lock().await);
    }

    /// It waits for no writer, and so may find a loss only the next time.
    pub fn take_loss(&self) -> Option<Loss> {
        self.keeper.try_lock().ok()?.loss.take()
    }

    /// Takes in what other processes have changed, and renews the lease.
    pub async fn refresh(&self) -> Result<(), StoreError> {
        let as_of = self.database.settled_since();
        if as_of.is_some() && as_of == *self.read_as_of.lock().await {
            return Ok(());
        }
        if !(self.database.is_shared() && self.is_unchanged().await?) {
            drop(self.catch_up_now().await?);
        }
        *self.read_as_of.lock().await = as_of;
        Ok(())
    }

    /// Runs `plan` on the latest records. Nothing changes until the transaction is committed.
    pub async fn begin<T, E: From<StoreError>>(
        &self,
        plan: impl FnOnce(&mut Draft) -> Result<T, E>,
    ) -> Result<(Transaction<'_>, T), E> {
        let _turn = self.turn().await?;
        let mut session = tables::lock(&self.database).await?;
        let keeper = self.catch_up(&mut session).await?;
        let (planned, update) = {
            let records = self.peek();
            let mut draft = Draft::new(&records, records.master()?.clone());
            (plan(&mut draft)?, draft.finish()?)
        };
        tables::write(&mut session, &update.changes, &update.header).await?;
        Ok((Transaction { store: self, session, update, keeper, _turn }, planned))
    }

    /// Leaves no trace in the file of what has been removed or replaced, or returns false for now.
    pub async fn purge(&self) -> Result<bool, StoreError> {
        let _turn = self.turn().await?;
        tables::purge(&self.database).await
    }

    pub async fn close(&self) {
        self.database.close().await;
    }

    async fn turn(&self) -> Result<MutexGuard<'_, ()>, StoreError> {
        let turn = timeout(TURN_TIMEOUT, self.writing.lock()).await;
        turn.map_err(|_| StoreError::Unavailable("earlier changes are still waiting".to_owned()))
    }

    /// Waits for no writer, here or elsewhere.
    async fn is_unchanged(&self) -> Result<bool, StoreError> {
        let asked = Instant::now();
        let mut session = self.database.session(Access::Statements).await?.within(POLL_TIMEOUT);
        match tables::header(&mut session).await {
            Err(error @ StoreError::Unavailable(_)) => Err(error),
            Ok(header) if header == self.peek().header => {
                self.lease.iter().for_each(|lease| lease.renew(asked));
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    async fn catch_up_now(&self) -> Result<MutexGuard<'_, Keeper>, StoreError> {
        self.catch_up(&mut self.database.session(Access::Read).await?).await
    }

    /// If the database cannot be trusted any more, the store is sealed.
    async fn catch_up(&self, session: &mut Session) -> Result<MutexGuard<'_, Keeper>, StoreError> {
        let (mut keeper, asked) = (self.keeper.lock().await, Instant::now());
        let followed = self.follow(&mut keeper, session).await;
        match &followed {
            Ok(()) => self.lease.iter().for_each(|lease| lease.renew(asked)),
            Err(StoreError::Unavailable(_)) => (),
            Err(error) if keeper.secret.is_some() => {
                let is_slot_removed = matches!(error, StoreError::WrongSecret);
                keeper.loss = Some(Loss { cause: error.to_string(), is_slot_removed });
                self.forget(&mut keeper);
            }
            Err(_) => (),
        }
        followed.map(|()| keeper)
    }

    async fn follow(&self, keeper: &mut Keeper, session: &mut Session) -> Result<(), StoreError> {
        let (header, known) = (tables::header(session).await?, self.peek().header.clone());
        if header == known {
            return Ok(());
        }
        if keeper.secret.is_some() {
            let rows = tables::rows_after(session, known.revision).await?;
            let update = self.peek().following(header.clone(), rows);
            if let Ok(update) = update {
                keeper.advance(header.revision)?;
                self.records_mut().apply(update);
                return Ok(());
            }
        }
        // After a removal or a rotation, or while sealed, only the whole store will do.
        let mut records = Records::new(header, tables::all_rows(session).await?);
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
        let Self { store, session, update, mut keeper, _turn } = self;
        session.commit().await?;
        keeper.advance(update.header.revision)?;
        store.records_mut().apply(update);
        Ok(())
    }
}
