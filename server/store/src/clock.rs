//! The time, which tests replace.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use jiff::Timestamp;

/// Tells the time that records, certificates and expiries go by.
pub trait Clock: Send + Sync {
    /// Returns the time of day, which can be set, and so can jump.
    fn now(&self) -> Timestamp;

    /// Returns the time since some fixed moment, by a clock that never jumps.
    fn uptime(&self) -> Duration;
}

/// The host's clock.
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn uptime(&self) -> Duration {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed()
    }
}
