//! One call's part of the server's limits.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

use super::budget::{Budget, Holder, Need};
use crate::error::ApiError;
use crate::reason::ErrorReason;

/// What each call may hold without being counted, so that small calls pass large ones.
pub const FREE_BYTES: u64 = 16 << 10;
const RETRY_DELAY: Duration = Duration::from_millis(250);

/// What all callers together may hold.
#[derive(Clone, Copy)]
pub struct AdmissionLimits {
    /// Calls in progress.
    pub max_calls: u32,
    /// Bytes of requests and replies, beyond each call's [`FREE_BYTES`].
    pub max_held_bytes: u64,
}

/// The calls in progress and their bytes, over every front end.
pub struct Admission {
    calls: Mutex<Budget>,
    bytes: Mutex<Budget>,
}

impl Admission {
    /// Starts with no calls.
    pub fn new(limits: AdmissionLimits) -> Arc<Self> {
        Arc::new(Self {
            calls: Mutex::new(Budget::new(limits.max_calls.into())),
            bytes: Mutex::new(Budget::new(limits.max_held_bytes)),
        })
    }

    /// Returns the number of calls that were admitted, and whose replies are not yet read.
    pub fn calls(&self) -> u64 {
        lock(&self.calls).used
    }

    /// Returns the bytes that are reserved for requests and replies.
    pub fn held_bytes(&self) -> u64 {
        lock(&self.bytes).used
    }
}

/// What one call, or one item of a batch, holds. Dropping it gives that back.
pub(crate) struct Permit {
    admission: Arc<Admission>,
    holder: Holder,
    /// Bytes that it holds without being counted.
    allowance: u64,
    held: Mutex<Held>,
    all_read: Notify,
}

#[derive(Clone, Copy, Default)]
struct Held {
    has_place: bool,
    /// Whether the call changes nothing, so that its reply can be refused once its size is known.
    is_read: bool,
    request: u64,
    reserved_reply: u64,
    unread_reply: u64,
}

/// A piece of a reply that is on its way. A front end drops this once the piece has left.
pub struct UnreadReply {
    permit: Arc<Permit>,
    bytes: u64,
}

impl Permit {
    pub fn for_call(admission: &Arc<Admission>, holder: Holder) -> Arc<Self> {
        Self::new(admission, holder, FREE_BYTES)
    }

    /// For work that is bounded in another way: the server's own, or an item that its batch has
    /// reserved room for.
    pub fn uncounted(&self) -> Arc<Self> {
        Self::new(&self.admission, self.holder.clone(), u64::MAX)
    }

    /// For a further item of this call's batch, if there is room to spare.
    pub fn read_ahead(&self, overhead: u64, reply: u64) -> Option<Arc<Self>> {
        let item = Self::new(&self.admission, self.holder.clone(), 0);
        let reserved = item.change(Some(Need::ReadAhead), |held| {
            held.request = overhead;
            held.reserved_reply = reply;
        });
        reserved.ok().map(|()| item)
    }

    fn new(admission: &Arc<Admission>, holder: Holder, allowance: u64) -> Arc<Self> {
        Arc::new(Self {
            admission: admission.clone(),
            holder,
            allowance,
            held: Mutex::default(),
            all_read: Notify::new(),
        })
    }

    /// Takes a place among the calls in progress.
    pub fn enter(&self, is_read: bool) -> Result<(), ApiError> {
        let mut held = lock(&self.held);
        {
            // Only the replies of changes can take it past the limit, since those are never refused.
            let bytes = lock(&self.admission.bytes);
            if bytes.used > bytes.limit && bytes.held_by(&self.holder.identity) > 0 {
                return Err(self.out_of_bytes(&bytes));
            }
        }
        let mut calls = lock(&self.admission.calls);
        if !calls.has_room(&self.holder, 1, Need::Required) {
            return Err(self.busy(format!("{} calls in progress", calls.limit)));
        }
        calls.change(&self.holder, held.has_place.into(), 1);
        held.has_place = true;
        held.is_read = is_read;
        Ok(())
    }

    pub fn reserve_request(&self, more: u64) -> Result<(), ApiError> {
        self.change(Some(Need::Required), |held| held.request += more)
    }

    /// Replaces any earlier reservation for the reply. A smaller one is never refused.
    pub fn reserve_reply(&self, bytes: u64) -> Result<(), ApiError> {
        self.change(Some(Need::Required), |held| held.reserved_reply = bytes)
    }

    pub fn hold_reply(self: &Arc<Self>, bytes: u64) -> Result<UnreadReply, ApiError> {
        let need = lock(&self.held).is_read.then_some(Need::Required);
        self.change(need, |held| held.unread_reply += bytes)?;
        Ok(UnreadReply {
            permit: self.clone(),
            bytes,
        })
    }

    /// Ends when no piece of the reply waits for the caller.
    pub async fn all_read(&self) {
        loop {
            let read = pin!(self.all_read.notified());
            if lock(&self.held).unread_reply == 0 {
                return;
            }
            read.await;
        }
    }

    /// With no `need`, it cannot fail.
    fn change(&self, need: Option<Need>, edit: impl FnOnce(&mut Held)) -> Result<(), ApiError> {
        let mut held = lock(&self.held);
        let mut edited = *held;
        edit(&mut edited);
        let before = self.counted(*held);
        let after = self.counted(edited);
        if before != after {
            let mut bytes = lock(&self.admission.bytes);
            if let Some(need) = need.filter(|_| after > before) {
                // The largest request that the limits allow must be able to run at some time.
                let is_alone = need == Need::Required && bytes.used == before;
                if !is_alone && !bytes.has_room(&self.holder, after - before, need) {
                    return Err(self.out_of_bytes(&bytes));
                }
            }
            bytes.change(&self.holder, before, after);
        }
        *held = edited;
        Ok(())
    }

    fn counted(&self, held: Held) -> u64 {
        (held.request + held.reserved_reply.max(held.unread_reply)).saturating_sub(self.allowance)
    }

    fn out_of_bytes(&self, bytes: &Budget) -> ApiError {
        self.busy(format!("{} bytes for calls in progress", bytes.limit))
    }

    fn busy(&self, limit: String) -> ApiError {
        let message = format!(
            "the server can give \"{}\" no more of its limit of {limit}; retry, send less at once, \
             or read the replies sooner",
            self.holder.identity
        );
        ApiError::new(ErrorReason::ServerBusy, message).retry_after(RETRY_DELAY)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if lock(&self.held).has_place {
            lock(&self.admission.calls).change(&self.holder, 1, 0);
        }
        drop(self.change(None, |held| *held = Held::default()));
    }
}

impl Drop for UnreadReply {
    fn drop(&mut self) {
        drop((self.permit).change(None, |held| held.unread_reply -= self.bytes));
        self.permit.all_read.notify_waiters();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
