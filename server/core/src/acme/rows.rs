//! ACME's short-lived state, in authenticated rows of the database.

use hmac::Mac;
use jiff::Timestamp;
use picnic_simd::Cpu;
use picnic_store::{Condition, Expiring, ExpiringRow, Secret, Store, StoreError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use subtle::ConstantTimeEq;

use crate::ca::records::LedgerKey;
use crate::installation::Installation;

pub(super) const MAC_BYTES: usize = 16;

/// The table of expiring rows, with the key of their MACs. Whoever can write to the database but
/// lacks the master key so cannot make an authorization valid.
pub(super) struct Rows<'a> {
    table: &'a Expiring,
    key: Secret,
    now: Timestamp,
}

/// A value as it was read.
pub(super) struct Stored<T> {
    pub name: String,
    pub value: T,
    expires: i64,
    mac: String,
}

pub(super) type Write = (ExpiringRow, Condition);

impl<'a> Rows<'a> {
    pub fn open(table: &'a Expiring, store: &Store) -> Result<Self, StoreError> {
        let records = store.read()?;
        // A restore, which draws a new ID, and a move to PostgreSQL both lose the nonces that were
        // used. So each changes the key, and no earlier nonce is valid.
        let id = hex::encode(Installation::of(&records)?.id);
        let database = if store.is_shared() { "shared" } else { "local" };
        let purpose = format!("picnicd v2 acme {id} {database}");
        let key = records.seed::<LedgerKey>(LedgerKey::NAME)?.derive(&purpose);
        Ok(Self {
            table,
            key,
            now: store.now(),
        })
    }

    /// Finds a row that has not expired.
    pub async fn get<T: DeserializeOwned>(
        &self,
        name: &str,
    ) -> Result<Option<Stored<T>>, StoreError> {
        let row = self.table.get(name).await?;
        let row = row.filter(|row| row.expires >= self.now.as_second());
        row.map(|row| self.authenticate(row)).transpose()
    }

    /// Returns the first rows in a folder that follow `after`, whether or not they have expired.
    pub async fn list<T: DeserializeOwned>(
        &self,
        folder: &str,
        after: &str,
        most: u32,
    ) -> Result<Vec<Stored<T>>, StoreError> {
        let rows = self.table.list(folder, after, most).await?;
        rows.into_iter().map(|row| self.authenticate(row)).collect()
    }

    /// Returns whether every row was written.
    pub async fn write(&self, rows: Vec<Write>) -> Result<bool, StoreError> {
        self.table.write(rows).await
    }

    /// Prepares a row that is written only if there is none of this name.
    pub fn insert(&self, name: String, expires: Timestamp, value: &impl Serialize) -> Write {
        (
            self.row(name, expires.as_second(), value),
            Condition::Absent,
        )
    }

    /// Prepares a row that replaces any of this name.
    pub fn put(&self, name: String, expires: Timestamp, value: &impl Serialize) -> Write {
        (self.row(name, expires.as_second(), value), Condition::None)
    }

    /// Prepares the changed value of a row, which is written only if nobody else has changed it.
    pub fn update(&self, stored: &Stored<impl Serialize>) -> Write {
        let row = self.row(stored.name.clone(), stored.expires, &stored.value);
        (row, Condition::Unchanged(stored.mac.clone()))
    }

    /// The first field must say what the MAC is for.
    pub fn mac(&self, fields: impl Serialize) -> [u8; MAC_BYTES] {
        let fields = serde_json::to_vec(&fields).expect("these are plain values");
        let mac = Cpu::scrubbed(|| self.key.hmac().chain_update(fields).finalize().into_bytes());
        *mac.first_chunk().expect("it has twice as many")
    }

    fn row(&self, name: String, expires: i64, value: &impl Serialize) -> ExpiringRow {
        let body = serde_json::to_string(value).expect("rows have only text for keys");
        ExpiringRow {
            mac: hex::encode(self.mac(("row", &name, expires, &body))),
            name,
            expires,
            body,
        }
    }

    fn authenticate<T: DeserializeOwned>(&self, row: ExpiringRow) -> Result<Stored<T>, StoreError> {
        let ExpiringRow {
            name,
            expires,
            body,
            mac,
        } = row;
        let expected = hex::encode(self.mac(("row", &name, expires, &body)));
        let is_authentic: bool = expected.as_bytes().ct_eq(mac.as_bytes()).into();
        let value = serde_json::from_str(&body).ok().filter(|_| is_authentic);
        Ok(Stored {
            value: value.ok_or_else(|| StoreError::in_record(&name, "fails authentication"))?,
            name,
            expires,
            mac,
        })
    }
}
