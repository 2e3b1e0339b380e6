//! A database of either kind, and a session on it.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::address::Address;
use super::statement::{Access, Columns, Value, query};
use super::{postgres, sqlite};
use crate::error::StoreError;

/// A database of either kind. Clones share their connections.
#[derive(Clone)]
pub enum Database {
    /// A file on this host.
    Sqlite(Arc<sqlite::File>),
    /// A database that replicas share.
    Postgres(Arc<postgres::Pool>),
}

/// One connection. Dropping it rolls back its transaction.
pub enum Session {
    /// To a file.
    Sqlite(sqlite::Session),
    /// To PostgreSQL.
    Postgres(postgres::Session),
}

impl Database {
    /// Returns the database in a file, without opening it.
    pub fn sqlite(path: &Path) -> Self {
        Self::Sqlite(Arc::new(sqlite::File::new(path)))
    }

    /// As [`Database::sqlite`], for a file that has many commits and no secrets.
    pub(crate) fn sqlite_ledger(path: &Path) -> Self {
        Self::Sqlite(Arc::new(sqlite::File::keeping_journal(path)))
    }

    /// Returns a pool that connects when it is used. Each part of the server has its own, so that
    /// none waits for another.
    pub fn postgres(address: &Address, connections: usize) -> Self {
        Self::Postgres(Arc::new(postgres::Pool::new(address.clone(), connections)))
    }

    /// Returns the same database with a connection of its own, if it is PostgreSQL.
    pub(crate) fn separate(&self) -> Option<Self> {
        match self {
            Self::Sqlite(_) => None,
            Self::Postgres(pool) => Some(Self::postgres(pool.address(), 1)),
        }
    }

    /// Returns whether replicas on other hosts may use it.
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    /// Takes a connection, and begins a transaction if `access` asks for one.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn session(&self, access: Access) -> Result<Session, StoreError> {
        Ok(match self {
            Self::Sqlite(file) => Session::Sqlite(file.session(access).await?),
            Self::Postgres(pool) => Session::Postgres(pool.session(access).await?),
        })
    }

    /// Runs one query on its own.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn fetch<T: Columns>(
        &self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<T>, StoreError> {
        self.session(Access::Statements)
            .await?
            .fetch(statement, values)
            .await
    }

    /// Returns when a file last changed, if that is so long ago that another change would show.
    pub fn settled_since(&self) -> Option<SystemTime> {
        match self {
            Self::Sqlite(file) => file.settled_since(),
            Self::Postgres(_) => None,
        }
    }

    /// Closes the connections.
    pub async fn close(&self) {
        match self {
            Self::Sqlite(file) => file.close().await,
            Self::Postgres(pool) => pool.close().await,
        }
    }
}

impl Session {
    /// Returns whether the database is PostgreSQL.
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    /// Sets the longest wait for each of PostgreSQL's answers.
    pub fn within(mut self, answer_timeout: Duration) -> Self {
        if let Self::Postgres(session) = &mut self {
            session.answer_timeout = answer_timeout;
        }
        self
    }

    /// Runs a statement, and returns how many rows it changed.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn execute(
        &mut self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<u64, StoreError> {
        match self {
            Self::Sqlite(session) => Ok(query(statement, values)
                .execute(session.connection())
                .await?
                .rows_affected()),
            Self::Postgres(session) => session.execute(statement, values).await,
        }
    }

    /// Runs a query, and returns its rows.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn fetch<T: Columns>(
        &mut self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<T>, StoreError> {
        let rows: Result<_, _> = match self {
            Self::Sqlite(session) => query(statement, values)
                .fetch_all(session.connection())
                .await?
                .iter()
                .map(T::from_row)
                .collect(),
            Self::Postgres(session) => session
                .fetch(statement, values)
                .await?
                .iter()
                .map(T::from_row)
                .collect(),
        };
        Ok(rows?)
    }

    /// Runs a query, and returns its first row.
    ///
    /// # Errors
    /// Fails if the database does, or there is no row.
    pub async fn fetch_one<T: Columns>(
        &mut self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<T, StoreError> {
        Ok(self
            .fetch(statement, values)
            .await?
            .into_iter()
            .next()
            .ok_or(sqlx::Error::RowNotFound)?)
    }

    /// Runs several statements that take no values.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn script(&mut self, script: &'static str) -> Result<(), StoreError> {
        match self {
            Self::Sqlite(session) => Ok(sqlx::raw_sql(script)
                .execute(session.connection())
                .await
                .map(drop)?),
            Self::Postgres(session) => session.script(script).await,
        }
    }

    /// Runs a script for which PostgreSQL may take as long as `limit`.
    pub(crate) async fn slow_script(
        &mut self,
        script: &'static str,
        limit: Duration,
    ) -> Result<(), StoreError> {
        match self {
            Self::Sqlite(_) => self.script(script).await,
            Self::Postgres(session) => session.slow_script(script, limit).await,
        }
    }

    /// Runs `work`, which blocks, in a transaction that PostgreSQL would end if it stayed idle.
    pub(crate) async fn keep_alive_during<T>(
        &mut self,
        work: impl FnOnce() -> T,
    ) -> Result<T, StoreError> {
        match self {
            Self::Sqlite(_) => Ok(work()),
            Self::Postgres(session) => session.keep_alive_during(work).await,
        }
    }

    /// Commits the transaction.
    ///
    /// # Errors
    /// Fails if the database does. After [`StoreError::Unavailable`], the change may have been
    /// stored all the same.
    pub async fn commit(self) -> Result<(), StoreError> {
        match self {
            Self::Sqlite(session) => session.commit().await,
            Self::Postgres(session) => session.commit().await,
        }
    }
}
