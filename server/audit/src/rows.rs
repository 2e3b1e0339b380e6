//! The rows of one segment in the replicas' database. Reading them blocks.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, Read};

use picnic_store::StoreError;
use picnic_store::database::{Access, Database, Session, Value};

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

impl LineGroup {
    /// Sending it again changes nothing. A later release's database is left as it is.
    pub async fn insert(&self, session: &mut Session, chain: &str) -> Result<(), StoreError> {
        let query = "INSERT INTO audit (chain, segment, place, last_record, last_hash, lines)
                     SELECT $1, $2, $3, $4, $5, $6 FROM store WHERE format = 1
                     ON CONFLICT DO NOTHING";
        let [segment, place, last] = [self.segment, self.first, self.last.sequence]
            .map(|number| Value::Number(number as i64));
        let values = [
            Value::text(chain),
            segment,
            place,
            last,
            Value::bytes(&self.last.hash),
            Value::bytes(&self.lines),
        ];
        if session.execute(query, &values).await? == 1 {
            return Ok(());
        }
        let query = "SELECT lines = $4 FROM audit WHERE chain = $1 AND segment = $2 AND place = $3";
        let is_ours = session
            .fetch::<(bool,)>(query, &[values[0], segment, place, values[5]])
            .await?
            == [(true,)];
        is_ours.then_some(()).ok_or_else(|| {
            StoreError::Damaged(format!(
                "it has another format now, or someone else wrote to the chain {chain:?}"
            ))
        })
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
