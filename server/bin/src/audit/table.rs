//! The log in the replicas' database: a row for each group of lines. Everything here blocks.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::io::{self, Read};

use picnic_store::StoreError;
use picnic_store::database::{Access, Database, Session, Value};

use super::log::{Lines, Listed, Part};
use super::record::{Head, Line};

/// The size of the rows that a file's lines are copied into.
const COPY_BYTES: usize = 256 << 10;

/// One segment.
#[derive(Clone)]
pub struct Rows {
    database: Database,
    chain: String,
    segment: i64,
}

pub struct LineGroup {
    pub segment: u64,
    /// Orders a segment's rows. It is the number of the first record.
    pub place: u64,
    pub last: Head,
    pub lines: Vec<u8>,
}

impl LineGroup {
    /// Sending it again changes nothing. A later release's database is left as it is.
    pub async fn insert(&self, session: &mut Session, chain: &str) -> Result<(), StoreError> {
        let query = "INSERT INTO audit (chain, segment, place, last_record, last_hash, lines)
                     SELECT $1, $2, $3, $4, $5, $6 FROM store WHERE format = 1 ON CONFLICT DO NOTHING";
        let [segment, place, last] = [self.segment, self.place, self.last.sequence]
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
        let is_ours =
            session.fetch::<(bool,)>(query, &[values[0], segment, place, values[5]]).await?
                == [(true,)];
        is_ours.then_some(()).ok_or_else(|| {
            StoreError::Damaged(format!(
                "it has another format now, or someone else wrote to the chain {chain:?}"
            ))
        })
    }
}

/// Steps through the index from each segment to the next, and reads nothing between.
pub fn segments(database: &Database) -> io::Result<Vec<Listed>> {
    let query = "WITH RECURSIVE found AS (
        (SELECT chain, segment FROM audit ORDER BY chain, segment LIMIT 1) UNION ALL
        SELECT step.* FROM found, LATERAL (SELECT chain, segment FROM audit
          WHERE (chain, segment) > (found.chain, found.segment) ORDER BY chain, segment LIMIT 1) AS step
        ) SELECT * FROM found ORDER BY chain, segment";
    let listed =
        wait(database.fetch::<(String, i64)>(query, &[]))?.into_iter().map(|(chain, segment)| {
            let part =
                Part::Rows(Rows { database: database.clone(), chain: chain.clone(), segment });
            Listed { chain, first: Some(segment as u64), part }
        });
    Ok(listed.collect())
}

/// The last record of each chain.
pub fn heads(database: &Database) -> io::Result<BTreeMap<String, Head>> {
    let (select, last) = (
        "SELECT chain, last_record, last_hash FROM audit",
        "ORDER BY chain DESC, segment DESC, place DESC LIMIT 1",
    );
    let query = format!(
        "WITH RECURSIVE found AS (({select} {last}) UNION ALL
         SELECT step.* FROM found, LATERAL ({select} WHERE chain < found.chain {last}) AS step) SELECT * FROM found"
    );
    let heads = wait(database.fetch::<(String, i64, Vec<u8>)>(&query, &[]))?.into_iter();
    let head = |sequence, hash: Vec<u8>| Head {
        sequence: sequence as u64,
        hash: hash.try_into().unwrap_or_default(),
    };
    Ok(heads.map(|(chain, sequence, hash)| (chain, head(sequence, hash))).collect())
}

/// Copies a segment byte for byte, with any damage that it has. Returns its number of lines.
pub fn copy(Listed { chain, first, part }: Listed, session: &mut Session) -> io::Result<u64> {
    let first =
        first.ok_or_else(|| io::Error::other(format!("{part} is not a segment; move it away")))?;
    let mut row =
        LineGroup { segment: first, place: first, last: Head::default(), lines: Vec::new() };
    let (mut lines, mut count) = (Lines::of([part]), 0);
    while lines.advance()? {
        if row.lines.len() >= COPY_BYTES && !lines.is_unfinished() {
            wait(row.insert(session, &chain))?;
            (row.place, row.lines) = (first + count, Vec::new());
        }
        row.lines.extend(lines.line());
        row.last = Line::parse(lines.line()).map_or(row.last, |line| line.head);
        count += 1;
    }
    if !row.lines.is_empty() {
        wait(row.insert(session, &chain))?;
    }
    Ok(count)
}

impl Rows {
    pub fn reader(&self) -> impl Read + use<> {
        Reader { rows: self.clone(), after: i64::MIN, page: VecDeque::new() }
    }

    pub fn remove(&self) -> io::Result<()> {
        wait(async {
            let values = [Value::text(&self.chain), Value::Number(self.segment)];
            let mut session = self.database.session(Access::Statements).await?;
            session
                .execute("DELETE FROM audit WHERE chain = $1 AND segment = $2", &values)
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
                "SELECT place, lines {rest} AND place < (SELECT min(place) {rest}) + 2048 ORDER BY place"
            );
            let Rows { database, chain, segment } = &self.rows;
            let values = [Value::text(chain), Value::Number(*segment), Value::Number(self.after)];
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

fn wait<T>(work: impl Future<Output = Result<T, StoreError>>) -> io::Result<T> {
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(work))
        .map_err(io::Error::other)
}
