//! The log in the replicas' database: a row for each group of lines. Everything here blocks.

use std::collections::BTreeMap;
use std::io;

use picnic_store::database::{Database, Session};

use super::record::{Head, Line};
use crate::lines::Lines;
use crate::part::{Part, SegmentInfo};
use crate::rows::{LineGroup, RowId, Rows, wait};

/// The size of the rows that a file's lines are copied into.
const COPY_BYTES: usize = 256 << 10;

/// Steps through the index from each segment to the next, and reads nothing between.
pub(crate) fn segments(database: &Database) -> io::Result<Vec<SegmentInfo>> {
    let query = "WITH RECURSIVE found AS (
        (SELECT chain, segment FROM audit ORDER BY chain, segment LIMIT 1) UNION ALL
        SELECT step.* FROM found, LATERAL (SELECT chain, segment FROM audit
          WHERE (chain, segment) > (found.chain, found.segment) ORDER BY chain, segment LIMIT 1) \
                 AS step
        ) SELECT * FROM found ORDER BY chain, segment";
    let segment_info = wait(database.fetch::<(String, i64)>(query, &[]))?
        .into_iter()
        .map(|(chain, segment)| {
            let part = Part::Rows(Rows {
                database: database.clone(),
                chain: chain.clone(),
                segment,
            });
            SegmentInfo {
                chain,
                first: Some(segment as u64),
                part,
            }
        });
    Ok(segment_info.collect())
}

/// Returns the last record of each chain.
///
/// # Errors
/// Fails if the database cannot be read.
pub fn heads(database: &Database) -> io::Result<BTreeMap<String, Head>> {
    let select = "SELECT chain, last_record, last_hash FROM audit";
    let last = "ORDER BY chain DESC, segment DESC, place DESC LIMIT 1";
    let query = format!(
        "WITH RECURSIVE found AS (({select} {last}) UNION ALL
         SELECT step.* FROM found, LATERAL ({select} WHERE chain < found.chain {last}) AS step) \
         SELECT * FROM found"
    );
    let heads = wait(database.fetch::<(String, i64, Vec<u8>)>(&query, &[]))?.into_iter();
    let head = |sequence, hash: Vec<u8>| Head {
        sequence: sequence as u64,
        hash: hash.try_into().unwrap_or_default(),
    };
    Ok(heads
        .map(|(chain, sequence, hash)| (chain, head(sequence, hash)))
        .collect())
}

/// Copies a segment into the database byte for byte, with any damage that it has, and returns its
/// number of lines.
///
/// # Errors
/// Fails if the segment is misnamed or unreadable, or the database refuses.
pub fn copy(
    SegmentInfo { chain, first, part }: SegmentInfo,
    session: &mut Session,
) -> io::Result<u64> {
    let first =
        first.ok_or_else(|| io::Error::other(format!("{part} is not a segment; move it away")))?;
    let mut row = LineGroup {
        segment: first,
        first,
        last: Head::default(),
        lines: Vec::new(),
    };
    let mut lines = Lines::of([part]);
    let mut count = 0;
    while lines.advance()? {
        if row.lines.len() >= COPY_BYTES && !lines.is_unfinished() {
            wait(row.insert(session, &chain, RowId::default()))?;
            row.first = first + count;
            row.lines = Vec::new();
        }
        row.lines.extend(lines.line());
        row.last = Line::parse(lines.line()).map_or(row.last, |line| line.head);
        count += 1;
    }
    if !row.lines.is_empty() {
        wait(row.insert(session, &chain, RowId::default()))?;
    }
    Ok(count)
}
