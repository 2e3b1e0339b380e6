//! Changes that are not yet stored.

use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;
use picnic_simd::Cpu;

use super::records::{Changes, Header, Update};
use crate::error::StoreError;
use crate::format::Format;
use crate::master_key::{MasterKey, Secret};
use crate::record::Record;
use crate::records::{Records, Row};
use crate::slot::{Slot, SlotKind};

/// A set of changes to the records. Reading it gives the records as they were before it.
pub struct Draft<'a> {
    records: &'a Records,
    master: Arc<MasterKey>,
    changes: Changes,
    /// The format that the changes need.
    format: u32,
    now: Timestamp,
}

impl Deref for Draft<'_> {
    type Target = Records;

    fn deref(&self) -> &Records {
        self.records
    }
}

impl<'a> Draft<'a> {
    pub(crate) fn new(records: &'a Records, master: Arc<MasterKey>, now: Timestamp) -> Self {
        Self {
            records,
            master,
            changes: Changes::new(),
            format: 1,
            now,
        }
    }

    /// Returns the time at which this change is made.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Returns the records as the changes so far would leave them. It takes time for every record of
    /// the store, so it is for rare changes.
    pub fn preview(&self) -> Records {
        self.records.copy_with(self.changes.clone())
    }

    /// Adds or replaces a record. A record that has a secret keeps it.
    pub fn put<R: Record>(&mut self, name: &str, record: &R) {
        let path = R::path(name);
        let secret = self.current(&path).and_then(|row| row.secret.clone());
        self.require_format(record.format());
        self.insert(path, body(record), secret);
    }

    /// Adds or replaces a record together with its secret. `None` removes the secret.
    ///
    /// # Errors
    /// Fails if the random source does.
    pub fn put_with_secret<R: Record>(
        &mut self,
        name: &str,
        record: &R,
        secret: Option<&[u8]>,
    ) -> Result<(), StoreError> {
        let path = R::path(name);
        let secret = secret
            .map(|secret| self.master.seal(secret, &path))
            .transpose()?;
        self.require_format(record.format());
        self.insert(path, body(record), secret);
        Ok(())
    }

    /// Copies a row of another store or a backup, whose secret is sealed under `master`.
    ///
    /// # Errors
    /// Fails if `master` does not open the secret.
    pub fn adopt(&mut self, path: &str, row: &Row, master: &MasterKey) -> Result<(), StoreError> {
        let resealed = row
            .secret
            .as_ref()
            .map(|sealed| self.master.seal(&master.open(sealed, path)?, path));
        self.insert(path.to_owned(), row.body.clone(), resealed.transpose()?);
        Ok(())
    }

    /// Raises the store to `format` with this change, unless it is there already.
    pub fn require_format(&mut self, format: u32) {
        self.format = self.format.max(format);
    }

    /// Removes a record, if it exists.
    pub fn remove<R: Record>(&mut self, name: &str) {
        self.changes.insert(R::path(name), None);
    }

    /// Adds a slot that `secret` opens, and returns the slot's ID.
    ///
    /// # Errors
    /// Fails if the random source does.
    pub fn add_slot(&mut self, kind: SlotKind, secret: &Secret) -> Result<String, StoreError> {
        let (slot, shared) = Slot::new(kind, secret, &self.master, self.now)?;
        self.put_with_secret(&slot.id(), &slot, Some(shared.bytes()))?;
        Ok(slot.id())
    }

    /// Moves every row to a new master key. Only removals may come before it in a draft.
    ///
    /// # Errors
    /// Fails if a row or a slot is damaged.
    pub fn rotate_master_key(&mut self) -> Result<(), StoreError> {
        let records = self.records;
        let master = Arc::new(MasterKey::new(Secret::generate()?));
        let old = std::mem::replace(&mut self.master, master);
        for (path, row) in records.rows() {
            if self.current(path).is_some() {
                self.adopt(path, row, &old)?;
            }
        }
        for mut slot in records.slots()? {
            let id = slot.id();
            if self.current(&Slot::path(&id)).is_some() {
                slot.wrap(&self.master, &records.seed::<Slot>(&id)?)?;
                self.put(&id, &slot);
            }
        }
        Ok(())
    }

    pub(crate) fn has_removal(&self) -> bool {
        self.changes.values().any(Option::is_none)
    }

    pub(crate) fn finish(mut self) -> Result<Update, StoreError> {
        if self.format > self.records.format()? {
            self.put(Format::NAME, &Format(self.format));
        }
        let Self {
            records,
            master,
            changes,
            ..
        } = self;
        let sum = records.sum_after(&changes, &master)?;
        let header = Cpu::scrubbed(|| Header::new(records.header.revision + 1, sum, &master));
        Ok(Update {
            changes,
            header,
            sum,
            master,
        })
    }

    fn current(&self, path: &str) -> Option<&Arc<Row>> {
        self.changes
            .get(path)
            .map_or_else(|| self.records.row(path), Option::as_ref)
    }

    fn insert(&mut self, path: String, body: String, secret: Option<Vec<u8>>) {
        let mut row = Row::new(body, secret);
        row.mac = Cpu::scrubbed(|| row.tag(&path, &self.master).stored.to_vec());
        self.changes.insert(path, Some(Arc::new(row)));
    }
}

fn body(record: &impl Record) -> String {
    serde_json::to_string(record).expect("records have only text for keys")
}
