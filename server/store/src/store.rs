//! Authenticated records with sealed secrets: whole in memory, and durable in a database that
//! other processes may change too. `docs/formats.md` has the format.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::timeout;

use crate::blocking::blocking;
use crate::clock::Clock;
use crate::database::{Access, Database, Session};
use crate::draft::Draft;
use crate::error::StoreError;
use crate::history::{History, Position, RollbackAlarm, Seen, WriterId};
use crate::lease::{Extension, Lease};
use crate::master_key::{MasterKey, Secret};
use crate::purge::{Purge, purge};
use crate::records::{Changes, Records, Update};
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
    lease: Option<Arc<Lease>>,
    /// The time of the file that was last read, once that can be relied on.
    read_as_of: Mutex<Option<SystemTime>>,
    /// Held by a writer, before it takes a connection. Another is so left for renewing the lease.
    writing: Mutex<()>,
    /// Held by whoever changes the records, after taking any connection.
    seal_state: Mutex<SealState>,
    alarm: RollbackAlarm,
    /// So that a purge which is tried again and again is logged once.
    last_purge: Mutex<Option<Purge>>,
}

#[derive(Default)]
struct SealState {
    /// What unsealed the store. It opens the next master key, after another process's rotation.
    secret: Option<Secret>,
    /// The records as they were when the store was sealed. This process never goes back from them.
    last_seen: Option<Seen>,
    /// `None` before the first change, and after a commit that may or may not have been stored.
    writer: Option<WriterId>,
    /// When this process first tried to read the changes that it still lacks.
    behind_since: Option<Instant>,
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
    extension: Option<Extension>,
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
            lease: database.is_shared().then(|| Arc::new(Lease::new())),
            database,
            clock,
            records: RwLock::default(),
            read_as_of: Mutex::default(),
            writing: Mutex::default(),
            seal_state: Mutex::default(),
            alarm: RollbackAlarm::default(),
            last_purge: Mutex::default(),
        };
        drop(store.catch_up_now().await?);
        Ok(store)
    }

    /// Returns the time, by the clock that the store was opened with.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Returns the store's clock.
    pub fn clock(&self) -> Arc<dyn Clock> {
        self.clock.clone()
    }

    /// Returns whether other servers may use the same database.
    pub fn is_shared(&self) -> bool {
        self.database.is_shared()
    }

    /// Returns the alarm with which the log and the ledger seal this store.
    pub fn rollback_alarm(&self) -> RollbackAlarm {
        self.alarm.clone()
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
            .as_deref()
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
        self.check_alarm()?;
        Ok(records)
    }

    /// Checks that the log and the ledger have lost no rows. If they have, the master key is
    /// forgotten only at the next refresh, but nothing may be signed until then.
    ///
    /// # Errors
    /// Fails as a sealed store does.
    pub fn check_alarm(&self) -> Result<(), StoreError> {
        match self.alarm.cause() {
            Some(_) => Err(StoreError::Sealed),
            None => Ok(()),
        }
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
        if let Some(cause) = self.alarm.cause() {
            return Err(cause.clone());
        }
        let update = self.read_unverified().unsealing(&secret)?;
        if let Some(seen) = &seal_state.last_seen {
            seen.check(&self.read_unverified())?;
        }
        seal_state.last_seen = None;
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
    /// Fails if the database is unavailable, damaged or rolled back. The last two also seal the
    /// store.
    pub async fn refresh(&self) -> Result<(), StoreError> {
        if let Some(cause) = self.alarm.cause() {
            self.seal_because(&mut *self.seal_state.lock().await, cause);
        }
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
        // Waiting for a large change to be read must not hold up the other replicas' changes.
        drop(self.seal_state.lock().await);
        let mut session = tables::lock(&self.database).await?;
        let mut seal_state = self.catch_up(&mut session).await?;
        // A poll may be waiting for the lock that this now has.
        let revision = self.read_unverified().revision();
        let extension = self.extend_lease(revision, Instant::now());
        let writer = seal_state.writer.map_or_else(WriterId::generate, Ok)?;
        seal_state.writer = Some(writer);
        let plan = || -> Result<_, E> {
            let records = self.read()?;
            let mut draft = Draft::new(&records, records.master()?.clone(), self.now());
            let planned = plan(&mut draft)?;
            History::note(&mut draft, writer)?;
            Ok((planned, draft.finish()?))
        };
        let (planned, update) = session.keep_alive_during(plan).await??;
        tables::write(&mut session, &update.changes, &update.header).await?;
        Ok((
            Transaction {
                store: self,
                session,
                update,
                extension,
                seal_state,
                _write_lock,
            },
            planned,
        ))
    }

    /// Rewrites the database's file, so that removed secrets leave no trace in it.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn purge(&self) -> Result<Purge, StoreError> {
        let _write_lock = self.write_lock().await?;
        let outcome = purge(&self.database).await?;
        let last = self.last_purge.lock().await.replace(outcome.clone());
        if let Purge::HeldBackBy(holder) = &outcome
            && last.as_ref() != Some(&outcome)
        {
            tracing::info!("PostgreSQL keeps the rows of removed secrets for now, for {holder}");
        }
        Ok(outcome)
    }

    /// Closes the connections.
    pub async fn close(&self) {
        self.database.close().await;
    }

    /// Makes later changes look like those of a new process.
    #[cfg(test)]
    pub(crate) async fn change_writer_id(&self) {
        self.seal_state.lock().await.writer = None;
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
            Ok(()) => {
                seal_state.behind_since = None;
                self.lease.iter().for_each(|lease| lease.renew(asked));
            }
            Err(StoreError::Unavailable(_)) => (),
            Err(error) => self.seal_because(&mut seal_state, error),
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
        let Some(secret) = &seal_state.secret else {
            self.replace_records(Records::new(header, tables::all_rows(session).await?));
            return Ok(());
        };
        // One CRL can take long to read too, but only a large change excuses more than CRLs.
        let since = *seal_state.behind_since.get_or_insert_with(Instant::now);
        let mut _extension = self.extend_lease(known.revision, since);
        let mut rows = tables::first_rows_after(session, known.revision).await?;
        if let Some((_, past_page)) = rows.get(tables::PAGE_ROWS) {
            // It must be the very next change, since its rows can replace those of an earlier one.
            if past_page.revision == known.revision + 1 {
                _extension = self.extend_lease(past_page.revision, since);
            }
            rows = tables::rows_after(session, known.revision).await?;
        }
        let check_rows = || {
            self.read_unverified()
                .following(header.clone(), rows, secret)
        };
        if let Ok(mut update) = session.keep_alive_during(check_rows).await? {
            if !update.is_whole() {
                let remaining = tables::removable_paths(session).await?;
                self.read_unverified()
                    .add_removals(&mut update, &remaining)?;
            }
            if update.is_whole() {
                return session.keep_alive_during(|| self.advance(update)).await?;
            }
        }
        // Something is wrong, or this process's slot is gone. The whole store shows which.
        let mut records = Records::new(header, tables::all_rows(session).await?);
        records.apply(records.unsealing(secret)?);
        Seen::of(&self.read_unverified()).check(&records)?;
        self.replace_records(records);
        Ok(())
    }

    fn advance(&self, update: Update) -> Result<(), StoreError> {
        {
            let records = self.read_unverified();
            Position::of(&records)?.check_update(&records, &update)?;
        }
        self.apply(update);
        Ok(())
    }

    /// Every call reads the records, so a change of a good part of them is made to a copy.
    fn apply(&self, update: Update) {
        const SHARE: usize = 16;
        let small = tables::PAGE_ROWS.max(self.read_unverified().count() / SHARE);
        if update.changes.len() <= small {
            return self.records_mut().apply(update);
        }
        blocking(|| {
            let mut copy = self.read_unverified().copy_with(Changes::new());
            copy.apply(update);
            self.replace_records(copy);
        });
    }

    fn replace_records(&self, records: Records) {
        let old = std::mem::replace(&mut *self.records_mut(), records);
        // Freeing them takes long, and must not hold the lock.
        drop(old);
    }

    fn extend_lease(&self, revision: i64, since: Instant) -> Option<Extension> {
        let lease = self.lease.clone()?;
        Some(lease.extend(self.database.separate()?, revision, since))
    }

    fn seal_because(&self, seal_state: &mut SealState, error: &StoreError) {
        if seal_state.secret.is_some() {
            seal_state.self_seal = Some(SelfSeal {
                cause: error.to_string(),
                is_slot_removed: matches!(error, StoreError::WrongSecret),
            });
            self.forget(seal_state);
        }
    }

    fn forget(&self, seal_state: &mut SealState) {
        if seal_state.secret.take().is_some() {
            seal_state.last_seen = Some(Seen::of(&self.read_unverified()));
            self.records_mut().seal();
        }
    }

    fn records_mut(&self) -> RwLockWriteGuard<'_, Records> {
        self.records.write().unwrap_or_else(PoisonError::into_inner)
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
            extension,
            mut seal_state,
            _write_lock,
        } = self;
        // Others may see a commit that fails here. If a rollback then removes it, this process
        // cannot tell, and a later change under the same ID would seem to include it.
        let writer = seal_state.writer.take();
        session.commit().await?;
        seal_state.writer = writer;
        drop(extension);
        let _extension = store.extend_lease(update.header.revision, Instant::now());
        store.apply(update);
        Ok(())
    }
}
