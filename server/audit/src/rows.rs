//! The rows of one segment in the replicas' database. Reading them blocks.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, Read};

use picnic_store::database::{Access, Database, Session, Value};
use picnic_store::{LATEST_FORMAT, StoreError};

use crate::record::Head;

/// One segment.
#[derive(Clone)]
pub struct Rows {
    pub(crate) database: Database,
    pub(crate) chain: String,
    pub(crate) segment: i64,
}

pub struct LineGroup {
    pub segment: u64,
    /// The number of its first record, which orders a segment's rows. Its column is `place`.
    pub first: u64,
    pub last: Head,
    pub lines: Vec<u8>,
}

/// Where a row is in its chain. No row is at the default, since records count from 1.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct RowId {
    segment: i64,
    place: i64,
}

impl LineGroup {
    pub fn id(&self) -> RowId {
        RowId {
            segment: self.segment as i64,
            place: self.first as i64,
        }
    }

    /// Stores the row, or returns false if the database lacks `previous`. Sending it again changes
    /// nothing. A later release's database is left as it is.
    pub async fn insert(
        &self,
        session: &mut Session,
        chain: &str,
        previous: RowId,
    ) -> Result<bool, StoreError> {
        // A first try may have been committed here, yet never have reached a synchronous standby.
        // Only a statement that writes waits for that, so a second try writes the row again.
        let query = "INSERT INTO audit (chain, segment, place, last_record, last_hash, lines)
                     SELECT $1, $2, $3, $4, $5, $6 FROM store WHERE format <= $9 AND ($8 = 0 OR
                       EXISTS (SELECT FROM audit WHERE chain = $1 AND segment = $7 AND place = $8))
                     ON CONFLICT (chain, segment, place) DO UPDATE SET last_record = $4
                     WHERE audit.lines = $6";
        let RowId { segment, place } = self.id();
        let values = [
            Value::text(chain),
            Value::Number(segment),
            Value::Number(place),
            Value::Number(self.last.sequence as i64),
            Value::bytes(&self.last.hash),
            Value::bytes(&self.lines),
            Value::Number(previous.segment),
            Value::Number(previous.place),
            Value::Number(LATEST_FORMAT.into()),
        ];
        if session.execute(query, &values).await? == 1 {
            return Ok(true);
        }
        if !previous.is_stored(session, chain).await? {
            return Ok(false);
        }
        Err(StoreError::Damaged(format!(
            "it has another format now, or someone else wrote to the chain {chain:?}"
        )))
    }
}

impl RowId {
    /// Returns true for the default, which stands for the start of a chain.
    pub async fn is_stored(self, session: &mut Session, chain: &str) -> Result<bool, StoreError> {
        if self == Self::default() {
            return Ok(true);
        }
        let query = "SELECT place FROM audit WHERE chain = $1 AND segment = $2 AND place = $3";
        let values = [
            Value::text(chain),
            Value::Number(self.segment),
            Value::Number(self.place),
        ];
        Ok(!session.fetch::<(i64,)>(query, &values).await?.is_empty())
    }
}

impl Rows {
    pub fn reader(&self) -> impl Read + use<> {
        Reader {
            rows: self.clone(),
            after: i64::MIN,
            page: VecDeque::new(),
        }
    }

    pub fn remove(&self) -> io::Result<()> {
        wait(async {
            let values = [Value::text(&self.chain), Value::Number(self.segment)];
            let mut session = self.database.session(Access::Statements).await?;
            session
                .execute(
                    "DELETE FROM audit WHERE chain = $1 AND segment = $2",
                    &values,
                )
                .await
                .map(drop)
        })
    }
}

impl fmt::Display for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "segment {} of the chain {:?}", self.segment, self.chain)
    }
}

struct Reader {
    rows: Rows,
    after: i64,
    page: VecDeque<u8>,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.page.is_empty() {
            let rest = "FROM audit WHERE chain = $1 AND segment = $2 AND place > $3";
            let query = format!(
                "SELECT place, lines {rest} AND place < (SELECT min(place) {rest}) + 2048 ORDER \
                 BY place"
            );
            let Rows {
                database,
                chain,
                segment,
            } = &self.rows;
            let values = [
                Value::text(chain),
                Value::Number(*segment),
                Value::Number(self.after),
            ];
            let rows = wait(database.fetch::<(i64, Vec<u8>)>(&query, &values))?;
            let Some(&(last, _)) = rows.last() else {
                let query = "SELECT place FROM audit WHERE chain = $1 AND segment = $2 LIMIT 1";
                if wait(database.fetch::<(i64,)>(query, &values[..2]))?.is_empty() {
                    return Err(io::Error::other("it was archived meanwhile; try again"));
                }
                break;
            };
            self.after = last;
            rows.iter().for_each(|(_, lines)| self.page.extend(lines));
        }
        self.page.read(buffer)
    }
}

pub fn wait<T>(work: impl Future<Output = Result<T, StoreError>>) -> io::Result<T> {
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(work))
        .map_err(io::Error::other)
}
