//! What calls hold, over the whole server and on each connection.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::time::Duration;

use picnic_proto::v1::ErrorReason;
use prometheus_client::metrics::gauge::Gauge;

use crate::config::Limits;
use crate::error::ApiError;
use crate::telemetry::Metrics;

/// The least that a client must send or read in `--stall-seconds`, and what any request may hold.
pub const STEP_BYTES: usize = 16 << 10;
const RETRY: Duration = Duration::from_millis(250);

pub struct Room {
    limits: Limits,
    calls: Gauge,
    bytes: Gauge,
}

#[derive(Default)]
pub struct Activity {
    /// Calls in progress.
    calls: AtomicI64,
    /// Pieces of replies that wait for the client.
    unread: AtomicI64,
    /// Grows with each byte that is sent, and by a whole step with each piece that ends.
    progress: AtomicU64,
    was_shed: AtomicBool,
}

#[derive(Clone, Copy)]
pub struct Moment {
    calls: i64,
    unread: i64,
    progress: u64,
}

/// A call's place and its request's bytes, or one piece of a reply. Dropping it gives that back.
pub struct Held {
    room: Arc<Room>,
    activity: Arc<Activity>,
    is_call: bool,
    bytes: AtomicI64,
}

impl Room {
    pub fn new(limits: Limits, metrics: &Metrics) -> Arc<Self> {
        Arc::new(Self { limits, calls: metrics.calls.clone(), bytes: metrics.held_bytes.clone() })
    }

    /// Every call is counted. Only one that [`Held::check`] passes may go on.
    pub fn enter(self: &Arc<Self>, activity: &Arc<Activity>) -> Held {
        self.calls.inc();
        activity.calls.fetch_add(1, Relaxed);
        Held { room: self.clone(), activity: activity.clone(), is_call: true, bytes: 0.into() }
    }

    fn check_bytes(&self, more: usize) -> Result<(), ApiError> {
        let most = self.limits.max_held_bytes;
        if self.bytes.get() as u64 + more as u64 > most {
            return Err(busy(format!("holds its limit of {most} bytes for calls in progress")));
        }
        Ok(())
    }
}

impl Held {
    pub fn check(&self) -> Result<(), ApiError> {
        let most = self.room.limits.max_calls;
        if self.room.calls.get() > most.into() {
            return Err(busy(format!("has its limit of {most} calls in progress")));
        }
        // Requests never take it past the limit, but replies that nobody reads can.
        self.room.check_bytes(0)
    }

    pub fn note_shed(&self) {
        self.activity.was_shed.store(true, Relaxed);
    }

    pub(super) fn take(&self, bytes: usize) -> Result<(), ApiError> {
        self.room.check_bytes(bytes)?;
        self.room.bytes.inc_by(bytes as i64);
        self.bytes.fetch_add(bytes as i64, Relaxed);
        Ok(())
    }

    /// A reply exists already, so it is never refused.
    pub(super) fn piece(&self, bytes: usize) -> Self {
        self.room.bytes.inc_by(bytes as i64);
        self.activity.unread.fetch_add(1, Relaxed);
        Self {
            room: self.room.clone(),
            activity: self.activity.clone(),
            is_call: false,
            bytes: (bytes as i64).into(),
        }
    }

    pub(super) fn sent(&self, bytes: usize) {
        self.activity.progress.fetch_add(bytes as u64, Relaxed);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.room.bytes.dec_by(*self.bytes.get_mut());
        if self.is_call {
            self.room.calls.dec();
            self.activity.calls.fetch_sub(1, Relaxed);
        } else {
            self.sent(STEP_BYTES);
            self.activity.unread.fetch_sub(1, Relaxed);
        }
    }
}

impl Activity {
    /// Whether a call was shed since this was last asked.
    pub(super) fn take_shed(&self) -> bool {
        self.was_shed.swap(false, Relaxed)
    }

    pub(super) fn now(&self) -> Moment {
        Moment {
            calls: self.calls.load(Relaxed),
            unread: self.unread.load(Relaxed),
            progress: self.progress.load(Relaxed),
        }
    }
}

impl Moment {
    pub fn is_stalled_since(self, before: Self) -> bool {
        before.unread > 0 && self.unread > 0 && self.progress - before.progress < STEP_BYTES as u64
    }

    pub fn is_idle(self) -> bool {
        self.calls == 0 && self.unread == 0
    }

    /// Whether it has never had an answer.
    pub fn is_unused(self) -> bool {
        self.is_idle() && self.progress == 0
    }
}

fn busy(problem: String) -> ApiError {
    ApiError::new(
        ErrorReason::ServerBusy,
        format!("the server {problem}; retry, or send less at once"),
    )
    .retry_after(RETRY)
}
