//! Short-lived rows that replicas share, such as ACME's orders and used nonces. They stay in the
//! database, so their number costs no memory. No backup has them.

use std::io;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::OnceCell;

use crate::database::{Access, Database, Session, Value};
use crate::error::StoreError;
use crate::group_commit::GroupCommit;

/// One removal must not hold the ledger's file for long.
const REMOVED_AT_ONCE: u64 = 1000;

/// One row. The store does not check its MAC; whoever wrote it does.
pub struct ExpiringRow {
    /// Its unique name.
    pub name: String,
    /// When it may be removed, in seconds since 1970.
    pub expires: i64,
    /// Its contents, in JSON.
    pub body: String,
    /// Authenticates the other fields.
    pub mac: String,
}

/// When a row is written.
pub enum Condition {
    /// Always.
    None,
    /// If no row has its name.
    Absent,
    /// If the row of its name still has this MAC.
    Unchanged(String),
}

type Write = (ExpiringRow, Condition);

/// The table of expiring rows. It is created when it is first used.
pub struct Expiring {
    database: Database,
    writes: GroupCommit<Vec<Write>, Result<bool, StoreError>>,
    created: OnceCell<()>,
}

impl Expiring {
    /// Returns the table in `database`, without connecting to it.
    pub(crate) fn new(database: Database) -> io::Result<Self> {
        let runtime = tokio::runtime::Handle::current();
        let written = database.clone();
        let commit = move |calls: &[Vec<Write>]| match runtime.block_on(commit(&written, calls)) {
            Ok(outcomes) => outcomes.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error); calls.len()],
        };
        Ok(Self {
            database,
            writes: GroupCommit::start("picnic-expiring", commit)?,
            created: OnceCell::new(),
        })
    }

    /// Writes each row whose condition holds, in one transaction. Returns, once that is durable,
    /// whether all were written.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn write(&self, rows: Vec<Write>) -> Result<bool, StoreError> {
        self.prepare().await?;
        let stopped = || StoreError::Unavailable("the writer of orders has stopped".to_owned());
        let outcome = self.writes.submit(rows, Duration::ZERO).await;
        outcome.ok_or_else(stopped)?
    }

    /// Finds a row, which may be past its time.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn get(&self, name: &str) -> Result<Option<ExpiringRow>, StoreError> {
        let query = "SELECT * FROM expiring WHERE name = $1";
        Ok(self.fetch(query, &[Value::text(name)]).await?.pop())
    }

    /// Returns, in order, the first rows that are named `folder/…` and follow `folder/after`.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn list(
        &self,
        folder: &str,
        after: &str,
        most: u32,
    ) -> Result<Vec<ExpiringRow>, StoreError> {
        // "0" follows "/".
        let (start, end) = (format!("{folder}/{after}"), format!("{folder}0"));
        let query = "SELECT * FROM expiring WHERE name > $1 AND name < $2 ORDER BY name LIMIT $3";
        let values = [
            Value::text(&start),
            Value::text(&end),
            Value::Number(most.into()),
        ];
        self.fetch(query, &values).await
    }

    /// Removes some of the rows that expired before `time`, and returns whether more may be left.
    ///
    /// # Errors
    /// Fails if the database is unavailable or damaged.
    pub async fn remove_expired(&self, time: Timestamp) -> Result<bool, StoreError> {
        self.prepare().await?;
        // The outer test spares a row that another replica has just renewed.
        let query = "DELETE FROM expiring WHERE expires < $1 AND name IN
                     (SELECT name FROM expiring WHERE expires < $1 ORDER BY expires LIMIT $2)";
        let values = [time.as_second(), REMOVED_AT_ONCE as i64].map(Value::Number);
        let mut session = self.database.session(Access::Statements).await?;
        Ok(session.execute(query, &values).await? == REMOVED_AT_ONCE)
    }

    /// Creates the table, unless it exists.
    ///
    /// # Errors
    /// Fails if the database is unavailable, or does not let this user create it.
    pub async fn prepare(&self) -> Result<(), StoreError> {
        let create = async || {
            let mut session = self.database.session(Access::Write).await?;
            // PostgreSQL asks for the right to create a table even if that exists.
            let is_missing = "SELECT to_regclass('expiring') IS NULL";
            if !session.is_shared() {
                session.script(include_str!("expiring.sql")).await?;
            } else if session.fetch_one::<(bool,)>(is_missing, &[]).await?.0 {
                session
                    .script(include_str!("expiring_postgres.sql"))
                    .await?;
            }
            session.commit().await
        };
        self.created.get_or_try_init(create).await.copied()
    }

    async fn fetch(
        &self,
        query: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<ExpiringRow>, StoreError> {
        self.prepare().await?;
        let rows = self.database.fetch(query, values).await?.into_iter();
        let row = |(name, expires, body, mac)| ExpiringRow {
            name,
            expires,
            body,
            mac,
        };
        Ok(rows.map(row).collect())
    }
}

/// Returns, for each call, whether all its rows were written.
async fn commit(database: &Database, calls: &[Vec<Write>]) -> Result<Vec<bool>, StoreError> {
    let mut writes: Vec<_> = (calls.iter().enumerate())
        .flat_map(|(call, rows)| rows.iter().map(move |write| (call, write)))
        .collect();
    // Replicas lock rows in the same order, so that none waits for one that waits for it.
    writes.sort_by_key(|(_, (row, _))| &row.name);
    let mut outcomes = vec![true; calls.len()];
    let mut session = database.session(Access::Write).await?;
    for (call, (row, condition)) in writes {
        outcomes[call] &= write(&mut session, row, condition).await?;
    }
    session.commit().await.map(|()| outcomes)
}

async fn write(
    session: &mut Session,
    row: &ExpiringRow,
    condition: &Condition,
) -> Result<bool, StoreError> {
    let mut values = vec![
        Value::text(&row.name),
        Value::Number(row.expires),
        Value::text(&row.body),
        Value::text(&row.mac),
    ];
    let statement = match condition {
        Condition::None => {
            "INSERT INTO expiring VALUES ($1, $2, $3, $4)
             ON CONFLICT (name) DO UPDATE SET expires = $2, body = $3, mac = $4"
        }
        Condition::Absent => "INSERT INTO expiring VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        Condition::Unchanged(mac) => {
            values.push(Value::text(mac));
            "UPDATE expiring SET expires = $2, body = $3, mac = $4 WHERE name = $1 AND mac = $5"
        }
    };
    Ok(session.execute(statement, &values).await? == 1)
}
