//! Keys at rest: an SQLite database, and the master key that seals its secrets.

mod directory;
mod master_key;
mod open;
mod rows;

use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use picnic_algorithms::{Algorithm, PrivateKey};
use sqlx::SqlitePool;
use zeroize::Zeroizing;

use crate::key_name::KeyName;
use directory::Directory;
use master_key::MasterKey;
use rows::VersionRow;

pub struct Store {
    database: SqlitePool,
    master_key: MasterKey,
    /// Holds the lock that keeps a second server out.
    _directory: Directory,
}

/// What is public about a key.
pub struct KeyRecord {
    pub name: KeyName,
    pub algorithm: Algorithm,
    pub primary_version: u32,
    pub created: SystemTime,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error(
        "another picnicd is already using {0} and holds its lock; stop it, or choose another --data-dir"
    )]
    InUse(PathBuf),
    #[error(
        "{missing} is missing, though {present} is there; restore it from a backup, or choose another --data-dir"
    )]
    HalfMissing { missing: PathBuf, present: PathBuf },
    #[error("other users can access the master key {0}; run chmod 600 on it")]
    ExposedMasterKey(PathBuf),
    #[error("the master key {0} is damaged, or from a later release; restore it from a backup")]
    MalformedMasterKey(PathBuf),
    #[error("{0} is the wrong master key for this store; restore the one that was made with it")]
    WrongMasterKey(PathBuf),
    #[error("the key store has format {0}, from a later release; upgrade picnicd")]
    LaterFormat(i64),
    #[error("the key store is damaged ({0}); restore keys.db from a backup")]
    Damaged(String),
    #[error("the key store cannot be used: {0}")]
    Unavailable(sqlx::Error),
    #[error("a key named {0} exists")]
    NameTaken(KeyName),
    #[error("the store already holds this secret, and one secret must never sign under two sets")]
    SecretReused,
    #[error("the random source failed: {0}")]
    Randomness(getrandom::Error),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        // SQLite's primary result codes ERROR (a missing table or column), CORRUPT and NOTADB.
        const DAMAGE: [u32; 3] = [1, 11, 26];
        let code = error.as_database_error().and_then(|error| error.code()?.parse::<u32>().ok());
        match error {
            sqlx::Error::Database(error)
                if code.is_some_and(|code| DAMAGE.contains(&(code & 0xff))) =>
            {
                Self::Damaged(error.message().to_owned())
            }
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::RowNotFound => {
                Self::Damaged(error.to_string())
            }
            error => Self::Unavailable(error),
        }
    }
}

impl Store {
    /// Stores `key` as version 1 of a new key, durably.
    pub async fn insert(&self, name: &KeyName, key: &PrivateKey) -> Result<KeyRecord, StoreError> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or(Duration::ZERO).as_micros() as i64;
        let row = VersionRow::seal(&self.master_key, name, 1, now, key)?;
        let on_conflict = |conflict: StoreError| {
            move |error: sqlx::Error| match error.as_database_error() {
                Some(error) if error.is_unique_violation() => conflict,
                _ => error.into(),
            }
        };

        let mut transaction = self.database.begin().await?;
        sqlx::query("INSERT INTO keys (name, algorithm, primary_version, created_micros) VALUES ($1, $2, $3, $4)")
            .bind(&row.name)
            .bind(&row.algorithm)
            .bind(row.version)
            .bind(now)
            .execute(&mut *transaction)
            .await
            .map_err(on_conflict(StoreError::NameTaken(name.clone())))?;
        row.insert(&mut transaction).await.map_err(on_conflict(StoreError::SecretReused))?;
        transaction.commit().await?;
        rows::key_record((row.name, row.algorithm, row.version, now))
    }

    pub async fn get(&self, name: &KeyName) -> Result<Option<KeyRecord>, StoreError> {
        let query =
            "SELECT name, algorithm, primary_version, created_micros FROM keys WHERE name = $1";
        let row = sqlx::query_as(query).bind(name.as_str()).fetch_optional(&self.database).await?;
        row.map(rows::key_record).transpose()
    }

    /// Up to `count` keys whose names follow `after`.
    pub async fn list(
        &self,
        after: Option<&KeyName>,
        count: u32,
    ) -> Result<Vec<KeyRecord>, StoreError> {
        let query = "SELECT name, algorithm, primary_version, created_micros FROM keys
                     WHERE name > $1 ORDER BY name LIMIT $2";
        let after = after.map_or("", KeyName::as_str);
        let rows = sqlx::query_as(query).bind(after).bind(count).fetch_all(&self.database).await?;
        rows.into_iter().map(rows::key_record).collect()
    }

    /// The number and the raw private key of each version of a key.
    pub async fn secrets(
        &self,
        name: &KeyName,
    ) -> Result<Vec<(u32, Zeroizing<Vec<u8>>)>, StoreError> {
        let rows = VersionRow::of_key(&self.database, name).await?;
        rows.iter().map(|row| Ok((row.version, row.open(&self.master_key)?))).collect()
    }

    pub async fn close(&self) {
        self.database.close().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn one_secret_is_stored_once_whatever_its_set() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(directory.path()).await.unwrap();
        let [first, second] = ["first", "second"].map(|name| KeyName::new(name).unwrap());
        let key = PrivateKey::generate("picnic3-l1-ds".parse().unwrap()).unwrap();
        store.insert(&first, &key).await.unwrap();

        assert!(matches!(store.insert(&second, &key).await, Err(StoreError::SecretReused)));
        assert!(store.get(&second).await.unwrap().is_none());
        assert_eq!(store.secrets(&first).await.unwrap(), [(1, key.to_raw())]);
    }

    #[tokio::test]
    async fn no_file_holds_a_secret_in_the_clear() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(directory.path()).await.unwrap();
        let key = PrivateKey::generate("picnic3-l5-ds".parse().unwrap()).unwrap();
        store.insert(&KeyName::new("needle").unwrap(), &key).await.unwrap();

        let files = std::fs::read_dir(directory.path()).unwrap();
        let bytes: Vec<_> =
            files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
        let holds = |needle: &[u8]| bytes.windows(needle.len()).any(|window| window == needle);
        assert!(holds(b"needle"));
        assert!(!key.to_raw()[1..33].chunks(8).any(holds));
    }
}
