//! The certificates that were issued. They only ever grow, and can be far more than memory holds,
//! so they stay in the database.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::database::{Access, Database, Session, Value};
use crate::error::StoreError;
use crate::expiring::Expiring;
use crate::group_commit::GroupCommit;
use crate::history::RollbackAlarm;

const FORMAT: i64 = 1;
/// Each count of rows up to this is another prepared statement.
const ROWS_PER_INSERT: usize = 32;

/// One certificate in the ledger. The store does not check its MAC; the CA's code does.
#[derive(Clone, Serialize, Deserialize)]
pub struct LedgerRow {
    /// The ID of the CA that issued it.
    pub ca: String,
    /// Its serial number, in hex.
    pub serial: String,
    /// Sorts a CA's rows, oldest first.
    #[serde(rename = "place")]
    pub cursor: String,
    /// The hash of an idempotency key, by which a retry finds the row.
    pub request: Option<String>,
    /// The fingerprint of the certified key.
    pub subject_key: String,
    /// A summary of the certificate, in JSON.
    pub body: String,
    /// Authenticates every field but `der`, whose hash is in `body`.
    pub mac: String,
    /// The certificate.
    #[serde(with = "serde_with::As::<serde_with::base64::Base64>")]
    pub der: Vec<u8>,
}

type Columns = (
    String,
    String,
    String,
    Option<String>,
    String,
    String,
    String,
    Vec<u8>,
);

impl From<Columns> for LedgerRow {
    fn from((ca, serial, cursor, request, subject_key, body, mac, der): Columns) -> Self {
        Self {
            ca,
            serial,
            cursor,
            request,
            subject_key,
            body,
            mac,
            der,
        }
    }
}

/// The table of issued certificates.
pub struct Ledger {
    database: Database,
    additions: GroupCommit<LedgerRow, Result<bool, StoreError>>,
    last_added: Arc<LastAdded>,
}

/// The last row that this process added. A rollback that loses any of its rows loses this one.
#[derive(Default)]
struct LastAdded {
    row: Mutex<Option<Arc<LedgerRow>>>,
    alarm: OnceLock<RollbackAlarm>,
}

impl Ledger {
    /// The number of rows in a full page of [`Ledger::summaries`].
    pub const SUMMARIES_PER_PAGE: usize = 500;

    /// Returns the ledger in `database`, without connecting to it.
    ///
    /// # Errors
    /// Fails if the system refuses a thread for its commits.
    pub fn new(database: Database) -> io::Result<Self> {
        let runtime = tokio::runtime::Handle::current();
        let written = database.clone();
        let last_added = Arc::new(LastAdded::default());
        let last = last_added.clone();
        let commit = move |rows: &[LedgerRow]| match runtime.block_on(last.add(&written, rows)) {
            Ok(added) => added.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error); rows.len()],
        };
        Ok(Self {
            database,
            additions: GroupCommit::start("picnic-ledger", commit)?,
            last_added,
        })
    }

    /// Returns the table of expiring rows, which is in the same database. On PostgreSQL it has
    /// connections of its own, so that strangers cannot keep the ledger waiting.
    ///
    /// # Errors
    /// Fails if the system refuses a thread for its commits.
    pub fn expiring(&self) -> io::Result<Expiring> {
        Expiring::new(match &self.database {
            Database::Sqlite(_) => self.database.clone(),
            Database::Postgres(pool) => Database::postgres(pool.address(), 2),
        })
    }

    /// Raises `alarm` from now on if the database loses a row that [`Ledger::add`] stored.
    pub fn report_rollbacks_to(&self, alarm: RollbackAlarm) {
        self.last_added.alarm.get_or_init(|| alarm);
    }

    /// Checks that the database still has what [`Ledger::add`] stored, as each addition does too.
    ///
    /// # Errors
    /// Fails if the database is unavailable, damaged or rolled back.
    pub async fn check_own_rows(&self) -> Result<(), StoreError> {
        if self.last_added.row().is_none() {
            return Ok(());
        }
        let mut session = self.database.session(Access::Statements).await?;
        self.last_added.check(&mut session).await
    }

    /// Creates the tables of an SQLite file, unless they exist.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn prepare(&self) -> Result<(), StoreError> {
        let mut session = self.database.session(Access::Write).await?;
        session.script(include_str!("sqlite_ledger.sql")).await?;
        session.commit().await
    }

    /// Checks that this release can use the ledger.
    ///
    /// # Errors
    /// Fails if the ledger cannot be read, or has a later format.
    pub async fn check(&self) -> Result<(), StoreError> {
        let mut session = self.database.session(Access::Statements).await?;
        match session.fetch_one("SELECT format FROM ledger", &[]).await? {
            (FORMAT,) => Ok(()),
            (format,) => Err(StoreError::LaterFormat(format)),
        }
    }

    /// Adds a row, and returns once it is durable. Returns false if the CA already has a row with
    /// its serial number or its request.
    ///
    /// # Errors
    /// Fails if the database is unavailable, damaged or rolled back.
    pub async fn add(&self, row: LedgerRow) -> Result<bool, StoreError> {
        self.add_for_call(row, Duration::ZERO).await
    }

    /// As [`Ledger::add`], for a call that has taken `age` so far. Under load, an older call waits
    /// longer to share a commit.
    ///
    /// # Errors
    /// Fails as [`Ledger::add`] does.
    pub async fn add_for_call(&self, row: LedgerRow, age: Duration) -> Result<bool, StoreError> {
        let stopped = || StoreError::Unavailable("the ledger's writer has stopped".to_owned());
        self.additions.submit(row, age).await.ok_or_else(stopped)?
    }

    /// Returns once a row that was read is as durable as one that [`Ledger::add`] stored. Its own
    /// commit may have been cut short while it waited for a synchronous standby.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn confirm(&self, ca: &str, serial: &str) -> Result<(), StoreError> {
        if !self.database.is_shared() {
            return Ok(());
        }
        // Only a statement that writes waits for the standby.
        let query = "UPDATE certificates SET mac = mac WHERE ca = $1 AND serial = $2";
        let mut session = self.database.session(Access::Statements).await?;
        match session
            .execute(query, &[Value::text(ca), Value::text(serial)])
            .await?
        {
            0 => Err(StoreError::Unavailable(format!(
                "the certificate {serial} has just gone"
            ))),
            _ => Ok(()),
        }
    }

    /// Adds rows in one transaction, and returns whether each was new.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn add_all(&self, rows: &[LedgerRow]) -> Result<Vec<bool>, StoreError> {
        let mut session = self.database.session(Access::Write).await?;
        let added = insert(&mut session, rows).await?;
        session.commit().await.map(|()| added)
    }

    /// Copies every row to another database, and returns how many there were.
    ///
    /// # Errors
    /// Fails if either database does.
    pub async fn copy_to(&self, session: &mut Session) -> Result<usize, StoreError> {
        let query =
            "SELECT * FROM certificates WHERE (ca, serial) > ($1, $2) ORDER BY ca, serial LIMIT $3";
        let mut page = self.rows(query, "", "", 32).await?;
        let mut count = 0;
        while let Some(last) = page.last() {
            count += insert(session, &page).await?.len();
            page = self.rows(query, &last.ca, &last.serial, 32).await?;
        }
        Ok(count)
    }

    /// Finds a CA's certificate by its serial number.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn by_serial(&self, ca: &str, serial: &str) -> Result<Option<LedgerRow>, StoreError> {
        let query = "SELECT * FROM certificates WHERE ca = $1 AND serial = $2 LIMIT $3";
        Ok(self.rows(query, ca, serial, 1).await?.pop())
    }

    /// Returns those of `serials` for which a CA has a row.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn recorded(
        &self,
        ca: &str,
        serials: &[String],
    ) -> Result<HashSet<String>, StoreError> {
        const AT_ONCE: usize = 250;
        let places: Vec<_> = (2..AT_ONCE + 2).map(|place| format!("${place}")).collect();
        let query = format!(
            "SELECT serial FROM certificates WHERE ca = $1 AND serial IN ({})",
            places.join(", ")
        );
        let mut recorded = HashSet::new();
        for serials in serials.chunks(AT_ONCE) {
            let mut values = vec![Value::text(ca)];
            values.extend(serials.iter().map(|serial| Value::text(serial)));
            values.resize(AT_ONCE + 1, Value::Text(None));
            let rows: Vec<(String,)> = self.database.fetch(&query, &values).await?;
            recorded.extend(rows.into_iter().map(|(serial,)| serial));
        }
        Ok(recorded)
    }

    /// Finds a CA's certificate by the request that made it.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn by_request(
        &self,
        ca: &str,
        request: &str,
    ) -> Result<Option<LedgerRow>, StoreError> {
        let query = "SELECT * FROM certificates WHERE ca = $1 AND request = $2 LIMIT $3";
        Ok(self.rows(query, ca, request, 1).await?.pop())
    }

    /// Returns the next rows of a CA after the cursor `after`.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn page(&self, ca: &str, after: &str) -> Result<Vec<LedgerRow>, StoreError> {
        let query =
            "SELECT * FROM certificates WHERE ca = $1 AND place > $2 ORDER BY place LIMIT $3";
        self.rows(query, ca, after, 32).await
    }

    /// Returns the next rows of a CA without their DER, and only those for `key` if it is given.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn summaries(
        &self,
        ca: &str,
        key: Option<&str>,
        after: &str,
    ) -> Result<Vec<LedgerRow>, StoreError> {
        let filter = if key.is_some() {
            "AND subject_key = $5"
        } else {
            ""
        };
        let query = format!(
            "SELECT ca, serial, place, request, subject_key, body, mac, $4 FROM certificates
             WHERE ca = $1 AND place > $2 {filter} ORDER BY place LIMIT $3"
        );
        let mut values = vec![
            Value::text(ca),
            Value::text(after),
            Value::Number(Self::SUMMARIES_PER_PAGE as i64),
            Value::bytes(&[]),
        ];
        values.extend(key.map(Value::text));
        self.fetch(&query, &values).await
    }

    /// Closes the connections.
    pub async fn close(&self) {
        self.database.close().await;
    }

    async fn rows(
        &self,
        query: &str,
        ca: &str,
        value: &str,
        most: i64,
    ) -> Result<Vec<LedgerRow>, StoreError> {
        self.fetch(
            query,
            &[Value::text(ca), Value::text(value), Value::Number(most)],
        )
        .await
    }

    async fn fetch(&self, query: &str, values: &[Value<'_>]) -> Result<Vec<LedgerRow>, StoreError> {
        Ok(self
            .database
            .fetch::<Columns>(query, values)
            .await?
            .into_iter()
            .map(LedgerRow::from)
            .collect())
    }
}

impl LastAdded {
    async fn add(&self, database: &Database, rows: &[LedgerRow]) -> Result<Vec<bool>, StoreError> {
        let mut session = database.session(Access::Write).await?;
        self.check(&mut session).await?;
        let added = insert(&mut session, rows).await?;
        session.commit().await?;
        if let Some(last) = added.iter().rposition(|&is_new| is_new) {
            *self.row() = Some(Arc::new(rows[last].clone()));
        }
        Ok(added)
    }

    async fn check(&self, session: &mut Session) -> Result<(), StoreError> {
        let Some(row) = self.row().clone() else {
            return Ok(());
        };
        let query = "SELECT mac FROM certificates WHERE ca = $1 AND serial = $2";
        let values = [Value::text(&row.ca), Value::text(&row.serial)];
        let found: Vec<(String,)> = session.fetch(query, &values).await?;
        if found.iter().any(|(mac,)| *mac == row.mac) {
            return Ok(());
        }
        let alarm = self.alarm.get().cloned().unwrap_or_default();
        Err(alarm.raise(format!(
            "the ledger lacks the certificate {}, which this process issued",
            row.serial
        )))
    }

    fn row(&self) -> MutexGuard<'_, Option<Arc<LedgerRow>>> {
        self.row.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns whether each row was new. A statement is a round trip, so each one takes many rows.
async fn insert(session: &mut Session, rows: &[LedgerRow]) -> Result<Vec<bool>, StoreError> {
    let mut added = Vec::new();
    for rows in rows.chunks(ROWS_PER_INSERT) {
        let mut values = Vec::new();
        let mut tuples = Vec::new();
        for row in rows {
            let first = values.len() + 1;
            let LedgerRow {
                ca,
                serial,
                cursor,
                request,
                subject_key,
                body,
                mac,
                der,
            } = row;
            values
                .extend([ca, serial, cursor, subject_key, body, mac].map(|text| Value::text(text)));
            values.extend([Value::Text(request.as_deref()), Value::bytes(der)]);
            let places: Vec<_> = (first..=values.len())
                .map(|place| format!("${place}"))
                .collect();
            tuples.push(format!("({})", places.join(", ")));
        }
        let query = format!(
            "INSERT INTO certificates (ca, serial, place, subject_key, body, mac, request, der)
             VALUES {} ON CONFLICT DO NOTHING RETURNING ca, serial, mac",
            tuples.join(", ")
        );
        let new = session.fetch(&query, &values).await?;
        let mut new: HashSet<(String, String, String)> = new.into_iter().collect();
        // The MAC tells a row from a rival with its serial number. Of two equal rows, one is new.
        let identity = |row: &LedgerRow| (row.ca.clone(), row.serial.clone(), row.mac.clone());
        added.extend(rows.iter().map(|row| new.remove(&identity(row))));
    }
    Ok(added)
}
