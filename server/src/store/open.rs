//! Making a store, and checking one before it is used. Neither changes an existing store.

use std::path::Path;

use futures_util::TryStreamExt;
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};

use super::directory::Directory;
use super::master_key::MasterKey;
use super::rows::{self, VersionRow};
use super::{Store, StoreError};

const FORMAT: i64 = 1;
const DATABASE: &str = "keys.db";
const MASTER_KEY: &str = "master.key";
/// Each file is completed under its draft name and then renamed. A draft never holds a key and is
/// overwritten unread, so these are names that nobody would give a backup.
const DATABASE_DRAFT: &str = ".picnicd-first-start-database";
const MASTER_KEY_DRAFT: &str = ".picnicd-first-start-master-key";
const CHECK_CONTEXT: &[u8] = b"picnicd master key check 1";

impl Store {
    /// Opens the store in `path`, or makes one if the directory holds none.
    pub async fn open(path: &Path) -> Result<Self, StoreError> {
        let directory = Directory::lock(path)?;
        let half_missing = |missing, present| StoreError::HalfMissing {
            missing: directory.path(missing),
            present: directory.path(present),
        };
        match (directory.has(DATABASE)?, directory.has(MASTER_KEY)?) {
            (true, true) => (),
            (true, false) => return Err(half_missing(MASTER_KEY, DATABASE)),
            (false, true) if !directory.has(DATABASE_DRAFT)? => {
                return Err(half_missing(DATABASE, MASTER_KEY));
            }
            (false, _) => create(&directory).await?,
        }

        let master_key = MasterKey::read(&directory.path(MASTER_KEY))?;
        let database = connect(&directory.path(DATABASE)).await?;
        let format = sqlx::query_scalar("SELECT format FROM store").fetch_one(&database).await?;
        match format {
            FORMAT => (),
            ..FORMAT => return Err(StoreError::Damaged(format!("there is no format {format}"))),
            _ => return Err(StoreError::LaterFormat(format)),
        }
        check_structure(&database).await?;
        let check: Vec<u8> =
            sqlx::query_scalar("SELECT master_key_check FROM store").fetch_one(&database).await?;
        if master_key.open(&check, CHECK_CONTEXT).is_none() {
            return Err(StoreError::WrongMasterKey(directory.path(MASTER_KEY)));
        }
        check_rows(&database, &master_key).await?;
        Ok(Self { database, master_key, _directory: directory })
    }
}

/// The database's draft comes first and is renamed last. A master key beside a draft is thus a
/// start that was cut short, and one that stands alone has lost its database.
async fn create(directory: &Directory) -> Result<(), StoreError> {
    directory.write(DATABASE_DRAFT, b"")?;
    if !directory.has(MASTER_KEY)? {
        directory.write(MASTER_KEY_DRAFT, &MasterKey::generate_file()?)?;
        directory.rename(MASTER_KEY_DRAFT, MASTER_KEY)?;
    }
    let check = MasterKey::read(&directory.path(MASTER_KEY))?.seal(b"", CHECK_CONTEXT)?;

    let database = connect(&directory.path(DATABASE_DRAFT)).await?;
    let mut transaction = database.begin().await?;
    sqlx::raw_sql(include_str!("schema.sql")).execute(&mut *transaction).await?;
    let insert = sqlx::query("INSERT INTO store (format, master_key_check) VALUES ($1, $2)");
    insert.bind(FORMAT).bind(check).execute(&mut *transaction).await?;
    transaction.commit().await?;
    database.close().await;
    directory.rename(DATABASE_DRAFT, DATABASE)
}

/// With SQLite's default rollback journal, reading writes nothing and the store is one file.
/// Removing the journal is the commit, which only EXTRA makes durable.
async fn connect(path: &Path) -> Result<SqlitePool, StoreError> {
    let options = SqliteConnectOptions::new().filename(path).synchronous(SqliteSynchronous::Extra);
    let pool = SqlitePoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None);
    Ok(pool.connect_with(options).await?)
}

async fn check_structure(database: &SqlitePool) -> Result<(), StoreError> {
    let verdict: String =
        sqlx::query_scalar("PRAGMA integrity_check(1)").fetch_one(database).await?;
    if verdict == "ok" { Ok(()) } else { Err(StoreError::Damaged(verdict.replace('\n', " "))) }
}

/// Every key must be readable and have its primary version, and every version must be authentic.
async fn check_rows(database: &SqlitePool, master_key: &MasterKey) -> Result<(), StoreError> {
    let query = "SELECT k.name, k.algorithm, v.version, k.created_micros FROM keys k
                 LEFT JOIN key_versions v ON v.name = k.name AND v.version = k.primary_version";
    let keys = sqlx::query_as(query).fetch(database).map_err(StoreError::from);
    keys.try_for_each(
        async |(name, algorithm, primary, created): (String, String, Option<u32>, i64)| {
            let missing =
                || StoreError::Damaged(format!("key {name:?} has lost its primary version"));
            let primary = primary.ok_or_else(missing)?;
            rows::key_record((name, algorithm, primary, created)).map(drop)
        },
    )
    .await?;
    let versions = VersionRow::all(database).map_err(StoreError::from);
    versions.try_for_each(async |row| row.open(master_key).map(drop)).await
}
