//! Sharing signatures between the workers and devices.
//!
//! Each device has several feeder threads. A feeder does the host's part of one signature and sleeps
//! while the device does the rest, so the device always has another job waiting.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, PoisonError};
use std::time::{Duration, Instant};

use picnic_algorithms::{Algorithm, Inline};

use crate::pool::{Pool, State, lock};
use crate::work::{Item, Request};
use crate::{Batch, Operation, SignWork, Signed};

const BACKEND: &str = "fpga";
/// One job on the device and one in its queue, while the other feeders do the host's part.
const JOBS_ON_DEVICE: usize = 2;
const MAX_FEEDERS: usize = 16;
/// A device that seems slow gets no work to correct that, so its measured speed expires.
const SPEED_LIFE: Duration = Duration::from_secs(5);

/// An accelerator for one algorithm's signatures.
pub trait Device: Send + Sync {
    /// What it signs with.
    fn algorithm(&self) -> Algorithm;

    /// Its time for a signature, judged by its self-test, or `None` while it takes no work. Must not
    /// block.
    fn ready(&self) -> Option<Duration>;

    /// Signs with fresh randomness, in bounded time. If it gives nothing, the backend signs instead.
    fn sign(&self, work: &SignWork) -> Option<Vec<u8>>;

    /// Ends the calls in progress, for good.
    fn stop(&self);
}

/// Who gets a signature that a device could make.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sharing {
    /// Whoever would finish it first, by measured speed.
    #[default]
    BySpeed,
    /// A device, as long as one is ready.
    DevicesFirst,
}

/// The devices of a scheduler.
#[derive(Default)]
pub struct Devices {
    /// The devices.
    pub list: Vec<Arc<dyn Device>>,
    /// How they share with the workers.
    pub sharing: Sharing,
}

pub(crate) struct Feeds {
    devices: Devices,
    wake: Vec<Condvar>,
    /// Feeders for each device.
    pub(crate) depth: usize,
}

impl Feeds {
    pub(crate) fn new(devices: Devices, workers: usize) -> Self {
        let wake = devices.list.iter().map(|_| Condvar::new()).collect();
        Self {
            devices,
            wake,
            depth: (JOBS_ON_DEVICE + workers).min(MAX_FEEDERS),
        }
    }

    pub(crate) fn stop(&self) {
        self.devices.list.iter().for_each(|device| device.stop());
        self.wake.iter().for_each(Condvar::notify_all);
    }
}

#[derive(Default)]
pub(crate) struct Load {
    /// Items on their way to a free feeder, each with its place among the device's jobs.
    assigned: VecDeque<(Item, usize)>,
    jobs: usize,
    /// Seconds for each job, and when that was last measured.
    speed: Option<(f64, Instant)>,
}

impl Load {
    fn seconds_per_job(&self) -> Option<f64> {
        let is_current = |at: &Instant| self.jobs > 0 || at.elapsed() < SPEED_LIFE;
        self.speed
            .filter(|(_, at)| is_current(at))
            .map(|(seconds, _)| seconds)
    }
}

impl Pool {
    /// Hands waiting items to free feeders. Notes the algorithms that the workers must leave.
    pub(crate) fn dispatch(&self, state: &mut State) {
        let Feeds {
            devices,
            wake,
            depth,
        } = &self.feeds;
        let ready: Vec<_> = (devices.list.iter().enumerate())
            .filter_map(|(index, device)| Some((index, device.algorithm(), device.ready()?)))
            .collect();
        let algorithms: Vec<_> = ready.iter().map(|&(_, algorithm, _)| algorithm).collect();
        for &algorithm in &algorithms {
            loop {
                let offers = ready.iter().filter_map(|&(index, served, tested)| {
                    let load = &state.loads[index];
                    let each = load.seconds_per_job().unwrap_or(tested.as_secs_f64());
                    (served == algorithm && load.jobs < *depth)
                        .then_some((index, (load.jobs + 1) as f64 * each))
                });
                let backlog = state.queue.cost_until_signed(algorithm) / self.workers as u64;
                let backlog = backlog.max(algorithm.cost());
                let best = offers
                    .min_by(|a, b| a.1.total_cmp(&b.1))
                    .filter(|&(_, seconds)| {
                        devices.sharing == Sharing::DevicesFirst
                            || seconds <= backlog as f64 * state.seconds_per_cost
                    });
                let Some((index, _)) = best else { break };
                let Some(item) = state.queue.pop_signature(algorithm) else {
                    break;
                };
                let load = &mut state.loads[index];
                load.speed = load.speed.filter(|_| load.seconds_per_job().is_some());
                load.jobs += 1;
                load.assigned.push_back((item, load.jobs));
                wake[index].notify_one();
            }
        }
        if devices.sharing == Sharing::DevicesFirst {
            state.reserved = algorithms;
        }
    }

    /// A feeder's life.
    pub(crate) fn feed(&self, index: usize) {
        let device = &*self.feeds.devices.list[index];
        let mut state = lock(&self.state);
        while !state.stopping {
            let Some((item, place)) = state.loads[index].assigned.pop_front() else {
                state = self.feeds.wake[index]
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            drop(state);
            let long_message = item.class.long_message;
            let elapsed = self.run_on(device, item).filter(|_| !long_message);

            state = lock(&self.state);
            let load = &mut state.loads[index];
            load.jobs -= 1;
            if let Some(sample) = elapsed.map(|elapsed| elapsed.as_secs_f64() / place as f64) {
                let average = load.speed.map_or(sample, |(seconds, _)| seconds);
                load.speed = Some((average + (sample - average) / 8.0, Instant::now()));
            }
            // What waited for a device that is no longer ready falls to the workers.
            self.dispatch(&mut state);
            if !state.reserved.contains(&device.algorithm()) && state.queue.depth().items > 0 {
                self.wake.notify_all();
                self.wake_spare_if_needed(&state);
            }
        }
    }

    /// Returns how long the device took, if it signed.
    fn run_on(&self, device: &dyn Device, item: Item) -> Option<Duration> {
        let start = Instant::now();
        let signature = match &item.request {
            Request::Sign(work, _) if !item.is_expired(start) => {
                catch_unwind(AssertUnwindSafe(|| device.sign(work))).unwrap_or(None)
            }
            _ => None,
        };
        match (signature, item) {
            (
                Some(signature),
                Item {
                    request: Request::Sign(_, reply),
                    class,
                    arrived,
                    ..
                },
            ) => {
                let waits = [start - arrived];
                let elapsed = start.elapsed();
                self.observer
                    .batch(class.algorithm, Operation::Sign, BACKEND, &waits, elapsed);
                drop(reply.send(Ok(Signed {
                    sha256: self.backend.sha256(&[&signature])[0],
                    signature,
                    batch: Batch::ending_now(BACKEND, 1, start),
                })));
                Some(elapsed)
            }
            (_, item) => {
                self.run_batch(vec![item], &Inline);
                None
            }
        }
    }
}
