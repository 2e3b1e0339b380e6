//! What the front end reports about its connections and calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

/// Hears of connections and calls, for metrics.
pub trait TransportObserver: Send + Sync {
    /// A call of the API has ended, with the status that gRPC spells `code`.
    fn call_ended(&self, method: &Arc<str>, code: &'static str, elapsed: Duration);

    /// A connection was refused or cut off, for the cause `limit`, `stalled` or `age`.
    fn connection_cut(&self, cause: &'static str);

    /// A connection ended before TLS was set up.
    fn handshake_failed(&self);
}

/// What clients hold at this moment. The listener counts here, and metrics only read it.
#[derive(Default)]
pub struct Usage {
    pub(crate) connections: AtomicI64,
}

impl Usage {
    /// Returns the number of open connections.
    pub fn connections(&self) -> i64 {
        self.connections.load(Ordering::Relaxed)
    }
}
