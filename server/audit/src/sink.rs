//! Where a chain is written.

use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;

use anyhow::{Context, bail};
use picnic_store::database::{Access, Address, Database};
use picnic_store::{RollbackAlarm, StoreError, directory};
use tokio::runtime::Runtime;

use super::files;
use super::record::Head;
use super::recovery::{self, ChainEnd};
use super::segment::{Segment, Tampering};
use crate::rows::{LineGroup, RowId};

pub trait Sink: Send {
    /// Mends what has happened since the last write. Returns any damage that it found.
    fn repair(&mut self) -> io::Result<Option<&'static str>>;

    /// Looks for damage that only an append would find otherwise. The next repair returns it.
    fn inspect(&mut self) {}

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
    /// The last row that is known to be stored. A rollback that loses any row loses this one.
    confirmed: RowId,
    alarm: RollbackAlarm,
    /// What the next repair reports.
    damage: Option<&'static str>,
    /// Its own, so that a commit never waits for the network threads.
    runtime: Option<Runtime>,
}

impl TableSink {
    pub fn new(address: &Address, chain: String, alarm: RollbackAlarm) -> Self {
        Self {
            database: Database::postgres(address, 1),
            chain,
            segment: None,
            unconfirmed: None,
            confirmed: RowId::default(),
            alarm,
            damage: None,
            runtime: None,
        }
    }

    fn confirm(&mut self) -> io::Result<()> {
        let Some(row) = &self.unconfirmed else {
            return Ok(());
        };
        let follows_on = block_on(&mut self.runtime, async {
            let mut session = self.database.session(Access::Statements).await?;
            row.insert(&mut session, &self.chain, self.confirmed).await
        })?;
        if !follows_on {
            return Err(io::Error::other(self.report_rollback()));
        }
        self.confirmed = row.id();
        self.unconfirmed = None;
        Ok(())
    }

    /// Seals the store. The chain goes on after the gap, so that the loss shows for good.
    fn report_rollback(&mut self) -> StoreError {
        const PROBLEM: &str = "the audit log lacks records that this process wrote";
        self.confirmed = RowId::default();
        self.damage = Some(PROBLEM);
        self.alarm.raise(PROBLEM.to_owned())
    }
}

impl Sink for TableSink {
    fn repair(&mut self) -> io::Result<Option<&'static str>> {
        self.confirm().map(|()| self.damage.take())
    }

    fn inspect(&mut self) {
        let is_stored = block_on(&mut self.runtime, async {
            let mut session = self.database.session(Access::Statements).await?;
            self.confirmed.is_stored(&mut session, &self.chain).await
        });
        // The store's lease deals with a database that does not answer.
        if let Ok(false) = is_stored {
            self.report_rollback();
        }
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

fn block_on<T>(
    runtime: &mut Option<Runtime>,
    work: impl Future<Output = Result<T, StoreError>>,
) -> io::Result<T> {
    let runtime = match runtime {
        Some(runtime) => runtime,
        none => none.insert(
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?,
        ),
    };
    runtime.block_on(work).map_err(io::Error::other)
}
