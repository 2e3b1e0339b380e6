//! The callers' side.

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use picnic_algorithms::Algorithm;
use tokio::sync::oneshot;

use crate::pool::{Pool, State, lock};
use crate::queue::Ticket;
use crate::work::{Item, Reply, Request};
use crate::{
    Admission, Backend, Depth, Devices, Dropped, JobOptions, Limits, Operation, SignWork,
    VerifyWork,
};

/// The rest is for the work itself, the log, and errors in the estimate.
const MOST_OF_DEADLINE: f64 = 0.7;

/// Why work gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The queue had no room, or was too long for the deadline.
    #[error("the queue is full")]
    Full {
        /// About as long as the queue takes to empty.
        retry_after: Duration,
    },
    /// The deadline passed before a worker was free.
    #[error("the deadline passed in the queue")]
    Expired,
    /// The backend panicked on this item.
    #[error("the backend panicked")]
    Panicked,
    /// The backend refused to sign.
    #[error(transparent)]
    Backend(#[from] picnic_algorithms::Error),
}

/// A signature, and what made it.
#[derive(Debug)]
pub struct Signed {
    /// The bare signature.
    pub signature: Vec<u8>,
    /// Its SHA-256, taken while it was in the signer's cache.
    pub sha256: [u8; 32],
    /// The batch that it was made in.
    pub batch: Arc<Batch>,
}

/// A verdict, and what reached it.
#[derive(Debug)]
pub struct Verified {
    /// Whether the signature is valid.
    pub valid: bool,
    /// The batch that it was checked in.
    pub batch: Arc<Batch>,
}

/// Items that ran together.
#[derive(Debug)]
pub struct Batch {
    /// The [`Backend::name`], or `fpga` for a device.
    pub backend: &'static str,
    /// How many they were.
    pub size: usize,
    /// When they left the queue.
    pub start: Instant,
    /// When they were done.
    pub end: Instant,
    /// The IDs of the trace and the span that stand for it, once a caller has made one.
    pub span: OnceLock<([u8; 16], [u8; 8])>,
}

impl Batch {
    pub(crate) fn ending_now(backend: &'static str, size: usize, start: Instant) -> Arc<Self> {
        Arc::new(Self {
            backend,
            size,
            start,
            end: Instant::now(),
            span: OnceLock::new(),
        })
    }
}

/// Hears what the scheduler does, for metrics. Its calls must be quick.
pub trait Observer: Send + Sync {
    /// A batch took `compute` to run, after its items had each waited in the queue.
    fn batch(
        &self,
        algorithm: Algorithm,
        operation: Operation,
        backend: &'static str,
        waits: &[Duration],
        compute: Duration,
    );

    /// An item was dropped before it cost anything.
    fn dropped(&self, reason: Dropped);
}

/// A queue and its workers. Dropping it ends the workers, after their current batches.
pub struct Scheduler {
    pool: Arc<Pool>,
    threads: Vec<JoinHandle<()>>,
}

impl Scheduler {
    /// Starts the workers, a spare one for when all are held up, and the threads that feed the devices.
    ///
    /// # Errors
    /// Fails if the system refuses a thread.
    pub fn start(
        backend: impl Backend + 'static,
        workers: NonZeroUsize,
        devices: Devices,
        limits: Limits,
        observer: Arc<dyn Observer>,
    ) -> std::io::Result<Self> {
        let count = devices.list.len();
        let pool = Pool::new(Box::new(backend), workers.get(), devices, limits, observer);
        let mut scheduler = Self {
            pool: Arc::new(pool),
            threads: Vec::new(),
        };
        for number in 0..workers.get() {
            scheduler.spawn(format!("picnic-work-{number}"), Pool::work)?;
        }
        scheduler.spawn("picnic-work-spare".to_owned(), Pool::stand_in)?;
        for device in (0..count).cycle().take(count * scheduler.pool.feeds.depth) {
            scheduler.spawn(format!("picnic-feed-{device}"), move |pool| {
                pool.feed(device)
            })?;
        }
        Ok(scheduler)
    }

    fn spawn(
        &mut self,
        name: String,
        life: impl FnOnce(&Pool) + Send + 'static,
    ) -> std::io::Result<()> {
        let pool = Arc::clone(&self.pool);
        self.threads.push(
            std::thread::Builder::new()
                .name(name)
                .spawn(move || life(&pool))?,
        );
        Ok(())
    }

    /// Queues a signature at once. Dropping the future takes it out of the queue.
    ///
    /// # Errors
    /// Fails if the queue is full, the deadline passes in it, or the backend fails.
    pub fn sign(
        &self,
        work: SignWork,
        options: JobOptions,
    ) -> impl Future<Output = Result<Signed, Error>> + '_ {
        self.submit(|reply| Request::Sign(work, reply), options)
    }

    /// Queues a verification at once. Dropping the future takes it out of the queue.
    ///
    /// # Errors
    /// Fails if the queue is full, the deadline passes in it, or the backend panics.
    pub fn verify(
        &self,
        work: VerifyWork,
        options: JobOptions,
    ) -> impl Future<Output = Result<Verified, Error>> + '_ {
        self.submit(|reply| Request::Verify(work, reply), options)
    }

    /// Returns the number of workers, without the spare one.
    pub fn workers(&self) -> usize {
        self.pool.workers
    }

    /// Returns how much work is waiting.
    pub fn depth(&self) -> Depth {
        lock(&self.pool.state).queue.depth()
    }

    fn submit<T>(
        &self,
        request: impl FnOnce(Reply<T>) -> Request,
        options: JobOptions,
    ) -> impl Future<Output = Result<T, Error>> {
        let (reply, answer) = oneshot::channel();
        let mut place = Place {
            pool: &self.pool,
            ticket: self.admit(Item::new(request(reply), options)),
        };
        async move {
            let result = answer.await;
            place.forget();
            result.unwrap_or(Err(Error::Panicked))
        }
    }

    fn admit(&self, item: Item) -> Option<Ticket> {
        if item.is_expired(item.arrived) {
            self.pool.observer.dropped(Dropped::Expired);
            item.fail(Error::Expired);
            return None;
        }
        let mut shed = Vec::new();
        let mut state = lock(&self.pool.state);
        let ticket = if self.would_start_late(&state, &item) {
            shed.push(item);
            None
        } else {
            state.queue.push(item, &mut shed)
        };
        self.pool.dispatch(&mut state);
        self.pool.wake_spare_if_needed(&state);
        let retry_after = self.pool.retry_delay(&state);
        // A notification is a system call, even if nobody waits for it.
        let must_wake = ticket.is_some() && state.sleeping > 0;
        drop(state);
        if must_wake {
            self.pool.wake.notify_one();
        }
        shed.into_iter()
            .for_each(|item| item.fail(Error::Full { retry_after }));
        ticket
    }

    /// Without this check, nearly every item under overload would start just in time and finish too
    /// late.
    fn would_start_late(&self, state: &State, item: &Item) -> bool {
        let Some(deadline) = item.options.deadline else {
            return false;
        };
        let time_left = deadline.saturating_duration_since(item.arrived);
        item.options.admission != Admission::Admitted
            && item.class.is_for_workers(&state.reserved)
            && self.pool.seconds_for(state, state.queue.cost_before(item))
                > time_left.as_secs_f64() * MOST_OF_DEADLINE
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        lock(&self.pool.state).stopping = true;
        self.pool.wake.notify_all();
        self.pool.wake_spare.notify_all();
        self.pool.feeds.stop();
        self.threads
            .drain(..)
            .for_each(|thread| drop(thread.join()));
    }
}

/// Gives up a place in the queue when its caller stops waiting.
struct Place<'a> {
    pool: &'a Pool,
    ticket: Option<Ticket>,
}

impl Place<'_> {
    fn forget(&mut self) {
        self.ticket = None;
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let Some(item) = self
            .ticket
            .as_ref()
            .and_then(|ticket| lock(&self.pool.state).queue.remove(ticket))
        else {
            return;
        };
        let expired = item.is_expired(Instant::now());
        self.pool.observer.dropped(if expired {
            Dropped::Expired
        } else {
            Dropped::Cancelled
        });
    }
}
