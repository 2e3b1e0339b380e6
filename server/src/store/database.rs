//! The SQL.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use futures_util::TryStreamExt;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Sqlite, SqlitePool};

use super::records::{Header, Update};
use super::{Row, StoreError};

const FORMAT: i64 = 1;
/// Covers another process's rotation of a large store.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const ROWS_IN_ONE_STATEMENT: usize = 64;
const COARSEST_FILE_TIME: Duration = Duration::from_secs(2);

pub struct Database {
    pool: SqlitePool,
    path: PathBuf,
}

/// A transaction, which is rolled back if it is dropped.
pub struct Session(sqlx::Transaction<'static, Sqlite>);

/// With SQLite's default rollback journal, reading writes nothing and a database is one file.
/// Removing the journal is the commit, which only EXTRA makes durable.
pub fn pool(path: &Path) -> SqlitePool {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .synchronous(SqliteSynchronous::Extra)
        .busy_timeout(BUSY_TIMEOUT)
        .disable_statement_logging()
        .pragma("secure_delete", "ON")
        .pragma("temp_store", "MEMORY");
    let pool = SqlitePoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None);
    pool.connect_lazy_with(options)
}

impl Database {
    pub fn new(path: &Path) -> Self {
        Self { pool: pool(path), path: path.to_owned() }
    }

    /// When the file last changed, if that is so long ago that another change would show. Far
    /// cheaper than a query, for a server that is idle.
    pub fn settled_since(&self) -> Option<SystemTime> {
        let changed = self.path.metadata().ok()?.modified().ok()?;
        changed.elapsed().is_ok_and(|age| age > COARSEST_FILE_TIME).then_some(changed)
    }

    pub async fn read(&self) -> Result<Session, StoreError> {
        Ok(Session(self.pool.begin().await?))
    }

    /// Keeps out every other writer from the start.
    pub async fn write(&self) -> Result<Session, StoreError> {
        Ok(Session(self.pool.begin_with("BEGIN IMMEDIATE").await?))
    }

    /// Rewrites the file. Moving rows between pages leaves copies that `secure_delete` misses.
    pub async fn purge(&self) -> Result<(), StoreError> {
        sqlx::raw_sql("VACUUM").execute(&self.pool).await?;
        Ok(())
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

impl Session {
    pub async fn create_tables(&mut self) -> Result<(), StoreError> {
        sqlx::raw_sql(include_str!("schema.sql")).execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn header(&mut self) -> Result<Header, StoreError> {
        let format = sqlx::query_scalar("SELECT format FROM store").fetch_one(&mut *self.0).await?;
        match format {
            FORMAT => (),
            ..FORMAT => return Err(StoreError::Damaged(format!("there is no format {format}"))),
            _ => return Err(StoreError::LaterFormat(format)),
        }
        let (revision, mac) =
            sqlx::query_as("SELECT revision, mac FROM store").fetch_one(&mut *self.0).await?;
        Ok(Header { revision, mac })
    }

    pub async fn rows_after(&mut self, revision: i64) -> Result<Vec<(String, Row)>, StoreError> {
        let query =
            sqlx::query_as("SELECT name, body, secret, mac FROM records WHERE revision > $1");
        let rows = query
            .bind(revision)
            .fetch(&mut *self.0)
            .map_ok(|(path, body, secret, mac)| (path, Row { body, secret, mac }));
        Ok(rows.try_collect().await?)
    }

    /// Thousands of rows come as one text, four lines each, since fetching them one by one is most
    /// of a large store's start-up. No authentic field has a line feed.
    pub async fn all_rows(&mut self) -> Result<Vec<(String, Row)>, StoreError> {
        let query = "SELECT max(name), group_concat(concat_ws(char(10), name, body, hex(secret), hex(mac)), char(10))
                     FROM (SELECT * FROM records WHERE name > $1 ORDER BY name LIMIT 2048)";
        let (mut rows, mut after) = (Vec::new(), String::new());
        while let (Some(last), Some(page)) =
            sqlx::query_as::<_, (Option<String>, Option<String>)>(query)
                .bind(&after)
                .fetch_one(&mut *self.0)
                .await?
        {
            for fields in page.split('\n').collect::<Vec<_>>().chunks(4) {
                let read = || {
                    let [path, body, secret, mac] = *fields else { return None };
                    let secret =
                        Some(hex::decode(secret).ok()?).filter(|secret| !secret.is_empty());
                    Some((
                        path.to_owned(),
                        Row { body: body.to_owned(), secret, mac: hex::decode(mac).ok()? },
                    ))
                };
                rows.push(read().ok_or_else(|| StoreError::in_record(fields[0], "is malformed"))?);
            }
            // A name that is not text would sort after every other, and come again.
            if std::mem::replace(&mut after, last) >= after {
                return Err(StoreError::in_record(&after, "is misnamed"));
            }
        }
        Ok(rows)
    }

    pub async fn store(
        &mut self,
        Update { changes, header, .. }: &Update,
    ) -> Result<(), StoreError> {
        for (path, _) in changes.iter().filter(|(_, row)| row.is_none()) {
            sqlx::query("DELETE FROM records WHERE name = $1")
                .bind(path)
                .execute(&mut *self.0)
                .await?;
        }
        let rows: Vec<_> =
            changes.iter().filter_map(|(path, row)| Some((path, row.as_ref()?))).collect();
        for rows in rows.chunks(ROWS_IN_ONE_STATEMENT) {
            let values = (0..rows.len()).map(|row| {
                let [name, body, secret, mac] = [2, 3, 4, 5].map(|column| 4 * row + column);
                format!("($1, ${name}, ${body}, ${secret}, ${mac})")
            });
            let statement = format!(
                "INSERT INTO records (revision, name, body, secret, mac) VALUES {} ON CONFLICT (name) DO UPDATE SET
                 revision = excluded.revision, body = excluded.body, secret = excluded.secret, mac = excluded.mac",
                values.collect::<Vec<_>>().join(", ")
            );
            let query = sqlx::query(AssertSqlSafe(statement)).bind(header.revision);
            let query = rows.iter().fold(query, |query, (path, row)| {
                query.bind(path).bind(&row.body).bind(&row.secret).bind(&row.mac)
            });
            query.execute(&mut *self.0).await?;
        }
        let query = sqlx::query("UPDATE store SET revision = $1, mac = $2");
        query.bind(header.revision).bind(&header.mac).execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn commit(self) -> Result<(), StoreError> {
        Ok(self.0.commit().await?)
    }
}
