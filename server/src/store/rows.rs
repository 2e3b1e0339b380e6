//! The store's rows, and what seals a private key to its own.

use std::time::{Duration, SystemTime};

use futures_util::{Stream, TryStreamExt};
use picnic_algorithms::PrivateKey;
use sqlx::sqlite::SqliteRow;
use sqlx::{FromRow, Row, SqliteConnection, SqlitePool};
use zeroize::Zeroizing;

use super::master_key::MasterKey;
use super::{KeyRecord, StoreError};
use crate::key_name::KeyName;

/// A row of `keys`: name, algorithm, primary version and creation time.
pub type KeyRow = (String, String, u32, i64);

pub fn key_record(
    (name, algorithm, primary_version, created_micros): KeyRow,
) -> Result<KeyRecord, StoreError> {
    let read = || {
        Some(KeyRecord {
            name: KeyName::new(&name).ok()?,
            algorithm: algorithm.parse().ok()?,
            primary_version,
            created: SystemTime::UNIX_EPOCH
                + Duration::from_micros(created_micros.try_into().ok()?),
        })
    };
    read().ok_or_else(|| StoreError::Damaged(format!("the row of key {name:?} is malformed")))
}

/// A row of `key_versions`, with its key's algorithm.
pub struct VersionRow {
    pub name: String,
    pub algorithm: String,
    pub version: u32,
    created_micros: i64,
    sealed_key: Vec<u8>,
    secret_fingerprint: Vec<u8>,
}

impl VersionRow {
    pub fn seal(
        master_key: &MasterKey,
        name: &KeyName,
        version: u32,
        created_micros: i64,
        key: &PrivateKey,
    ) -> Result<Self, StoreError> {
        let mut row = Self {
            name: name.to_string(),
            algorithm: key.algorithm().to_string(),
            version,
            created_micros,
            sealed_key: Vec::new(),
            secret_fingerprint: master_key.fingerprint(&key.secret_identity()),
        };
        row.sealed_key = master_key.seal(&key.to_raw(), &row.context())?;
        Ok(row)
    }

    /// The raw private key.
    pub fn open(&self, master_key: &MasterKey) -> Result<Zeroizing<Vec<u8>>, StoreError> {
        master_key.open(&self.sealed_key, &self.context()).ok_or_else(|| {
            StoreError::Damaged(format!(
                "version {} of key {:?} fails authentication",
                self.version, self.name
            ))
        })
    }

    /// Every other field, so that a sealed key opens in no other row.
    fn context(&self) -> Vec<u8> {
        let fields: [&[u8]; 6] = [
            b"picnicd key version 1",
            self.name.as_bytes(),
            self.algorithm.as_bytes(),
            &self.version.to_be_bytes(),
            &self.created_micros.to_be_bytes(),
            &self.secret_fingerprint,
        ];
        fields
            .iter()
            .flat_map(|field| {
                (field.len() as u32).to_be_bytes().into_iter().chain(field.iter().copied())
            })
            .collect()
    }

    pub async fn insert(&self, connection: &mut SqliteConnection) -> sqlx::Result<()> {
        let query = "INSERT INTO key_versions (name, version, created_micros, sealed_key, secret_fingerprint)
                     VALUES ($1, $2, $3, $4, $5)";
        let query =
            sqlx::query(query).bind(&self.name).bind(self.version).bind(self.created_micros);
        query
            .bind(&self.sealed_key)
            .bind(&self.secret_fingerprint)
            .execute(connection)
            .await
            .map(drop)
    }

    pub async fn of_key(database: &SqlitePool, name: &KeyName) -> sqlx::Result<Vec<Self>> {
        let query =
            "SELECT v.*, k.algorithm FROM key_versions v JOIN keys k USING (name) WHERE name = $1";
        sqlx::query_as(query).bind(name.as_str()).fetch(database).try_collect().await
    }

    pub fn all(database: &SqlitePool) -> impl Stream<Item = sqlx::Result<Self>> {
        sqlx::query_as("SELECT v.*, k.algorithm FROM key_versions v LEFT JOIN keys k USING (name)")
            .fetch(database)
    }
}

impl FromRow<'_, SqliteRow> for VersionRow {
    fn from_row(row: &SqliteRow) -> sqlx::Result<Self> {
        Ok(Self {
            name: row.try_get("name")?,
            algorithm: row.try_get("algorithm")?,
            version: row.try_get("version")?,
            created_micros: row.try_get("created_micros")?,
            sealed_key: row.try_get("sealed_key")?,
            secret_fingerprint: row.try_get("secret_fingerprint")?,
        })
    }
}
