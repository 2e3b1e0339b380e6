//! What is going on on one connection, by which it is found to be idle or stalled.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::time::Duration;

/// The least that a client must send or read in `--stall-seconds`.
pub const STEP_BYTES: usize = 16 << 10;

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

/// Counts one call until it is dropped.
pub struct CallGuard(Arc<Activity>);

/// Counts one piece of a reply until it is dropped.
pub struct PieceGuard(Arc<Activity>);

impl Activity {
    pub fn start_call(self: &Arc<Self>) -> CallGuard {
        self.calls.fetch_add(1, Relaxed);
        CallGuard(self.clone())
    }

    /// Whether a call was shed since this was last asked.
    pub fn take_shed(&self) -> bool {
        self.was_shed.swap(false, Relaxed)
    }

    /// Ends once a whole `period` has passed without a call.
    pub async fn stays_idle_for(&self, period: Duration) {
        loop {
            let before = self.snapshot();
            tokio::time::sleep(period).await;
            let now = self.snapshot();
            if before.is_idle() && now.is_idle() && now.progress == before.progress {
                return;
            }
        }
    }

    pub fn snapshot(&self) -> ActivitySnapshot {
        ActivitySnapshot {
            calls: self.calls.load(Relaxed),
            unread: self.unread.load(Relaxed),
            progress: self.progress.load(Relaxed),
        }
    }
}

impl CallGuard {
    pub fn note_shed(&self) {
        self.0.was_shed.store(true, Relaxed);
    }

    pub fn start_piece(&self) -> PieceGuard {
        self.0.unread.fetch_add(1, Relaxed);
        PieceGuard(self.0.clone())
    }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Relaxed);
    }
}

impl PieceGuard {
    pub fn sent(&self, bytes: usize) {
        self.0.progress.fetch_add(bytes as u64, Relaxed);
    }
}

impl Drop for PieceGuard {
    fn drop(&mut self) {
        self.sent(STEP_BYTES);
        self.0.unread.fetch_sub(1, Relaxed);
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
