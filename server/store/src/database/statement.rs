//! What statements take and give, on either kind of database.

use sqlx::postgres::PgRow;
use sqlx::query::Query;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Encode, FromRow, Type};

/// What a session may do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Each statement stands alone, and may be sent twice.
    Statements,
    /// A transaction that reads one snapshot.
    Read,
    /// A transaction that may write.
    Write,
}

/// What stands for `$1`, `$2` and so on. Nothing from outside is ever written into a statement.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// An integer.
    Number(i64),
    /// Text, or `NULL`.
    Text(Option<&'a str>),
    /// Bytes, or `NULL`.
    Bytes(Option<&'a [u8]>),
}

impl<'a> Value<'a> {
    /// Wraps text that is present.
    pub fn text(text: &'a str) -> Self {
        Self::Text(Some(text))
    }

    /// Wraps bytes that are present.
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self::Bytes(Some(bytes))
    }
}

/// A row that either kind of database can give.
pub trait Columns: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> {}

impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>> Columns for T {}

pub fn query<Kind: sqlx::Database>(
    statement: &str,
    values: &[Value],
) -> Query<'static, Kind, Kind::Arguments>
where
    i64: for<'a> Encode<'a, Kind> + Type<Kind>,
    for<'a> Option<&'a str>: Encode<'a, Kind> + Type<Kind>,
    for<'a> Option<&'a [u8]>: Encode<'a, Kind> + Type<Kind>,
{
    values.iter().fold(
        sqlx::query(AssertSqlSafe(statement)),
        |query, value| match *value {
            Value::Number(number) => query.bind(number),
            Value::Text(text) => query.bind(text),
            Value::Bytes(bytes) => query.bind(bytes),
        },
    )
}
