//! The audit log: a hash chain of JSON lines with signed checkpoints, committed in groups.

mod failures;
pub mod files;
mod key;
mod log;
mod record;
mod recovery;
pub mod search;
mod segment;
mod sink;
pub mod table;
pub mod verify;
pub mod witness;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use picnic_store::database::{Address, Database};
use picnic_store::{Record, Store};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use failures::Failures;
use sink::{FolderSink, Sink, TableSink};
use writer::{Kind, Writer};

pub use key::{AuditKey, AuditPublicKey};
pub use log::{Lines, Listed, Log, Part};
pub use record::{Actor, Event, Head, Line, sha256};
pub use writer::Checkpoint;

/// Events that may wait for the disk.
const QUEUE: usize = 4096;
/// Under load, the rest of a worker's batch is this close behind its first record.
const GATHERING: Duration = Duration::from_micros(200);

/// A checkpoint of the chain that it is named for. It shows a log that was cut short or removed.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Anchor(pub Head);

impl Record for Anchor {
    const KIND: &str = "audit-anchor";
}

/// The last record of its chain that was moved to an archive.
#[derive(Serialize, Deserialize)]
pub struct Archived(pub Head);

impl Record for Archived {
    const KIND: &str = "audit-archived";
}

/// The last record of a chain whose writer has stopped for good.
#[derive(Serialize, Deserialize)]
pub struct Ended(pub Head);

impl Record for Ended {
    const KIND: &str = "audit-ended";
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("the audit log cannot be written")]
pub struct Unwritable;

/// What the log tells the metrics.
pub struct Health {
    pub failing: Gauge,
    pub damage: Counter,
    pub records: Counter,
    pub bytes: Counter,
    pub commit_seconds: Histogram,
}

type Outcome = Result<Option<Checkpoint>, Unwritable>;

struct Entry {
    event: Option<Event>,
    kind: Kind,
    reply: Option<oneshot::Sender<Outcome>>,
}

pub struct Audit {
    pub log: Log,
    pub chain: String,
    pub health: Arc<Health>,
    queue: mpsc::Sender<Entry>,
    failures: Failures,
}

impl Audit {
    /// Starts the writer of `chain`, in the shared database if there is one. It ends when this is dropped. Blocks.
    pub fn open(
        folder: PathBuf,
        shared: Option<&Address>,
        chain: String,
        segment_bytes: u64,
        store: Arc<Store>,
    ) -> anyhow::Result<Self> {
        let health = Arc::new(Health {
            failing: Gauge::default(),
            damage: Counter::default(),
            records: Counter::default(),
            bytes: Counter::default(),
            commit_seconds: Histogram::new(crate::telemetry::SECONDS),
        });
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
        let writer = Writer::open(sink, end, chain.clone(), segment_bytes, store, health.clone())?;
        let (queue, entries) = mpsc::channel(QUEUE);
        let seen = health.clone();
        std::thread::Builder::new()
            .name("picnic-audit".to_owned())
            .spawn(move || write(writer, entries, &seen))?;
        Ok(Self { log, chain, health, queue, failures: Failures::default() })
    }

    pub fn is_writable(&self) -> bool {
        self.health.failing.get() == 0
    }

    /// Returns once the event is durable.
    pub async fn record(&self, event: Event) -> Result<(), Unwritable> {
        self.submit(Some(event), Kind::Record).await.map(drop)
    }

    /// Signs the chain as far as it goes. Nothing, if the store is sealed.
    pub async fn checkpoint(&self) -> Outcome {
        self.submit(None, Kind::Checkpoint).await
    }

    /// Records a call that failed, without waiting. In a flood it is only counted.
    pub fn record_failure(&self, event: Event) {
        match self.queue.try_reserve() {
            Ok(room) if self.failures.has_room() => {
                room.send(Entry { event: Some(event), kind: Kind::Record, reply: None })
            }
            _ => self.failures.count(&event),
        }
    }

    /// Records the failures that have only been counted.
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
fn write(mut writer: Writer, mut entries: mpsc::Receiver<Entry>, health: &Health) {
    let (mut group, mut is_busy) = (Vec::new(), false);
    while entries.blocking_recv_many(&mut group, QUEUE) > 0 {
        if is_busy {
            std::thread::sleep(GATHERING);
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
            health.commit_seconds.observe(start.elapsed().as_secs_f64());
            match (&outcome, health.failing.set(outcome.is_err().into())) {
                (Err(cause), 0) => {
                    tracing::error!(%cause, "the audit log cannot be written, so nothing is signed or changed")
                }
                (Ok(_), 1) => tracing::info!("the audit log can be written again"),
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
