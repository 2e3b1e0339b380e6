//! The workers.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use picnic_algorithms::{Algorithm, Executor, Inline, Task};

use crate::devices::{Devices, Feeds, Load};
use crate::queue::Queue;
use crate::split::Split;
use crate::split_timings::SplitTimings;
use crate::work::{Item, Reply, Request};
use crate::{Backend, Batch, Dropped, Error, Limits, Observer, Signed, Verified};

const RETRY_DELAYS: (Duration, Duration) = (Duration::from_millis(10), Duration::from_secs(5));
/// A guess at the time of one unit of cost, until a batch has been timed.
const FIRST_SECONDS_PER_COST: f64 = 120e-9;

/// No work runs under these locks, so a panic cannot leave their contents half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Pool {
    pub(crate) state: Mutex<State>,
    pub(crate) wake: Condvar,
    pub(crate) wake_spare: Condvar,
    pub(crate) observer: Arc<dyn Observer>,
    pub(crate) feeds: Feeds,
    pub(crate) workers: usize,
    pub(crate) backend: Box<dyn Backend>,
}

pub(crate) struct State {
    pub(crate) queue: Queue,
    pub(crate) stopping: bool,
    splits: Vec<Arc<Split>>,
    split_timings: SplitTimings,
    /// Workers that wait for [`Pool::wake`].
    pub(crate) sleeping: usize,
    /// Workers that have a batch of their own. The others are idle, or helping.
    busy: usize,
    /// Busy workers whose batch is of a slow class.
    slow: usize,
    pub(crate) seconds_per_cost: f64,
    /// One for each device.
    pub(crate) loads: Vec<Load>,
    /// The algorithms whose signatures wait for a device.
    pub(crate) reserved: Vec<Algorithm>,
}

impl Pool {
    pub(crate) fn new(
        backend: Box<dyn Backend>,
        workers: usize,
        devices: Devices,
        limits: Limits,
        observer: Arc<dyn Observer>,
    ) -> Self {
        let state = State {
            queue: Queue::new(limits),
            stopping: false,
            splits: Vec::new(),
            split_timings: SplitTimings::default(),
            sleeping: 0,
            busy: 0,
            slow: 0,
            seconds_per_cost: FIRST_SECONDS_PER_COST,
            loads: devices.list.iter().map(|_| Load::default()).collect(),
            reserved: Vec::new(),
        };
        let feeds = Feeds::new(devices, workers);
        Self {
            state: Mutex::new(state),
            wake: Condvar::new(),
            wake_spare: Condvar::new(),
            observer,
            feeds,
            workers,
            backend,
        }
    }

    /// About as long as the queue takes to empty.
    pub(crate) fn retry_delay(&self, state: &State) -> Duration {
        let seconds = self.seconds_for(state, state.queue.reserved_cost());
        Duration::from_secs_f64(seconds).clamp(RETRY_DELAYS.0, RETRY_DELAYS.1)
    }

    /// How long the workers together take for `cost`.
    pub(crate) fn seconds_for(&self, state: &State, cost: u64) -> f64 {
        cost as f64 * state.seconds_per_cost / self.workers as f64
    }

    /// A worker's life. Requests come before helping, since a split's owner can finish it alone.
    pub(crate) fn work(&self) {
        let mut state = lock(&self.state);
        while !state.stopping {
            let free = self.workers - state.busy;
            self.dispatch(&mut state);
            let State {
                queue, reserved, ..
            } = &mut *state;
            let batch = queue.pop(free, |class| class.is_for_workers(reserved));
            if let Some(first) = batch.first() {
                let class = first.class;
                let slow = usize::from(class.is_slow());
                state.busy += 1;
                state.slow += slow;
                self.wake_spare_if_needed(&state);
                // A batch is a sign of load, under which the idle workers soon have their own.
                let is_lone = batch.len() == 1;
                let is_helped = is_lone && state.split_timings.wants_help(class);
                let had_the_choice = is_lone && self.helpers(&state) > 0;
                drop(state);
                let timing = self.run_batch(batch, if is_helped { self } else { &Inline });
                state = lock(&self.state);
                state.busy -= 1;
                state.slow -= slow;
                if let Some(seconds_per_cost) = timing {
                    state.seconds_per_cost += (seconds_per_cost - state.seconds_per_cost) / 16.0;
                    if had_the_choice {
                        (state.split_timings).record(class, is_helped, seconds_per_cost);
                    }
                }
            } else if let Some(split) = state
                .splits
                .iter()
                .find(|split| split.has_waiting_tasks())
                .cloned()
            {
                drop(state);
                split.run_one();
                state = lock(&self.state);
            } else {
                state.sleeping += 1;
                state = self
                    .wake
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner);
                state.sleeping -= 1;
            }
        }
    }

    /// The workers that have no batch, and none to take.
    fn helpers(&self, state: &State) -> usize {
        let waiting = (state.queue).count(|class| class.is_for_workers(&state.reserved));
        (self.workers - state.busy).saturating_sub(waiting)
    }

    /// The spare thread's life. It works only while every worker is in a slow batch, which cannot
    /// be interrupted, and takes only quick work.
    pub(crate) fn stand_in(&self) {
        let mut state = lock(&self.state);
        while !state.stopping {
            let is_needed = state.slow == self.workers;
            let State {
                queue, reserved, ..
            } = &mut *state;
            let batch = queue.pop(1, |class| {
                is_needed && !class.is_slow() && class.is_for_workers(reserved)
            });
            if batch.is_empty() {
                state = (self.wake_spare.wait(state)).unwrap_or_else(PoisonError::into_inner);
            } else {
                drop(state);
                self.run_batch(batch, &Inline);
                state = lock(&self.state);
            }
        }
    }

    pub(crate) fn wake_spare_if_needed(&self, state: &State) {
        if state.slow == self.workers {
            self.wake_spare.notify_one();
        }
    }

    /// Returns the time that a unit of cost took, if anything ran.
    pub(crate) fn run_batch(&self, batch: Vec<Item>, idle: &dyn Executor) -> Option<f64> {
        let class = batch[0].class;
        let start = Instant::now();
        let mut to_sign = Vec::new();
        let mut to_verify = Vec::new();
        let mut waits = Vec::new();
        let mut cost = 0;
        for item in batch {
            if item.is_expired(start) {
                self.observer.dropped(Dropped::Expired);
                item.fail(Error::Expired);
                continue;
            }
            waits.push(start - item.arrived);
            cost += item.cost;
            match item.request {
                Request::Sign(work, reply) => to_sign.push((work, reply)),
                Request::Verify(work, reply) => to_verify.push((work, reply)),
            }
        }
        if waits.is_empty() {
            return None;
        }

        let backend = self.backend.name();
        let signed = isolate(&to_sign, &|batch| {
            let results = self.backend.sign(batch, idle);
            let signatures: Vec<_> = results.iter().flatten().map(Vec::as_slice).collect();
            let mut digests = self.backend.sha256(&signatures).into_iter();
            (results.into_iter())
                .map(|result| Ok((result?, digests.next().ok_or(Error::Panicked)?)))
                .collect()
        });
        let verified = isolate(&to_verify, &|batch| {
            self.backend
                .verify(batch, idle)
                .into_iter()
                .map(Ok)
                .collect()
        });

        // Recorded first, so that a caller who has an answer finds it in the metrics.
        let batch = Batch::ending_now(backend, waits.len(), start);
        let compute = batch.end - start;
        self.observer
            .batch(class.algorithm, class.operation, backend, &waits, compute);
        answer(to_sign, signed, |(signature, sha256)| Signed {
            signature,
            sha256,
            batch: batch.clone(),
        });
        answer(to_verify, verified, |valid| Verified {
            valid,
            batch: batch.clone(),
        });
        Some(compute.as_secs_f64() / cost as f64)
    }
}

/// Runs a batch. If that panics, runs each item alone, so that only the culprit fails.
#[expect(
    clippy::type_complexity,
    reason = "a batch goes in and its results come out"
)]
fn isolate<Work, T, Answer>(
    batch: &[(Work, Reply<Answer>)],
    run: &dyn Fn(&[&Work]) -> Vec<Result<T, Error>>,
) -> Vec<Result<T, Error>> {
    if batch.is_empty() {
        return Vec::new();
    }
    let works: Vec<_> = batch.iter().map(|(work, _)| work).collect();
    match catch_unwind(AssertUnwindSafe(|| run(&works))) {
        Ok(results) if results.len() == batch.len() => results,
        _ if batch.len() == 1 => vec![Err(Error::Panicked)],
        _ => batch
            .chunks(1)
            .flat_map(|alone| isolate(alone, run))
            .collect(),
    }
}

fn answer<Work, T, Answer>(
    batch: Vec<(Work, Reply<Answer>)>,
    results: Vec<Result<T, Error>>,
    wrap: impl Fn(T) -> Answer,
) {
    for ((_, reply), result) in batch.into_iter().zip(results) {
        // A caller that has gone needs no answer.
        drop(reply.send(result.map(&wrap)));
    }
}

impl Executor for Pool {
    fn threads(&self) -> usize {
        1 + self.helpers(&lock(&self.state))
    }

    fn run(&self, tasks: Vec<Task>) {
        let helpers = tasks.len().min(self.workers).saturating_sub(1);
        let split = Arc::new(Split::new(tasks));
        lock(&self.state).splits.push(Arc::clone(&split));
        (0..helpers).for_each(|_| self.wake.notify_one());
        while split.run_one() {}
        lock(&self.state)
            .splits
            .retain(|other| !Arc::ptr_eq(other, &split));
        split.wait();
    }
}
