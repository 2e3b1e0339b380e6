//! Reading the log for a caller.

use std::collections::BTreeMap;
use std::io;

use jiff::Timestamp;
use serde::Serialize;

use super::log::Log;
use super::record::{Fields, Head, Line};
use crate::lines::Lines;

const CHUNK_BYTES: usize = 256 << 10;
/// Bounds how long a caller hears nothing, and how long a search runs on for one that has gone.
const LINES_PER_STEP: usize = 20_000;

/// Which records a search wants. Each field that is set must match.
#[derive(Default, PartialEq, Serialize)]
pub struct Filter {
    /// The hash of a signature, in hex.
    pub signature_sha256: Option<String>,
    /// The hash of a message, in hex.
    pub message_sha256: Option<String>,
    /// More hashes, each of which will do in place of either of those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alternative_sha256: Vec<String>,
    /// The name of a key or CA.
    pub key: Option<String>,
    /// The name of a caller.
    pub identity: Option<String>,
    /// The earliest time.
    pub start_time: Option<Timestamp>,
    /// The first time that is too late.
    pub end_time: Option<Timestamp>,
}

impl Filter {
    fn matches(&self, fields: &Fields) -> bool {
        let agrees = |wanted: &Option<String>, found: Option<&String>| {
            wanted.is_none() || wanted.as_ref() == found
        };
        let digest_agrees = |wanted, found: Option<&String>| {
            agrees(wanted, found)
                || found.is_some_and(|found| self.alternative_sha256.contains(found))
        };
        digest_agrees(&self.signature_sha256, fields.signature_sha256.as_ref())
            && digest_agrees(&self.message_sha256, fields.message_sha256.as_ref())
            && agrees(&self.key, fields.key.as_ref())
            && agrees(&self.identity, Some(&fields.identity))
            && self.start_time.is_none_or(|start| start <= fields.time)
            && self.end_time.is_none_or(|end| fields.time < end)
    }
}

/// What one step of a search found.
pub struct SearchPiece {
    /// The lines that match, which may be none.
    pub lines: Vec<u8>,
    /// How many records have been searched so far.
    pub records_searched: u64,
}

/// A search in progress.
pub struct Search {
    lines: Lines,
    filter: Filter,
    /// These chains are read no further than these records, for which checkpoints vouch.
    ends: BTreeMap<String, Head>,
    records_searched: u64,
}

impl Search {
    /// Starts a search that reads each chain in `ends` no further than its record there. It blocks.
    ///
    /// # Errors
    /// Fails if the folder or the database cannot be read.
    pub fn new(log: &Log, filter: Filter, ends: BTreeMap<String, Head>) -> io::Result<Self> {
        let mut segments = log.segments()?;
        // A replica that has only just started has no checkpoint to end with.
        segments.retain(|segment_info| {
            matches!(log, Log::Folder(_)) || ends.contains_key(&segment_info.chain)
        });
        Ok(Self {
            lines: Lines::of(segments.into_iter().map(|segment_info| segment_info.part)),
            filter,
            ends,
            records_searched: 0,
        })
    }

    /// Searches some more records, or returns `None` at the end. It blocks.
    ///
    /// # Errors
    /// Fails if the folder or the database cannot be read.
    pub fn step(&mut self) -> io::Result<Option<SearchPiece>> {
        let mut lines = Vec::new();
        for _ in 0..LINES_PER_STEP {
            if !self.lines.advance()? {
                if lines.is_empty() {
                    return Ok(None);
                }
                break;
            }
            self.records_searched += 1;
            if self.is_wanted() {
                lines.extend(self.lines.line());
                lines.extend(self.lines.is_unfinished().then_some(b'\n'));
            }
            if lines.len() >= CHUNK_BYTES {
                break;
            }
        }
        Ok(Some(SearchPiece {
            lines,
            records_searched: self.records_searched,
        }))
    }

    fn is_wanted(&self) -> bool {
        let line = self.lines.line();
        let digest = self
            .filter
            .signature_sha256
            .as_ref()
            .or(self.filter.message_sha256.as_ref());
        // Far quicker than parsing every line.
        let has_digest = |digest| {
            let mut digests = self.filter.alternative_sha256.iter().chain([digest]);
            str::from_utf8(line).is_ok_and(|line| digests.any(|digest| line.contains(digest)))
        };
        if !digest.is_none_or(has_digest) {
            return false;
        }
        match Line::parse(line) {
            Some(Line { fields, .. }) => {
                self.ends
                    .get(&fields.chain)
                    .is_none_or(|end| fields.sequence <= end.sequence)
                    && self.filter.matches(&fields)
            }
            // A whole export keeps damage, for whoever verifies it.
            None => self.filter == Filter::default() && !self.lines.is_unfinished(),
        }
    }
}
