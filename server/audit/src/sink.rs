//! Where a chain is written.

use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;

use anyhow::{Context, bail};
use picnic_store::database::{Access, Address, Database};
use picnic_store::directory;
use tokio::runtime::Runtime;

use super::files;
use super::record::Head;
use super::recovery::{self, ChainEnd};
use super::segment::{Segment, Tampering};
use crate::rows::LineGroup;

pub trait Sink: Send {
    /// Mends what has happened since the last write. Returns any damage that it found.
    fn repair(&mut self) -> io::Result<Option<&'static str>>;

    fn has(&self, record: Head) -> io::Result<bool>;

    fn segment_len(&self) -> u64;

    /// The next lines start another.
    fn close_segment(&mut self);

    /// Returns once the records from `first` to `last` are durable.
    fn append(&mut self, first: u64, last: Head, lines: Vec<u8>) -> io::Result<()>;

    /// Whether the lines of an append that failed stay in the chain.
    fn keeps_failures(&self) -> bool;
}

pub struct FolderSink {
    folder: PathBuf,
    segment: Option<Segment>,
    _lock: File,
}

impl FolderSink {
    /// Goes on from where the chain ends.
    pub fn open(folder: PathBuf) -> anyhow::Result<(Self, ChainEnd)> {
        let name = folder.display();
        let lock = directory::create_folders(&folder).and_then(|()| File::open(&folder));
        let lock = lock.with_context(|| format!("cannot create the audit log in {name}"))?;
        match lock.try_lock() {
            Ok(()) => (),
            Err(TryLockError::WouldBlock) => {
                bail!("another picnicd is writing the audit log in {name}; wait until it ends")
            }
            Err(TryLockError::Error(cause)) => bail!("cannot lock {name}: {cause}"),
        }
        let mut end = ChainEnd::of(&folder)
            .with_context(|| format!("cannot open the audit log in {name}"))?;
        Ok((
            Self {
                folder,
                segment: end.segment.take(),
                _lock: lock,
            },
            end,
        ))
    }
}

impl Sink for FolderSink {
    fn repair(&mut self) -> io::Result<Option<&'static str>> {
        let Some(segment) = &mut self.segment else {
            return Ok(None);
        };
        Ok(match segment.tampering()? {
            None => None,
            Some(Tampering::Unlinked) => {
                segment.relink()?;
                Some("the open segment was removed or replaced, and has been written again")
            }
            Some(Tampering::Resized) => {
                self.segment = None;
                Some("the open segment was cut short or added to")
            }
        })
    }

    fn has(&self, record: Head) -> io::Result<bool> {
        recovery::has(&self.folder, record)
    }

    fn segment_len(&self) -> u64 {
        self.segment.as_ref().map_or(0, Segment::len)
    }

    fn close_segment(&mut self) {
        self.segment = None;
    }

    fn append(&mut self, first: u64, _: Head, lines: Vec<u8>) -> io::Result<()> {
        let segment = match &mut self.segment {
            Some(segment) => segment,
            none => none.insert(Segment::create(files::segment_path(&self.folder, first))?),
        };
        segment.append(&lines)
    }

    fn keeps_failures(&self) -> bool {
        false
    }
}

/// A new chain, whose name no other process has.
pub struct TableSink {
    database: Database,
    chain: String,
    /// Its first record, and its length.
    segment: Option<(u64, u64)>,
    /// A row whose insert failed may have been stored, or be yet. Only the same row can follow it.
    unconfirmed: Option<LineGroup>,
    /// Its own, so that a commit never waits for the network threads.
    runtime: Option<Runtime>,
}

impl TableSink {
    pub fn new(address: &Address, chain: String) -> Self {
        Self {
            database: Database::postgres(address, 1),
            chain,
            segment: None,
            unconfirmed: None,
            runtime: None,
        }
    }

    fn confirm(&mut self) -> io::Result<()> {
        let Some(row) = &self.unconfirmed else {
            return Ok(());
        };
        let runtime = match &mut self.runtime {
            Some(runtime) => runtime,
            none => none.insert(
                tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()?,
            ),
        };
        let insert = async {
            row.insert(
                &mut self.database.session(Access::Statements).await?,
                &self.chain,
            )
            .await
        };
        runtime.block_on(insert).map_err(io::Error::other)?;
        self.unconfirmed = None;
        Ok(())
    }
}

impl Sink for TableSink {
    fn repair(&mut self) -> io::Result<Option<&'static str>> {
        self.confirm().map(|()| None)
    }

    fn has(&self, record: Head) -> io::Result<bool> {
        Ok(record == Head::default())
    }

    fn segment_len(&self) -> u64 {
        self.segment.map_or(0, |(_, len)| len)
    }

    fn close_segment(&mut self) {
        self.segment = None;
    }

    fn append(&mut self, first: u64, last: Head, lines: Vec<u8>) -> io::Result<()> {
        let (segment, len) = self.segment.get_or_insert((first, 0));
        *len += lines.len() as u64;
        self.unconfirmed = Some(LineGroup {
            segment: *segment,
            first,
            last,
            lines,
        });
        self.confirm()
    }

    fn keeps_failures(&self) -> bool {
        true
    }
}
