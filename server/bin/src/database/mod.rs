//! One way to run SQL, on an SQLite file or on the PostgreSQL database that replicas share.

pub mod address;
mod notices;
mod postgres;
mod sqlite;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sqlx::postgres::PgRow;
use sqlx::query::Query;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Encode, FromRow, Type};

pub use address::Address;
pub use notices::listen;

use crate::store::StoreError;

/// Clones share their connections.
#[derive(Clone)]
pub enum Database {
    Sqlite(Arc<sqlite::File>),
    Postgres(Arc<postgres::Pool>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Each statement stands alone, and may be sent twice.
    Statements,
    /// A transaction that sees one moment.
    Read,
    Write,
}

/// A transaction is rolled back if this is dropped.
pub enum Session {
    Sqlite(sqlite::Session),
    Postgres(postgres::Session),
}

/// What stands for `$1`, `$2` and so on. Nothing from outside is ever written into a statement.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Number(i64),
    Text(Option<&'a str>),
    Bytes(Option<&'a [u8]>),
}

impl<'a> Value<'a> {
    pub fn text(text: &'a str) -> Self {
        Self::Text(Some(text))
    }

    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self::Bytes(Some(bytes))
    }
}

pub trait Columns: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> {}

impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>> Columns for T {}

impl Database {
    /// Neither kind connects before it is used.
    pub fn sqlite(path: &Path) -> Self {
        Self::Sqlite(Arc::new(sqlite::File::new(path)))
    }

    /// Each user has connections of its own, so that none waits for another.
    pub fn postgres(address: &Address, connections: usize) -> Self {
        Self::Postgres(Arc::new(postgres::Pool::new(address.clone(), connections)))
    }

    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    pub async fn session(&self, access: Access) -> Result<Session, StoreError> {
        Ok(match self {
            Self::Sqlite(file) => Session::Sqlite(file.session(access).await?),
            Self::Postgres(pool) => Session::Postgres(pool.session(access).await?),
        })
    }

    pub async fn fetch<T: Columns>(
        &self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<T>, StoreError> {
        self.session(Access::Statements).await?.fetch(statement, values).await
    }

    /// When a file last changed, if that is so long ago that another change would show.
    pub fn settled_since(&self) -> Option<SystemTime> {
        match self {
            Self::Sqlite(file) => file.settled_since(),
            Self::Postgres(_) => None,
        }
    }

    pub async fn close(&self) {
        match self {
            Self::Sqlite(file) => file.close().await,
            Self::Postgres(pool) => pool.close().await,
        }
    }
}

impl Session {
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    /// Waits no longer than this for each of PostgreSQL's answers, once it is connected.
    pub fn within(mut self, patience: Duration) -> Self {
        if let Self::Postgres(session) = &mut self {
            session.patience = patience;
        }
        self
    }

    /// Returns how many rows it changed.
    pub async fn execute(
        &mut self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<u64, StoreError> {
        match self {
            Self::Sqlite(session) => {
                Ok(query(statement, values).execute(session.connection()).await?.rows_affected())
            }
            Self::Postgres(session) => session.execute(statement, values).await,
        }
    }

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
            Self::Postgres(session) => {
                session.fetch(statement, values).await?.iter().map(T::from_row).collect()
            }
        };
        Ok(rows?)
    }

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

    /// Several statements, without values.
    pub async fn script(&mut self, script: &'static str) -> Result<(), StoreError> {
        match self {
            Self::Sqlite(session) => {
                Ok(sqlx::raw_sql(script).execute(session.connection()).await.map(drop)?)
            }
            Self::Postgres(session) => session.script(script).await,
        }
    }

    /// If this fails as [`StoreError::Unavailable`], the change may have been stored all the same.
    pub async fn commit(self) -> Result<(), StoreError> {
        match self {
            Self::Sqlite(session) => session.commit().await,
            Self::Postgres(session) => session.commit().await,
        }
    }
}

fn query<Kind: sqlx::Database>(
    statement: &str,
    values: &[Value],
) -> Query<'static, Kind, Kind::Arguments>
where
    i64: for<'a> Encode<'a, Kind> + Type<Kind>,
    for<'a> Option<&'a str>: Encode<'a, Kind> + Type<Kind>,
    for<'a> Option<&'a [u8]>: Encode<'a, Kind> + Type<Kind>,
{
    values.iter().fold(sqlx::query(AssertSqlSafe(statement)), |query, value| match *value {
        Value::Number(number) => query.bind(number),
        Value::Text(text) => query.bind(text),
        Value::Bytes(bytes) => query.bind(bytes),
    })
}
