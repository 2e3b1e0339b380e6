//! How long a replica may answer from memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tokio::task::JoinHandle;

use crate::database::Database;
use crate::tables;

const TERM: Duration = Duration::from_secs(4);
/// How long a replica may answer without a large change that it is still reading.
const MAX_EXTENSION: Duration = Duration::from_secs(120);
const EXTENSION_INTERVAL: Duration = Duration::from_millis(500);

pub struct Lease {
    origin: Instant,
    /// In milliseconds from the origin.
    end: AtomicU64,
}

/// Renews a lease until it is dropped.
pub struct Extension(JoinHandle<()>);

impl Lease {
    pub fn new() -> Self {
        Self {
            origin: Instant::now(),
            end: AtomicU64::new(0),
        }
    }

    /// The term starts when the database was asked, since its answer can be late.
    pub fn renew(&self, asked: Instant) {
        let end = asked.saturating_duration_since(self.origin) + TERM;
        self.end
            .fetch_max(end.as_millis() as u64, Ordering::Release);
    }

    pub fn is_current(&self) -> bool {
        (self.origin.elapsed().as_millis() as u64) < self.end.load(Ordering::Acquire)
    }

    /// Keeps the lease during work that holds up polling, and that was first tried at `since`. A
    /// change after `revision` that may take a power away ends this, so it still holds within a term.
    pub fn extend(self: Arc<Self>, database: Database, revision: i64, since: Instant) -> Extension {
        Extension(tokio::spawn(async move {
            loop {
                // Most work is over by then, and so costs no connection.
                tokio::time::sleep(EXTENSION_INTERVAL).await;
                if !self.is_current() || since.elapsed() > MAX_EXTENSION {
                    break;
                }
                let asked = Instant::now();
                match tables::has_only_routine_changes_after(&database, revision).await {
                    Ok(true) => self.renew(asked),
                    Ok(false) => break,
                    Err(_) => (),
                }
            }
        }))
    }
}

impl Drop for Extension {
    fn drop(&mut self) {
        self.0.abort();
    }
}
