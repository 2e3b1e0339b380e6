//! Finding where a chain ends, when its writer starts.

use std::io;
use std::path::{Path, PathBuf};

use super::files;
use super::record::{Head, Line};
use super::segment::Segment;
use crate::lines::Lines;
use crate::part::Part;

#[derive(Default)]
pub struct ChainEnd {
    pub head: Head,
    /// `None` if the next record must start a new segment.
    pub segment: Option<Segment>,
    pub damage: Option<String>,
    pub torn_bytes: usize,
    pub unsigned_records: u64,
    /// Of the store, at the last checkpoint.
    pub store_revision: i64,
}

impl ChainEnd {
    pub fn of(chain: &Path) -> io::Result<Self> {
        let mut end = Self::default();
        let mut paths = files::segments(chain)?;
        paths.retain(|path| !path.metadata().is_ok_and(|file| file.len() == 0));
        // A crash can tear the first record of a segment, which then says nothing of the head.
        while let Some(path) = paths.pop().filter(|_| end.head.sequence == 0) {
            end.read(path)?;
        }
        Ok(end)
    }

    /// A torn last line is dropped. A segment with any other damage is left as it is.
    fn read(&mut self, path: PathBuf) -> io::Result<()> {
        let mut lines = Lines::of_file(&path);
        let mut len = 0;
        let mut has_line_end = true;
        while lines.advance()? {
            let line = Line::parse(lines.line());
            if line.is_none() && lines.is_unfinished() {
                self.torn_bytes += lines.line().len();
                break;
            }
            let fits =
                |line: &Line| line.is_intact && (len == 0 || line.predecessor() == self.head);
            if !line.as_ref().is_some_and(fits) {
                self.damage.get_or_insert_with(|| {
                    format!("{} is damaged, or out of order", lines.position())
                });
            }
            if let Some(line) = line.filter(|line| line.head.sequence > self.head.sequence) {
                self.unsigned_records = if line.signature.is_some() {
                    0
                } else {
                    self.unsigned_records + 1
                };
                self.store_revision = line
                    .fields
                    .details
                    .store_revision
                    .unwrap_or(self.store_revision);
                self.head = line.head;
            }
            len += lines.line().len() as u64;
            has_line_end = !lines.is_unfinished();
        }
        match len {
            _ if self.damage.is_some() || !has_line_end => (),
            0 => std::fs::remove_file(path)?,
            _ => self.segment = Some(Segment::resume(&path, len)?),
        }
        Ok(())
    }
}

/// Whether the chain still has this record.
pub fn has(chain: &Path, record: Head) -> io::Result<bool> {
    if record == Head::default() {
        return Ok(true);
    }
    let own = files::segment_path(chain, record.sequence);
    let digits = hex::encode(record.hash);
    let mut lines = Lines::of(
        files::segments(chain)?
            .into_iter()
            .rfind(|path| *path <= own)
            .map(Part::File),
    );
    while lines.advance()? {
        let is_candidate = str::from_utf8(lines.line()).is_ok_and(|line| line.contains(&digits));
        if is_candidate
            && Line::parse(lines.line()).is_some_and(|line| line.is_intact && line.head == record)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
