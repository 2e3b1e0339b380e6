//! Signed statements of where every chain ends, since a replica's checkpoints cover only its own.

use std::collections::BTreeMap;
use std::io;

use jiff::Timestamp;

use super::key::AuditKey;
use super::record::{self, CHECKPOINT, Event, Head};

/// Keeps a record under 64 KiB.
const CHAINS_IN_ONE_RECORD: usize = 200;

/// Signs `heads` as a short chain of its own, which the caller keeps and the log does not.
///
/// # Errors
/// Fails if the random source or the signing does.
pub fn lines(
    heads: &BTreeMap<String, Head>,
    key: &AuditKey,
    now: Timestamp,
) -> io::Result<Vec<u8>> {
    let chain = format!(
        "witness-{:016x}",
        getrandom::u64().map_err(io::Error::other)?
    );
    let mut lines = Vec::new();
    let mut head = Head::default();
    for some in heads
        .iter()
        .collect::<Vec<_>>()
        .chunks(CHAINS_IN_ONE_RECORD)
    {
        let event =
            Event::own(CHECKPOINT).with("heads", some.iter().copied().collect::<BTreeMap<_, _>>());
        head = record::append(&mut lines, &chain, head, now, &event, Some(key))?;
    }
    Ok(lines)
}
