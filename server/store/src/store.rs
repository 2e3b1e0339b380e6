//! Authenticated records with sealed secrets: whole in memory, and durable in a database that
//! other processes may change too. `docs/formats.md` has the format.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::timeout;

use crate::clock::Clock;
use crate::database::{Access, Database, Session};
use crate::draft::Draft;
use crate::error::StoreError;
use crate::lease::Lease;
use crate::master_key::{MasterKey, Secret};
use crate::records::{Records, Update};
use crate::tables;

/// Short, so that a dead connection is replaced before the lease ends.
const POLL_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a change waits for this process's other changes.
const WRITE_LOCK_TIMEOUT: Duration = Duration::from_secs(30);

/// The records in memory, and the database that makes them durable.
pub struct Store {
    database: Database,
    clock: Arc<dyn Clock>,
    records: RwLock<Records>,
    /// Only for a shared database.
    lease: Option<Lease>,
    /// The time of the file that was last read, once that can be relied on.
    read_as_of: Mutex<Option<SystemTime>>,
    /// Held by a writer, before it takes a connection. Another is so left for renewing the lease.
    writing: Mutex<()>,
    /// Held by whoever changes the records, after taking any connection.
    seal_state: Mutex<SealState>,
}

#[derive(Default)]
struct SealState {
    /// What unsealed the store. It opens the next master key, after another process's rotation.
    secret: Option<Secret>,
    /// The latest revision that was checked. This process never goes back from it.
    min_revision: i64,
    self_seal: Option<SelfSeal>,
}

/// Why the store sealed itself.
pub struct SelfSeal {
    /// What was wrong, in words.
    pub cause: String,
    /// Whether the slot that had unsealed it was removed.
    pub is_slot_removed: bool,
}

/// A change that no other writer can overtake.
pub struct Transaction<'a> {
    store: &'a Store,
    session: Session,
    update: Update,
    seal_state: MutexGuard<'a, SealState>,
    _write_lock: MutexGuard<'a, ()>,
}

impl Store {
    /// Fills an empty SQLite file with the records that `fill` puts, under `master`.
    ///
    /// # Errors
    /// Fails if `fill` does, or the file cannot be written.
    pub async fn create<T, E: From<StoreError>>(
        database: &Database,
        master: Arc<MasterKey>,
        now: Timestamp,
        fill: impl FnOnce(&mut Draft) -> Result<T, E>,
    ) -> Result<T, E> {
        let empty = Records::default();
        let mut draft = Draft::new(&empty, master, now);
        let made = fill(&mut draft)?;
        let Update {
            changes, header, ..
        } = draft.finish()?;
        let mut session = database.session(Access::Write).await?;
        tables::create(&mut session).await?;
        tables::write(&mut session, &changes, &header).await?;
        session.commit().await?;
        Ok(made)
    }

    /// Creates the tables of an empty database, and copies every row there unchanged.
    ///
    /// # Errors
    /// Fails if the store is sealed, or the other database cannot be written.
    pub async fn copy_to(&self, session: &mut Session) -> Result<(), StoreError> {
        let (changes, header) = {
            let records = self.read()?;
            let rows = records
                .rows()
                .map(|(path, row)| (path.to_owned(), Some(row.clone())));
            (rows.collect(), records.header.clone())
        };
        tables::create(session).await?;
        tables::write(session, &changes, &header).await
    }

    /// Opens a store, sealed, without changing it.
    ///
    /// # Errors
    /// Fails if the database is unavailable, is damaged or has a later format.
    pub async fn open(database: Database, clock: Arc<dyn Clock>) -> Result<Self, StoreError> {
        let store = Self {
            lease: database.is_shared().then(Lease::new),
            database,
            clock,
            records: RwLock::default(),
            read_as_of: Mutex::default(),
            writing: Mutex::default(),
            seal_state: Mutex::default(),
        };
        drop(store.catch_up_now().await?);
        Ok(store)
    }

    /// Returns the time, by the clock that the store was opened with.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Returns whether other servers may use the same database.
    pub fn is_shared(&self) -> bool {
        self.database.is_shared()
    }

    /// Returns whether two stores have the same records.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.read_unverified().header == other.read_unverified().header
    }

    /// Checks that the records in memory are recent enough to answer from.
    ///
    /// # Errors
    /// Fails if a shared database has not answered for a few seconds.
    pub fn check_lease(&self) -> Result<(), StoreError> {
        self.lease
            .as_ref()
            .is_none_or(Lease::is_current)
            .then_some(())
            .ok_or(StoreError::Lapsed)
    }

    /// Returns the authenticated records.
    ///
    /// # Errors
    /// Fails if the store is sealed.
    pub fn read(&self) -> Result<RwLockReadGuard<'_, Records>, StoreError> {
        let records = self.read_unverified();
        records.master()?;
        Ok(records)
    }

    /// Returns the records even while the store is sealed, when they are not authenticated.
    pub fn read_unverified(&self) -> RwLockReadGuard<'_, Records> {
        self.records.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether the master key is out of memory.
    pub fn is_sealed(&self) -> bool {
        self.read().is_err()
    }

    /// Opens the master key with a slot's secret, and authenticates every record.
    ///
    /// # Errors
    /// Fails if the secret opens no slot, or the store is unavailable, damaged or rolled back.
    pub async fn unseal(&self, secret: Secret) -> Result<(), StoreError> {
        let mut seal_state = self.catch_up_now().await?;
        let update = self.read_unverified().unsealing(&secret)?;
        seal_state.advance(update.header.revision)?;
        seal_state.secret = Some(secret);
        self.records_mut().apply(update);
        Ok(())
    }

    /// Forgets the master key, and everything that was decrypted with it.
    pub async fn seal(&self) {
        self.forget(&mut *self.seal_state.lock().await);
    }

    /// Returns, once, why the store has sealed itself. It returns `None` while a change is running.
    pub fn take_self_seal(&self) -> Option<SelfSeal> {
        self.seal_state.try_lock().ok()?.self_seal.take()
    }

    /// Reads what other processes have changed, and renews the lease.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged. Damage also seals the store.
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
    ///
    /// # Errors
    /// Fails if `plan` does, or the store is sealed, unavailable or damaged.
    pub async fn begin<T, E: From<StoreError>>(
        &self,
        plan: impl FnOnce(&mut Draft) -> Result<T, E>,
    ) -> Result<(Transaction<'_>, T), E> {
        let _write_lock = self.write_lock().await?;
        let mut session = tables::lock(&self.database).await?;
        let seal_state = self.catch_up(&mut session).await?;
        let (planned, update) = {
            let records = self.read_unverified();
            let mut draft = Draft::new(&records, records.master()?.clone(), self.now());
            (plan(&mut draft)?, draft.finish()?)
        };
        tables::write(&mut session, &update.changes, &update.header).await?;
        Ok((
            Transaction {
                store: self,
                session,
                update,
                seal_state,
                _write_lock,
            },
            planned,
        ))
    }

    /// Rewrites the database's file, so that removed secrets leave no trace in it. Returns false if
    /// a long transaction prevents that for now.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn purge(&self) -> Result<bool, StoreError> {
        let _write_lock = self.write_lock().await?;
        tables::purge(&self.database).await
    }

    /// Closes the connections.
    pub async fn close(&self) {
        self.database.close().await;
    }

    async fn write_lock(&self) -> Result<MutexGuard<'_, ()>, StoreError> {
        let lock = timeout(WRITE_LOCK_TIMEOUT, self.writing.lock()).await;
        lock.map_err(|_| StoreError::Unavailable("earlier changes are still waiting".to_owned()))
    }

    /// Waits for no writer, here or elsewhere.
    async fn is_unchanged(&self) -> Result<bool, StoreError> {
        let asked = Instant::now();
        let mut session = self
            .database
            .session(Access::Statements)
            .await?
            .within(POLL_TIMEOUT);
        match tables::header(&mut session).await {
            Err(error @ StoreError::Unavailable(_)) => Err(error),
            Ok(header) if header == self.read_unverified().header => {
                self.lease.iter().for_each(|lease| lease.renew(asked));
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    async fn catch_up_now(&self) -> Result<MutexGuard<'_, SealState>, StoreError> {
        self.catch_up(&mut self.database.session(Access::Read).await?)
            .await
    }

    /// If the database cannot be trusted any more, the store is sealed.
    async fn catch_up(
        &self,
        session: &mut Session,
    ) -> Result<MutexGuard<'_, SealState>, StoreError> {
        let mut seal_state = self.seal_state.lock().await;
        let asked = Instant::now();
        let followed = self.follow(&mut seal_state, session).await;
        match &followed {
            Ok(()) => self.lease.iter().for_each(|lease| lease.renew(asked)),
            Err(StoreError::Unavailable(_)) => (),
            Err(error) if seal_state.secret.is_some() => {
                let is_slot_removed = matches!(error, StoreError::WrongSecret);
                seal_state.self_seal = Some(SelfSeal {
                    cause: error.to_string(),
                    is_slot_removed,
                });
                self.forget(&mut seal_state);
            }
            Err(_) => (),
        }
        followed.map(|()| seal_state)
    }

    async fn follow(
        &self,
        seal_state: &mut SealState,
        session: &mut Session,
    ) -> Result<(), StoreError> {
        let header = tables::header(session).await?;
        let known = self.read_unverified().header.clone();
        if header == known {
            return Ok(());
        }
        if seal_state.secret.is_some() {
            let rows = tables::rows_after(session, known.revision).await?;
            let update = self.read_unverified().following(header.clone(), rows);
            if let Ok(update) = update {
                seal_state.advance(header.revision)?;
                self.records_mut().apply(update);
                return Ok(());
            }
        }
        // After a removal or a rotation, or while sealed, only the whole store will do.
        let mut records = Records::new(header, tables::all_rows(session).await?);
        if let Some(secret) = &seal_state.secret {
            records.apply(records.unsealing(secret)?);
            seal_state.advance(records.header.revision)?;
        }
        let old = std::mem::replace(&mut *self.records_mut(), records);
        drop(old);
        Ok(())
    }

    fn forget(&self, seal_state: &mut SealState) {
        if seal_state.secret.take().is_some() {
            self.records_mut().seal();
        }
    }

    fn records_mut(&self) -> RwLockWriteGuard<'_, Records> {
        self.records.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SealState {
    fn advance(&mut self, revision: i64) -> Result<(), StoreError> {
        if revision < self.min_revision {
            return Err(StoreError::Damaged(
                "it was replaced by an earlier copy".to_owned(),
            ));
        }
        self.min_revision = revision;
        Ok(())
    }
}

impl Transaction<'_> {
    /// Makes the change durable, and visible to readers.
    ///
    /// # Errors
    /// Fails if the database does. The change may then have been stored all the same.
    pub async fn commit(self) -> Result<(), StoreError> {
        let Self {
            store,
            session,
            update,
            mut seal_state,
            _write_lock,
        } = self;
        session.commit().await?;
        seal_state.advance(update.header.revision)?;
        store.records_mut().apply(update);
        Ok(())
    }
}
