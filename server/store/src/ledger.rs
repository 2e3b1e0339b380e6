//! The certificates that were issued. They only ever grow, and can be far more than memory holds,
//! so they stay in the database.

use std::io;

use serde::{Deserialize, Serialize};

use crate::database::{Access, Database, Session, Value};
use crate::error::StoreError;
use crate::group_commit::GroupCommit;

const FORMAT: i64 = 1;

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
        let commit = move |rows: &[LedgerRow]| match runtime.block_on(add_all(&written, rows)) {
            Ok(added) => added.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error); rows.len()],
        };
        Ok(Self {
            database,
            additions: GroupCommit::start("picnic-ledger", commit)?,
        })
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
    /// Fails if the database is unavailable or damaged.
    pub async fn add(&self, row: LedgerRow) -> Result<bool, StoreError> {
        let stopped = || StoreError::Unavailable("the ledger's writer has stopped".to_owned());
        self.additions.submit(row).await.ok_or_else(stopped)?
    }

    /// Adds rows in one transaction, and returns whether each was new.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn add_all(&self, rows: &[LedgerRow]) -> Result<Vec<bool>, StoreError> {
        add_all(&self.database, rows).await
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

async fn add_all(database: &Database, rows: &[LedgerRow]) -> Result<Vec<bool>, StoreError> {
    let mut session = database.session(Access::Write).await?;
    let added = insert(&mut session, rows).await?;
    session.commit().await.map(|()| added)
}

async fn insert(session: &mut Session, rows: &[LedgerRow]) -> Result<Vec<bool>, StoreError> {
    let query = "INSERT INTO certificates (ca, serial, place, subject_key, body, mac, request, \
                 der)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING";
    let mut added = Vec::new();
    for LedgerRow {
        ca,
        serial,
        cursor,
        request,
        subject_key,
        body,
        mac,
        der,
    } in rows
    {
        let texts = [ca, serial, cursor, subject_key, body, mac].map(|text| Value::text(text));
        let values = [
            &texts[..],
            &[Value::Text(request.as_deref()), Value::bytes(der)],
        ]
        .concat();
        added.push(session.execute(query, &values).await? == 1);
    }
    Ok(added)
}
