//! Every record of the store, in memory. Reading never waits for the database, and what happens to
//! the database after it was checked cannot change an answer.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use picnic_simd::Cpu;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::master_key::Tag;
use crate::blocking::blocking;
use crate::error::StoreError;
use crate::format::Format;
use crate::master_key::{MasterKey, Secret};
use crate::record::{Record, RecordKind};
use crate::slot::Slot;

/// Parsing a record of this size, such as a long CRL, would hold up other calls.
const LARGE_BODY_BYTES: usize = 1 << 20;

/// A record as it is stored.
pub struct Row {
    /// The record, in JSON.
    pub body: String,
    /// Its secret, sealed under the master key.
    pub secret: Option<Vec<u8>>,
    pub(crate) mac: Vec<u8>,
    /// When it was last written, if it was read from a database. No MAC covers this.
    pub(crate) revision: i64,
}

impl Row {
    /// Returns a row that has no MAC yet.
    pub fn new(body: String, secret: Option<Vec<u8>>) -> Self {
        Self {
            body,
            secret,
            mac: Vec::new(),
            revision: 0,
        }
    }

    pub(crate) fn tag(&self, path: &str, master: &MasterKey) -> Tag {
        master.tag(&[
            b"record",
            path.as_bytes(),
            self.body.as_bytes(),
            self.secret.as_deref().unwrap_or_default(),
        ])
    }

    /// Reads the body. `path` names the row in an error.
    ///
    /// # Errors
    /// Fails if the record is malformed.
    pub fn parse<R: Record>(&self, path: &str) -> Result<R, StoreError> {
        serde_json::from_str(&self.body).map_err(|_| StoreError::in_record(path, "is malformed"))
    }
}

/// New rows by their paths; `None` removes a row.
pub(crate) type Changes = BTreeMap<String, Option<Arc<Row>>>;

/// The one row that vouches for the set of all others.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Header {
    pub revision: i64,
    pub mac: Vec<u8>,
}

impl Header {
    pub fn new(revision: i64, sum: u128, master: &MasterKey) -> Self {
        let tag = master.tag(&[b"store", &revision.to_be_bytes(), &sum.to_be_bytes()]);
        Self {
            revision,
            mac: tag.stored.to_vec(),
        }
    }
}

/// A checked step from one state of the records to the next.
pub(crate) struct Update {
    pub changes: Changes,
    pub header: Header,
    pub sum: u128,
    pub master: Arc<MasterKey>,
}

/// A row, with what has been made of it.
#[derive(Clone)]
struct Entry {
    row: Arc<Row>,
    /// What [`Records::cached`] keeps. It goes with its row, so it can never be stale.
    cached: OnceLock<Arc<dyn Any + Send + Sync>>,
    /// Its record, once [`Records::get_kept`] has read it.
    parsed: OnceLock<Arc<dyn Any + Send + Sync>>,
}

impl Entry {
    fn new(row: Arc<Row>) -> Self {
        Self {
            row,
            cached: OnceLock::new(),
            parsed: OnceLock::new(),
        }
    }
}

/// All the records of a store at one revision. They are unauthenticated while it is sealed.
#[derive(Default)]
pub struct Records {
    entries: BTreeMap<String, Entry>,
    pub(crate) header: Header,
    sum: u128,
    master: Option<Arc<MasterKey>>,
    /// What [`Records::derived`] keeps. Every change empties it.
    derived: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

impl Records {
    pub(crate) fn new(header: Header, rows: Vec<(String, Row)>) -> Self {
        let entries = rows
            .into_iter()
            .map(|(path, row)| (path, Entry::new(Arc::new(row))));
        Self {
            entries: entries.collect(),
            header,
            ..Self::default()
        }
    }

    /// Wraps rows that were authenticated in another way, such as by a backup's encryption.
    pub fn unchecked(rows: Vec<(String, Row)>) -> Self {
        Self::new(Header::default(), rows)
    }

    /// Opens the master key, and checks every row and that none is missing, old or extra.
    pub(crate) fn unsealing(&self, secret: &Secret) -> Result<Update, StoreError> {
        let master = Arc::new(Slot::open(&self.slots()?, secret)?.1);
        let sum = Cpu::scrubbed(|| {
            self.rows().try_fold(0, |sum, (path, row)| {
                checked(path, row, &master).map(|summand| sum ^ summand)
            })
        })?;
        Update {
            changes: Changes::new(),
            header: self.header.clone(),
            sum,
            master,
        }
        .checked()
    }

    /// Checks each row that other processes wrote. [`Update::is_whole`] says whether those are all
    /// the changes. After a rotation, `secret` opens the new master key.
    pub(crate) fn following(
        &self,
        header: Header,
        rows: Vec<(String, Row)>,
        secret: &Secret,
    ) -> Result<Update, StoreError> {
        let slots = rows
            .iter()
            .filter(|(path, _)| RecordKind::Slot.has(path))
            .map(|(path, row)| row.parse(path))
            .collect::<Result<Vec<Slot>, _>>()?;
        let master = match (!slots.is_empty()).then(|| Slot::open(&slots, secret)) {
            Some(Ok((_, master))) => Arc::new(master),
            _ => self.master()?.clone(),
        };
        let changes = rows
            .into_iter()
            .map(|(path, row)| (path, Some(Arc::new(row))))
            .collect();
        Ok(Update {
            sum: self.sum_after(&changes, &master)?,
            changes,
            header,
            master,
        })
    }

    /// Adds to `update` the removal of each removable record that is not among `remaining`.
    pub(crate) fn add_removals(
        &self,
        update: &mut Update,
        remaining: &HashSet<String>,
    ) -> Result<(), StoreError> {
        let of_kind = |kind: &RecordKind| self.rows_under(format!("{}/", kind.name()));
        for (path, row) in RecordKind::REMOVABLE.iter().flat_map(of_kind) {
            if !remaining.contains(path) {
                update.sum ^= Cpu::scrubbed(|| checked(path, row, self.master()?))?;
                update.changes.insert(path.to_owned(), None);
            }
        }
        Ok(())
    }

    /// `master` is that of the new rows. If it is a new one, the changes must cover every row.
    pub(crate) fn sum_after(
        &self,
        changes: &Changes,
        master: &MasterKey,
    ) -> Result<u128, StoreError> {
        Cpu::scrubbed(|| {
            changes.iter().try_fold(self.sum, |sum, (path, new)| {
                let old = self.row(path).map(|row| checked(path, row, self.master()?));
                let new = new.as_ref().map(|row| checked(path, row, master));
                Ok(sum ^ old.unwrap_or(Ok(0))? ^ new.unwrap_or(Ok(0))?)
            })
        })
    }

    pub(crate) fn apply(
        &mut self,
        Update {
            changes,
            header,
            sum,
            master,
        }: Update,
    ) {
        self.change_rows(changes);
        self.header = header;
        self.sum = sum;
        self.master = Some(master);
        self.derived = Mutex::default();
    }

    /// Returns a copy with `changes` made, which has no master key.
    pub(crate) fn copy_with(&self, changes: Changes) -> Self {
        let mut copy = Self {
            entries: self.entries.clone(),
            ..Self::default()
        };
        copy.change_rows(changes);
        copy
    }

    fn change_rows(&mut self, changes: Changes) {
        for (path, row) in changes {
            match row {
                Some(row) => self.entries.insert(path, Entry::new(row)),
                None => self.entries.remove(&path),
            };
        }
    }

    pub(crate) fn seal(&mut self) {
        self.sum = 0;
        self.master = None;
        self.derived = Mutex::default();
        self.entries
            .values_mut()
            .for_each(|entry| drop(entry.cached.take()));
    }

    /// Returns the number of changes that the store has had.
    pub fn revision(&self) -> i64 {
        self.header.revision
    }

    /// Returns the format of the store.
    ///
    /// # Errors
    /// Fails if its record is malformed.
    pub fn format(&self) -> Result<u32, StoreError> {
        Ok(self.get(Format::NAME)?.map_or(1, |Format(format)| format))
    }

    /// Returns the master key.
    ///
    /// # Errors
    /// Fails if the store is sealed.
    pub fn master(&self) -> Result<&Arc<MasterKey>, StoreError> {
        self.master.as_ref().ok_or(StoreError::Sealed)
    }

    pub(crate) fn count(&self) -> usize {
        self.entries.len()
    }

    /// Returns every path and row, in order.
    pub fn rows(&self) -> impl Iterator<Item = (&str, &Arc<Row>)> {
        self.entries
            .iter()
            .map(|(path, entry)| (path.as_str(), &entry.row))
    }

    /// Returns the row at `path`.
    pub fn row(&self, path: &str) -> Option<&Arc<Row>> {
        self.entries.get(path).map(|entry| &entry.row)
    }

    /// Reads the record `name`, if it exists.
    ///
    /// # Errors
    /// Fails if the record is malformed.
    pub fn get<R: Record>(&self, name: &str) -> Result<Option<R>, StoreError> {
        let path = R::path(name);
        self.row(&path).map(|row| row.parse(&path)).transpose()
    }

    /// As [`Records::get`], but parses a row only once. It is for small records that each call reads.
    ///
    /// # Errors
    /// Fails if the record is malformed.
    pub fn get_kept<R: Record + Clone + Send + Sync + 'static>(
        &self,
        name: &str,
    ) -> Result<Option<R>, StoreError> {
        let path = R::path(name);
        let Some(Entry { row, parsed, .. }) = self.entries.get(&path) else {
            return Ok(None);
        };
        if let Some(record) = parsed.get().and_then(|kept| kept.downcast_ref::<R>()) {
            return Ok(Some(record.clone()));
        }
        let record: R = row.parse(&path)?;
        drop(parsed.set(Arc::new(record.clone())));
        Ok(Some(record))
    }

    /// Returns whether the record `name` exists.
    pub fn has<R: Record>(&self, name: &str) -> bool {
        self.row(&R::path(name)).is_some()
    }

    /// Returns the paths and rows of one kind whose names start with `prefix`, in order.
    pub fn rows_of<R: Record>(
        &self,
        prefix: &str,
    ) -> impl Iterator<Item = (&str, &Arc<Row>)> + use<'_, R> {
        self.rows_under(R::path(prefix))
    }

    fn rows_under(&self, prefix: String) -> impl Iterator<Item = (&str, &Arc<Row>)> {
        let entries = self.entries.range(prefix.clone()..);
        entries
            .take_while(move |(path, _)| path.starts_with(&prefix))
            .map(|(path, entry)| (path.as_str(), &entry.row))
    }

    /// Reads a record that must exist.
    ///
    /// # Errors
    /// Fails if the record is missing or malformed.
    pub fn require<R: Record>(&self, name: &str) -> Result<R, StoreError> {
        self.get(name)?
            .ok_or_else(|| StoreError::in_record(&R::path(name), "is missing"))
    }

    /// Returns the names of one kind that start with `prefix` and follow `after`, in order.
    pub fn names<R: Record>(
        &self,
        prefix: &str,
        after: &str,
    ) -> impl Iterator<Item = &str> + use<'_, R> {
        let start = if after < prefix {
            Bound::Included(R::path(prefix))
        } else {
            Bound::Excluded(R::path(after))
        };
        let prefix = R::path(prefix);
        let paths = self
            .entries
            .range((start, Bound::Unbounded))
            .map(|(path, _)| path);
        paths
            .take_while(move |path| path.starts_with(&prefix))
            .map(|path| &path[R::KIND.name().len() + 1..])
    }

    /// Reads every slot.
    ///
    /// # Errors
    /// Fails if one is malformed.
    pub fn slots(&self) -> Result<Vec<Slot>, StoreError> {
        self.names::<Slot>("", "")
            .map(|id| self.require(id))
            .collect()
    }

    /// Decrypts the secret of the record `name`.
    ///
    /// # Errors
    /// Fails if the store is sealed, or the record has no authentic secret.
    pub fn secret<R: Record>(&self, name: &str) -> Result<Zeroizing<Vec<u8>>, StoreError> {
        let path = R::path(name);
        let sealed = self.row(&path).and_then(|row| row.secret.as_deref());
        self.master()?.open(
            sealed.ok_or_else(|| StoreError::in_record(&path, "has no secret"))?,
            &path,
        )
    }

    /// Decrypts a record's secret of 32 bytes.
    ///
    /// # Errors
    /// Fails as [`Records::secret`] does, or if the secret has another length.
    pub fn seed<R: Record>(&self, name: &str) -> Result<Secret, StoreError> {
        Secret::from_bytes(&self.secret::<R>(name)?)
            .ok_or_else(|| StoreError::in_record(&R::path(name), "is malformed"))
    }

    /// Returns what `read` makes of a record, and keeps that until the row changes or the store is
    /// sealed. Each kind of record is cached as one type.
    ///
    /// # Errors
    /// Fails if `read` does.
    pub fn cached<R: Record, T: Any + Send + Sync>(
        &self,
        name: &str,
        read: impl FnOnce() -> Result<T, StoreError>,
    ) -> Result<Option<Arc<T>>, StoreError> {
        let Some(Entry { row, cached, .. }) = self.entries.get(&R::path(name)) else {
            return Ok(None);
        };
        if cached.get().is_none() {
            let is_large = row.body.len() > LARGE_BODY_BYTES;
            let value = if is_large { blocking(read) } else { read() }?;
            drop(cached.set(Arc::new(value)));
        }
        Ok(cached.get().and_then(|value| value.clone().downcast().ok()))
    }

    /// Returns what `build` makes of many records, such as an index, and keeps that until any record
    /// changes. One value is kept of each type.
    ///
    /// # Errors
    /// Fails if `build` does.
    pub fn derived<T: Any + Send + Sync>(
        &self,
        build: impl FnOnce() -> Result<T, StoreError>,
    ) -> Result<Arc<T>, StoreError> {
        let all = || self.derived.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = all().get(&TypeId::of::<T>()).cloned();
        if let Some(value) = kept.and_then(|value| value.downcast().ok()) {
            return Ok(value);
        }
        let value = Arc::new(build()?);
        all().insert(TypeId::of::<T>(), value.clone());
        Ok(value)
    }
}

impl Update {
    /// Returns whether the header vouches for the records that this update leaves.
    pub fn is_whole(&self) -> bool {
        let expected = Cpu::scrubbed(|| Header::new(self.header.revision, self.sum, &self.master));
        expected.mac.ct_eq(&self.header.mac).into()
    }

    fn checked(self) -> Result<Self, StoreError> {
        if self.is_whole() {
            return Ok(self);
        }
        Err(StoreError::Damaged(
            "a record was removed, added or put back from an earlier copy".to_owned(),
        ))
    }
}

fn checked(path: &str, row: &Row, master: &MasterKey) -> Result<u128, StoreError> {
    let tag = row.tag(path, master);
    let is_authentic: bool = tag.stored[..].ct_eq(&row.mac).into();
    is_authentic
        .then_some(tag.summand)
        .ok_or_else(|| StoreError::in_record(path, "fails authentication"))
}
