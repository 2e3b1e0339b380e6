//! The certificates that were issued. They only ever grow, and can be far more than memory holds,
//! so they have a database of their own.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, SqlitePool};
use tokio::sync::oneshot;

use super::{StoreError, database};

const FORMAT: i64 = 1;

/// The `ca` module fills it in, and checks its MAC.
#[derive(Clone, Serialize, Deserialize)]
pub struct LedgerRow {
    pub ca: String,
    pub serial: String,
    /// Sorts a CA's rows, oldest first.
    pub place: String,
    /// Finds the row again for a retry.
    pub request: Option<String>,
    pub subject_key: String,
    pub body: String,
    pub mac: String,
    #[serde(with = "super::base64_bytes")]
    pub der: Vec<u8>,
}

type Columns = (String, String, String, Option<String>, String, String, String, Vec<u8>);

impl From<Columns> for LedgerRow {
    fn from((ca, serial, place, request, subject_key, body, mac, der): Columns) -> Self {
        Self { ca, serial, place, request, subject_key, body, mac, der }
    }
}

type Waiting = (LedgerRow, oneshot::Sender<Result<bool, StoreError>>);

pub struct Ledger {
    pool: SqlitePool,
    waiting: Mutex<Vec<Waiting>>,
    writing: tokio::sync::Mutex<()>,
}

impl Ledger {
    /// In a full page of them.
    pub const SUMMARIES: usize = 500;

    /// Reads nothing yet.
    pub fn new(path: &Path) -> Self {
        Self { pool: database::pool(path), waiting: Mutex::default(), writing: Default::default() }
    }

    /// Makes the tables, unless they are there.
    pub async fn prepare(&self) -> Result<(), StoreError> {
        let mut transaction = self.pool.begin().await?;
        sqlx::raw_sql(include_str!("ledger.sql")).execute(&mut *transaction).await?;
        transaction.commit().await?;
        self.check().await
    }

    pub async fn check(&self) -> Result<(), StoreError> {
        match sqlx::query_scalar("SELECT format FROM ledger").fetch_one(&self.pool).await? {
            FORMAT => Ok(()),
            format => Err(StoreError::LaterFormat(format)),
        }
    }

    /// Returns once the row is durable, or false if its serial or its request has one already. Rows
    /// that come during a commit share the next, so this must be run to its end.
    pub async fn add(&self, row: LedgerRow) -> Result<bool, StoreError> {
        let (reply, outcome) = oneshot::channel();
        let waiting = || self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting().push((row, reply));
        let turn = self.writing.lock().await;
        let (rows, replies): (Vec<_>, Vec<_>) = std::mem::take(&mut *waiting()).into_iter().unzip();
        let added = self.add_all(&rows).await;
        for (index, reply) in replies.into_iter().enumerate() {
            drop(reply.send(added.as_ref().map(|added| added[index]).map_err(Clone::clone)));
        }
        drop(turn);
        outcome
            .await
            .unwrap_or_else(|_| Err(StoreError::Unavailable("a write was abandoned".into())))
    }

    /// In one transaction. Returns whether each was new.
    pub async fn add_all(&self, rows: &[LedgerRow]) -> Result<Vec<bool>, StoreError> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let (mut transaction, mut added) = (self.pool.begin().await?, Vec::new());
        for LedgerRow { ca, serial, place, request, subject_key, body, mac, der } in rows {
            let query = sqlx::query(
                "INSERT INTO certificates (ca, serial, place, request, subject_key, body, mac, der)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING",
            );
            let query = query.bind(ca).bind(serial).bind(place).bind(request).bind(subject_key);
            added.push(
                query
                    .bind(body)
                    .bind(mac)
                    .bind(der)
                    .execute(&mut *transaction)
                    .await?
                    .rows_affected()
                    == 1,
            );
        }
        transaction.commit().await?;
        Ok(added)
    }

    pub async fn by_serial(&self, ca: &str, serial: &str) -> Result<Option<LedgerRow>, StoreError> {
        let query = "SELECT * FROM certificates WHERE ca = $1 AND serial = $2 LIMIT $3";
        Ok(self.rows(query, ca, serial, 1).await?.pop())
    }

    pub async fn by_request(
        &self,
        ca: &str,
        request: &str,
    ) -> Result<Option<LedgerRow>, StoreError> {
        let query = "SELECT * FROM certificates WHERE ca = $1 AND request = $2 LIMIT $3";
        Ok(self.rows(query, ca, request, 1).await?.pop())
    }

    /// The next rows of a CA, whole.
    pub async fn page(&self, ca: &str, after: &str) -> Result<Vec<LedgerRow>, StoreError> {
        let query =
            "SELECT * FROM certificates WHERE ca = $1 AND place > $2 ORDER BY place LIMIT $3";
        self.rows(query, ca, after, 32).await
    }

    /// The next rows of a CA, or only of those for one key, without their DER.
    pub async fn summaries(
        &self,
        ca: &str,
        key: Option<&str>,
        after: &str,
    ) -> Result<Vec<LedgerRow>, StoreError> {
        let filter = if key.is_some() { "AND subject_key = $5" } else { "" };
        let query = format!(
            "SELECT ca, serial, place, request, subject_key, body, mac, $4 FROM certificates
             WHERE ca = $1 AND place > $2 {filter} ORDER BY place LIMIT $3"
        );
        let query = sqlx::query_as::<_, Columns>(AssertSqlSafe(query)).bind(ca).bind(after);
        let query = query.bind(Self::SUMMARIES as i64).bind(Vec::<u8>::new());
        let rows =
            key.into_iter().fold(query, |query, key| query.bind(key)).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(LedgerRow::from).collect())
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }

    async fn rows(
        &self,
        query: &'static str,
        ca: &str,
        value: &str,
        most: i64,
    ) -> Result<Vec<LedgerRow>, StoreError> {
        let query = sqlx::query_as::<_, Columns>(query).bind(ca).bind(value).bind(most);
        Ok(query.fetch_all(&self.pool).await?.into_iter().map(LedgerRow::from).collect())
    }
}
