//! What the log reports about itself.

use std::time::Duration;

/// Hears of the writer's work, for metrics. Each method does nothing by default.
pub trait AuditObserver: Send + Sync {
    /// Records were added to the chain.
    fn appended(&self, _records: u64, _bytes: u64) {}

    /// A group was committed, or its commit failed.
    fn committed(&self, _duration: Duration, _is_ok: bool) {}

    /// The log was found damaged.
    fn damaged(&self) {}
}

impl AuditObserver for () {}
