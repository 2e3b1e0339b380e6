//! An SQLite file, which other processes on the host may use too.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sqlx::pool::PoolConnection;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Sqlite, SqliteConnection, SqlitePool, Transaction};

use super::statement::Access;
use crate::error::StoreError;

/// Covers another process's rotation of a large store.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_KEPT_JOURNAL_BYTES: u32 = 1 << 20;
const COARSEST_FILE_TIME: Duration = Duration::from_secs(2);

pub struct File {
    pool: SqlitePool,
    path: PathBuf,
}

pub enum Session {
    Statements(PoolConnection<Sqlite>),
    Transaction(Transaction<'static, Sqlite>),
}

impl File {
    /// With SQLite's default rollback journal, reading writes nothing and a database is one file.
    /// Removing the journal is the commit, which only EXTRA makes durable.
    pub fn new(path: &Path) -> Self {
        Self::with(path, SqliteConnectOptions::new())
    }

    /// Commits by clearing the journal's header, which is cheaper than making a new file each time.
    /// Old pages stay in the journal, so this is not for a database with secrets.
    pub fn keeping_journal(path: &Path) -> Self {
        let options = SqliteConnectOptions::new()
            .journal_mode(SqliteJournalMode::Persist)
            .pragma("journal_size_limit", MAX_KEPT_JOURNAL_BYTES.to_string());
        Self::with(path, options)
    }

    fn with(path: &Path, options: SqliteConnectOptions) -> Self {
        let options = options
            .filename(path)
            .synchronous(SqliteSynchronous::Extra)
            .busy_timeout(BUSY_TIMEOUT)
            .disable_statement_logging()
            .pragma("secure_delete", "ON")
            .pragma("temp_store", "MEMORY");
        let pool = SqlitePoolOptions::new()
            .max_connections(1)
            .idle_timeout(None)
            .max_lifetime(None);
        Self {
            pool: pool.connect_lazy_with(options),
            path: path.to_owned(),
        }
    }

    /// Far cheaper than a query, for a server that is idle.
    pub fn settled_since(&self) -> Option<SystemTime> {
        let changed = self.path.metadata().ok()?.modified().ok()?;
        changed
            .elapsed()
            .is_ok_and(|age| age > COARSEST_FILE_TIME)
            .then_some(changed)
    }

    pub async fn session(&self, access: Access) -> Result<Session, StoreError> {
        Ok(match access {
            Access::Statements => Session::Statements(self.pool.acquire().await?),
            Access::Read => Session::Transaction(self.pool.begin().await?),
            Access::Write => Session::Transaction(self.pool.begin_with("BEGIN IMMEDIATE").await?),
        })
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

impl Session {
    pub fn connection(&mut self) -> &mut SqliteConnection {
        match self {
            Self::Statements(connection) => connection,
            Self::Transaction(transaction) => transaction,
        }
    }

    pub async fn commit(self) -> Result<(), StoreError> {
        match self {
            Self::Statements(_) => Ok(()),
            Self::Transaction(transaction) => Ok(transaction.commit().await?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn write(file: &File, statement: &'static str) {
        let mut session = file.session(Access::Write).await.unwrap();
        let query = sqlx::query(statement);
        query.execute(session.connection()).await.unwrap();
        session.commit().await.unwrap();
    }

    /// Earlier releases open the ledger with [`File::new`].
    #[tokio::test]
    async fn a_kept_journal_undoes_no_commit_for_a_process_that_keeps_none() {
        let folder = tempfile::tempdir().unwrap();
        let [path, journal] = ["a.db", "a.db-journal"].map(|name| folder.path().join(name));
        std::fs::write(&path, b"").unwrap();
        let (keeping, plain) = (File::keeping_journal(&path), File::new(&path));

        write(&keeping, "CREATE TABLE numbers (number)").await;
        write(&keeping, "INSERT INTO numbers VALUES (1)").await;
        assert!(journal.exists());
        write(&plain, "INSERT INTO numbers VALUES (2)").await;
        assert!(!journal.exists());
        write(&keeping, "INSERT INTO numbers VALUES (4)").await;

        let sum = sqlx::query_scalar::<_, i64>("SELECT sum(number) FROM numbers");
        assert_eq!(sum.fetch_one(&plain.pool).await.unwrap(), 7);
    }
}
