//! How signatures are shared with devices, which the tests hold back, slow down and fail.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, RwLock};
use std::time::Duration;

use picnic_algorithms::{Algorithm, Executor, PrivateKey};
use picnic_scheduler::{
    Backend, Device, Devices, Dropped, Limits, Observer, Operation, Scheduler, Sharing, SignWork,
    VerifyWork,
};

const L1: &str = "picnic3-l1-ds";
const FAST: Duration = Duration::from_micros(1);
const SLOW: Duration = Duration::from_millis(50);

struct Quiet;

impl Observer for Quiet {
    fn batch(&self, _: Algorithm, _: Operation, _: &str, _: &[Duration], _: Duration) {}
    fn dropped(&self, _: Dropped) {}
}

/// Signs nothing while its gate is locked.
#[derive(Default)]
struct Fake {
    gate: Arc<RwLock<()>>,
    speed: Duration,
    failing: AtomicBool,
    quarantined: AtomicBool,
    calls: AtomicUsize,
}

impl Backend for Fake {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn sign(
        &self,
        batch: &[&SignWork],
        _: &dyn Executor,
    ) -> Vec<Result<Vec<u8>, picnic_algorithms::Error>> {
        drop(self.gate.read());
        vec![Ok(Vec::new()); batch.len()]
    }

    fn verify(&self, batch: &[&VerifyWork], _: &dyn Executor) -> Vec<bool> {
        vec![true; batch.len()]
    }
}

impl Device for Fake {
    fn algorithm(&self) -> Algorithm {
        L1.parse().unwrap()
    }

    fn ready(&self) -> Option<Duration> {
        (!self.quarantined.load(SeqCst)).then_some(self.speed)
    }

    fn sign(&self, _: &SignWork) -> Option<Vec<u8>> {
        self.calls.fetch_add(1, SeqCst);
        drop(self.gate.read());
        self.quarantined.fetch_or(self.failing.load(SeqCst), SeqCst);
        self.ready().map(|_| Vec::new())
    }

    fn stop(&self) {}
}

fn device(speed: Duration) -> Arc<Fake> {
    Arc::new(Fake {
        speed,
        ..Fake::default()
    })
}

/// One worker, and so three feeders for each device.
fn start(backend: Fake, sharing: Sharing, list: &[&Arc<Fake>]) -> Scheduler {
    let list = list.iter().map(|&device| device.clone() as _).collect();
    let devices = Devices { list, sharing };
    let limits = Limits {
        items: 1000,
        bytes: 1000,
    };
    Scheduler::start(backend, NonZeroUsize::MIN, devices, limits, Arc::new(Quiet)).unwrap()
}

fn work(algorithm: &str) -> SignWork {
    SignWork {
        key: PrivateKey::generate(algorithm.parse().unwrap()).unwrap(),
        message: "".into(),
    }
}

/// Queues the signatures at once, and later counts those that a device made.
fn sign(scheduler: &Scheduler, algorithm: &str, count: usize) -> impl Future<Output = usize> {
    let results: Vec<_> = (0..count)
        .map(|_| scheduler.sign(work(algorithm), Default::default()))
        .collect();
    async {
        let mut offloaded = 0;
        for result in results {
            offloaded += usize::from(result.await.unwrap().batch.backend == "fpga");
        }
        offloaded
    }
}

#[tokio::test]
async fn with_devices_first_their_signatures_wait_and_other_work_passes() {
    let card = device(SLOW);
    let scheduler = start(Fake::default(), Sharing::DevicesFirst, &[&card]);
    let gate = card.gate.write();
    let waiting = sign(&scheduler, L1, 10);
    assert_eq!(sign(&scheduler, "picnic3-l3-ds", 2).await, 0);
    let key = work(L1).key.public_key();
    let message = "".into();
    let signature = "".into();
    assert!(
        scheduler
            .verify(
                VerifyWork {
                    key,
                    message,
                    signature
                },
                Default::default()
            )
            .await
            .unwrap()
            .valid
    );
    assert_eq!(scheduler.depth().items, 7);
    drop(gate);
    assert_eq!(waiting.await, 10);
}

#[tokio::test]
async fn when_a_device_fails_its_jobs_and_those_that_waited_run_on_the_cpu() {
    let card = device(FAST);
    let scheduler = start(Fake::default(), Sharing::DevicesFirst, &[&card]);
    let gate = card.gate.write();
    let waiting = sign(&scheduler, L1, 10);
    card.failing.store(true, SeqCst);
    drop(gate);
    assert_eq!((waiting.await, card.calls.load(SeqCst)), (0, 3));

    card.failing.store(false, SeqCst);
    card.quarantined.store(false, SeqCst);
    assert_eq!(sign(&scheduler, L1, 5).await, 5);
}

#[tokio::test]
async fn by_speed_a_fast_device_goes_first_and_the_workers_take_the_overflow() {
    let card = device(FAST);
    let scheduler = start(Fake::default(), Sharing::BySpeed, &[&card]);
    let gate = card.gate.write();
    let waiting = sign(&scheduler, L1, 10);
    while scheduler.depth().items > 0 {
        std::thread::yield_now();
    }
    drop(gate);
    assert_eq!(waiting.await, 3);
}

#[tokio::test]
async fn by_speed_a_slow_device_works_only_behind_a_backlog() {
    // Before any batch has been timed, the scheduler takes a signature to cost 2 ms.
    for (count, offloaded) in [(10, 0), (200, 3)] {
        let card = device(SLOW);
        let backend = Fake::default();
        let workers = backend.gate.clone();
        let scheduler = start(backend, Sharing::BySpeed, &[&card]);
        let gates = (workers.write(), card.gate.write());
        let waiting = sign(&scheduler, L1, count);
        drop(gates.0);
        while scheduler.depth().items > 0 {
            std::thread::yield_now();
        }
        drop(gates.1);
        assert_eq!(waiting.await, offloaded);
    }
}

#[tokio::test]
async fn devices_share_by_their_speed() {
    let fast = device(SLOW * 2);
    let slow = device(SLOW * 5);
    let scheduler = start(Fake::default(), Sharing::DevicesFirst, &[&slow, &fast]);
    let gates = (fast.gate.write(), slow.gate.write());
    let waiting = sign(&scheduler, L1, 3);
    drop(gates);
    assert_eq!(waiting.await, 3);
    assert_eq!([&fast, &slow].map(|card| card.calls.load(SeqCst)), [2, 1]);
}
