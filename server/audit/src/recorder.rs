//! Recording events. One thread writes them, in groups.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use picnic_store::Store;
use picnic_store::database::{Address, Database};
use tokio::sync::{mpsc, oneshot};

use crate::failures::Failures;
use crate::log::Log;
use crate::observer::AuditObserver;
use crate::record::Event;
use crate::sink::{FolderSink, Sink, TableSink};
use crate::writer::{Checkpoint, Kind, Writer};

/// Events that may wait for the disk.
const QUEUE: usize = 4096;
/// Under load, the rest of a worker's batch is this close behind its first record.
const GROUP_COMMIT_DELAY: Duration = Duration::from_micros(200);

/// The disk or the database refuses the log's records.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the audit log cannot be written")]
pub struct Unwritable;

type Outcome = Result<Option<Checkpoint>, Unwritable>;

struct Entry {
    event: Option<Event>,
    kind: Kind,
    reply: Option<oneshot::Sender<Outcome>>,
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
    queue: mpsc::Sender<Entry>,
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
                let sink = TableSink::new(address, chain.clone());
                (Log::Table(Database::postgres(address, 1)), Box::new(sink), Default::default())
            }
            None => {
                let (sink, end) = FolderSink::open(folder.join(&chain))?;
                (Log::Folder(folder), Box::new(sink), end)
            }
        };
        let writer =
            Writer::open(sink, end, chain.clone(), segment_bytes, store, observer.clone())?;
        let (queue, entries) = mpsc::channel(QUEUE);
        let status = Arc::new(WriterStatus::default());
        let shared_status = status.clone();
        std::thread::Builder::new()
            .name("picnic-audit".to_owned())
            .spawn(move || write(writer, entries, &shared_status, &*observer))?;
        Ok(Self { log, chain, status, queue, failures: Failures::default() })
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
        self.submit(Some(event), Kind::Record).await.map(drop)
    }

    /// Signs the chain as far as it goes. Returns `None` if the store is sealed.
    ///
    /// # Errors
    /// Fails if the log cannot be written.
    pub async fn checkpoint(&self) -> Outcome {
        self.submit(None, Kind::Checkpoint).await
    }

    /// Records a call that failed, without waiting. In a flood it is only counted.
    pub fn record_failure(&self, event: Event) {
        match self.queue.try_reserve() {
            Ok(permit) if self.failures.allows_record() => {
                permit.send(Entry { event: Some(event), kind: Kind::Record, reply: None })
            }
            _ => self.failures.count(&event),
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

    async fn submit(&self, event: Option<Event>, kind: Kind) -> Outcome {
        let (reply, outcome) = oneshot::channel();
        self.queue.send(Entry { event, kind, reply: Some(reply) }).await.map_err(|_| Unwritable)?;
        outcome.await.unwrap_or(Err(Unwritable))
    }
}

/// Whatever arrives during one flush goes out with the next.
fn write(
    mut writer: Writer,
    mut entries: mpsc::Receiver<Entry>,
    status: &WriterStatus,
    observer: &dyn AuditObserver,
) {
    let (mut group, mut is_busy) = (Vec::new(), false);
    while entries.blocking_recv_many(&mut group, QUEUE) > 0 {
        if is_busy {
            std::thread::sleep(GROUP_COMMIT_DELAY);
            group.extend(std::iter::from_fn(|| entries.try_recv().ok()).take(QUEUE));
        }
        is_busy = group.len() > 1;
        let start = Instant::now();
        let is_signed = group.iter().any(|entry| entry.kind == Kind::Checkpoint);
        let events = group.iter().filter_map(|entry| entry.event.as_ref());
        let has_events = events.clone().next().is_some();
        let outcome =
            writer.commit(events, if is_signed { Kind::Checkpoint } else { Kind::Record });
        if has_events || outcome.is_err() {
            observer.committed(start.elapsed(), outcome.is_ok());
            status.has_recorded.fetch_or(has_events, Ordering::Relaxed);
            match (&outcome, status.is_failing.swap(outcome.is_err(), Ordering::Relaxed)) {
                (Err(cause), false) => {
                    tracing::error!(%cause, "the audit log cannot be written, so nothing is signed or changed")
                }
                (Ok(_), true) => tracing::info!("the audit log can be written again"),
                _ => (),
            }
        }
        for Entry { kind, reply, .. } in group.drain(..) {
            let checkpoint = |checkpoint: &Option<Checkpoint>| {
                checkpoint.as_ref().filter(|_| kind == Kind::Checkpoint).cloned()
            };
            // A caller that has gone needs no answer.
            drop(
                reply.map(|reply| {
                    reply.send(outcome.as_ref().map(checkpoint).map_err(|_| Unwritable))
                }),
            );
        }
    }
}
