//! How long a replica may answer from memory.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

const TERM: Duration = Duration::from_secs(4);

pub struct Lease {
    origin: Instant,
    /// In milliseconds from the origin.
    end: AtomicU64,
}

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
}
