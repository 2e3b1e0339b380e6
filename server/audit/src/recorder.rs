//! Recording events. One thread writes them, in groups.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use picnic_store::database::{Address, Database};
use picnic_store::{GroupCommit, Store};

use crate::failures::Failures;
use crate::log::Log;
use crate::observer::AuditObserver;
use crate::record::Event;
use crate::sink::{FolderSink, Sink, TableSink};
use crate::writer::{Checkpoint, Kind, Writer};

/// The disk or the database refuses the log's records.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the audit log cannot be written")]
pub struct Unwritable;

type Outcome = Result<Option<Checkpoint>, Unwritable>;

enum Entry {
    Record(Box<Event>),
    Checkpoint,
    Inspection,
}

#[derive(Default)]
struct WriterStatus {
    is_failing: AtomicBool,
    has_recorded: AtomicBool,
}

/// This process's end of the log, to which it adds a chain of its own.
pub struct Audit {
    /// Where every chain is kept.
    pub log: Log,
    /// The name of this process's chain.
    pub chain: String,
    status: Arc<WriterStatus>,
    queue: GroupCommit<Entry, Outcome>,
    failures: Failures,
}

impl Audit {
    /// Starts the writer of `chain`, in the shared database if there is one. It blocks.
    ///
    /// # Errors
    /// Fails if the chain is in use or unreadable, or shows that the store was rolled back.
    pub fn open(
        folder: PathBuf,
        shared: Option<&Address>,
        chain: String,
        segment_bytes: u64,
        store: Arc<Store>,
        observer: Arc<dyn AuditObserver>,
    ) -> anyhow::Result<Self> {
        let (log, sink, end): (_, Box<dyn Sink>, _) = match shared {
            Some(address) => {
                let sink = TableSink::new(address, chain.clone(), store.rollback_alarm());
                (
                    Log::Table(Database::postgres(address, 1)),
                    Box::new(sink),
                    Default::default(),
                )
            }
            None => {
                let (sink, end) = FolderSink::open(folder.join(&chain))?;
                (Log::Folder(folder), Box::new(sink), end)
            }
        };
        let mut writer = Writer::open(
            sink,
            end,
            chain.clone(),
            segment_bytes,
            store,
            observer.clone(),
        )?;

        let status = Arc::new(WriterStatus::default());
        let shared_status = status.clone();
        let queue = GroupCommit::start("picnic-audit", move |group| {
            commit(&mut writer, group, &shared_status, &*observer)
        })?;
        Ok(Self {
            log,
            chain,
            status,
            queue,
            failures: Failures::default(),
        })
    }

    /// Returns whether the last commit succeeded.
    pub fn is_writable(&self) -> bool {
        !self.status.is_failing.load(Ordering::Relaxed)
    }

    /// Returns whether this process has recorded anything.
    pub fn has_recorded(&self) -> bool {
        self.status.has_recorded.load(Ordering::Relaxed)
    }

    /// Records an event, and returns once it is durable.
    ///
    /// # Errors
    /// Fails if the log cannot be written.
    pub async fn record(&self, event: Event) -> Result<(), Unwritable> {
        self.record_for_call(event, Duration::ZERO).await
    }

    /// As [`Audit::record`], for a call that has taken `age` so far. Under load, an older call waits
    /// longer to share a flush.
    ///
    /// # Errors
    /// Fails if the log cannot be written.
    pub async fn record_for_call(&self, event: Event, age: Duration) -> Result<(), Unwritable> {
        self.submit(Entry::Record(event.into()), age)
            .await
            .map(drop)
    }

    /// Signs the chain as far as it goes. Returns `None` if the store is sealed.
    ///
    /// # Errors
    /// Fails if the log cannot be written.
    pub async fn checkpoint(&self) -> Outcome {
        self.submit(Entry::Checkpoint, Duration::ZERO).await
    }

    /// Seals the store if a shared database has lost records of this chain, as each write does too.
    pub async fn check_own_rows(&self) {
        if let Log::Table(_) = self.log {
            drop(self.submit(Entry::Inspection, Duration::ZERO).await);
        }
    }

    /// Records a call that failed, without waiting. In a flood it is only counted.
    pub fn record_failure(&self, event: Event) {
        if !self.failures.allows_record() {
            self.failures.count(&event);
        } else if let Err(Entry::Record(event)) = self.queue.try_submit(Entry::Record(event.into()))
        {
            self.failures.count(&event);
        }
    }

    /// Records the failures that have only been counted.
    ///
    /// # Errors
    /// Fails if the log cannot be written.
    pub async fn summarise_failures(&self) -> Result<(), Unwritable> {
        match self.failures.take_summary() {
            Some(summary) => self.record(summary).await,
            None => Ok(()),
        }
    }

    async fn submit(&self, entry: Entry, age: Duration) -> Outcome {
        self.queue
            .submit(entry, age)
            .await
            .unwrap_or(Err(Unwritable))
    }
}

fn commit(
    writer: &mut Writer,
    group: &[Entry],
    status: &WriterStatus,
    observer: &dyn AuditObserver,
) -> Vec<Outcome> {
    let start = Instant::now();
    let events = group.iter().filter_map(|entry| match entry {
        Entry::Record(event) => Some(&**event),
        Entry::Checkpoint | Entry::Inspection => None,
    });
    let event_count = events.clone().count();
    if group.iter().all(|entry| matches!(entry, Entry::Inspection)) {
        writer.inspect();
    }
    let kind = if group.iter().any(|entry| matches!(entry, Entry::Checkpoint)) {
        Kind::Checkpoint
    } else {
        Kind::Record
    };
    let committed = writer.commit(events, kind);
    if event_count > 0 || committed.is_err() {
        observer.committed(start.elapsed(), committed.is_ok());
        status
            .has_recorded
            .fetch_or(event_count > 0, Ordering::Relaxed);
        let was_failing = status
            .is_failing
            .swap(committed.is_err(), Ordering::Relaxed);
        match (&committed, was_failing) {
            (Err(cause), false) => {
                tracing::error!(%cause, "the audit log cannot be written, so nothing is signed or changed")
            }
            (Ok(_), true) => tracing::info!("the audit log can be written again"),
            _ => (),
        }
    }
    let outcome = |entry: &Entry| match (&committed, entry) {
        (Err(_), _) => Err(Unwritable),
        (Ok(_), Entry::Record(_) | Entry::Inspection) => Ok(None),
        (Ok(checkpoint), Entry::Checkpoint) => Ok(checkpoint.clone()),
    };
    group.iter().map(outcome).collect()
}
