//! What calls hold, over the whole server and on each connection.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::time::Duration;

use picnic_core::{ApiError, ErrorReason};

use crate::limits::Limits;
use crate::observer::Usage;

/// The least that a client must send or read in `--stall-seconds`, and what any request may hold.
pub const STEP_BYTES: usize = 16 << 10;
const RETRY_DELAY: Duration = Duration::from_millis(250);

/// The limits on calls and on their bytes, over all connections.
pub struct AdmissionLimits {
    limits: Limits,
    usage: Arc<Usage>,
}

/// What is going on on one connection.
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
pub struct ActivitySnapshot {
    calls: i64,
    unread: i64,
    progress: u64,
}

/// One call and its request's bytes, or one piece of a reply. Dropping it gives that back.
pub struct Permit {
    admission: Arc<AdmissionLimits>,
    activity: Arc<Activity>,
    is_call: bool,
    bytes: AtomicI64,
}

impl AdmissionLimits {
    pub fn new(limits: Limits, usage: Arc<Usage>) -> Arc<Self> {
        Arc::new(Self { limits, usage })
    }

    /// Every call is counted. Only one that [`Permit::check`] passes may go on.
    pub fn enter(self: &Arc<Self>, activity: &Arc<Activity>) -> Permit {
        self.usage.calls.fetch_add(1, Relaxed);
        activity.calls.fetch_add(1, Relaxed);
        Permit {
            admission: self.clone(),
            activity: activity.clone(),
            is_call: true,
            bytes: 0.into(),
        }
    }

    fn check_bytes(&self, more: usize) -> Result<(), ApiError> {
        let most = self.limits.max_held_bytes;
        if self.usage.held_bytes() as u64 + more as u64 > most {
            return Err(busy(format!(
                "holds its limit of {most} bytes for calls in progress"
            )));
        }
        Ok(())
    }
}

impl Permit {
    pub fn check(&self) -> Result<(), ApiError> {
        let most = self.admission.limits.max_calls;
        if self.admission.usage.calls() > most.into() {
            return Err(busy(format!("has its limit of {most} calls in progress")));
        }
        // Requests never take it past the limit, but replies that nobody reads can.
        self.admission.check_bytes(0)
    }

    pub fn note_shed(&self) {
        self.activity.was_shed.store(true, Relaxed);
    }

    pub fn take(&self, bytes: usize) -> Result<(), ApiError> {
        self.admission.check_bytes(bytes)?;
        self.admission
            .usage
            .held_bytes
            .fetch_add(bytes as i64, Relaxed);
        self.bytes.fetch_add(bytes as i64, Relaxed);
        Ok(())
    }

    /// A reply exists already, so it is never refused.
    pub fn piece(&self, bytes: usize) -> Self {
        self.admission
            .usage
            .held_bytes
            .fetch_add(bytes as i64, Relaxed);
        self.activity.unread.fetch_add(1, Relaxed);
        Self {
            admission: self.admission.clone(),
            activity: self.activity.clone(),
            is_call: false,
            bytes: (bytes as i64).into(),
        }
    }

    pub fn sent(&self, bytes: usize) {
        self.activity.progress.fetch_add(bytes as u64, Relaxed);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.admission
            .usage
            .held_bytes
            .fetch_sub(*self.bytes.get_mut(), Relaxed);
        if self.is_call {
            self.admission.usage.calls.fetch_sub(1, Relaxed);
            self.activity.calls.fetch_sub(1, Relaxed);
        } else {
            self.sent(STEP_BYTES);
            self.activity.unread.fetch_sub(1, Relaxed);
        }
    }
}

impl Activity {
    /// Whether a call was shed since this was last asked.
    pub fn take_shed(&self) -> bool {
        self.was_shed.swap(false, Relaxed)
    }

    pub fn snapshot(&self) -> ActivitySnapshot {
        ActivitySnapshot {
            calls: self.calls.load(Relaxed),
            unread: self.unread.load(Relaxed),
            progress: self.progress.load(Relaxed),
        }
    }
}

impl ActivitySnapshot {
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
    .retry_after(RETRY_DELAY)
}
