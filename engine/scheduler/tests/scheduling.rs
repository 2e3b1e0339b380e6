//! The queue's bounds, order and failures, with a backend that the test holds back.

use std::num::NonZeroUsize;
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::time::{Duration, Instant};

use bytes::Bytes;
use picnic_algorithms::{Algorithm, Engine, Executor, PrivateKey, Task};
use picnic_scheduler::{
    Admission, Backend, CpuBackend, Depth, Devices, Dropped, Error, JobOptions, Limits, Observer,
    Operation, Scheduler, SignWork, VerifyWork,
};

const ROOMY: Limits = Limits {
    items: 1000,
    bytes: 1 << 30,
};
const L1: &str = "picnic3-l1-ds";
const L5: &str = "picnic3-l5-ds";
const SLOW: &str = "slh-dsa-shake-128f";

#[derive(Default)]
struct Record {
    batches: Mutex<Vec<(&'static str, usize)>>,
    dropped: Mutex<Vec<Dropped>>,
}

impl Observer for Record {
    fn batch(&self, algorithm: Algorithm, _: Operation, _: &str, waits: &[Duration], _: Duration) {
        self.batches
            .lock()
            .unwrap()
            .push((algorithm.name(), waits.len()));
    }

    fn dropped(&self, reason: Dropped) {
        self.dropped.lock().unwrap().push(reason);
    }
}

/// Signs a message with itself, and takes its orders from the message.
struct Echo {
    gate: Arc<Barrier>,
    seen: Arc<Mutex<Vec<Bytes>>>,
}

impl Backend for Echo {
    fn name(&self) -> &'static str {
        "echo"
    }

    fn sign(
        &self,
        batch: &[&SignWork],
        idle: &dyn Executor,
    ) -> Vec<Result<Vec<u8>, picnic_algorithms::Error>> {
        assert!(
            std::thread::current()
                .name()
                .unwrap()
                .starts_with("picnic-work-")
        );
        let sign = |work: &&SignWork| {
            self.seen.lock().unwrap().push(work.message.clone());
            match &*work.message {
                b"hold" => (0..2).for_each(|_| _ = self.gate.wait()),
                b"panic" => panic!("planted"),
                b"fault" => return Err(picnic_algorithms::Error::Fault),
                b"threads" => return Ok(vec![idle.threads() as u8]),
                b"split" => return Ok(vec![meet(idle)]),
                _ => (),
            }
            Ok(work.message.to_vec())
        };
        batch.iter().map(sign).collect()
    }

    fn verify(&self, _: &[&VerifyWork], _: &dyn Executor) -> Vec<bool> {
        Vec::new()
    }
}

/// Runs two tasks that end only if they run at the same time, and one that panics.
fn meet(idle: &dyn Executor) -> u8 {
    let barrier = Arc::new(Barrier::new(2));
    let (done, results) = mpsc::channel();
    let mut tasks: Vec<Task> = vec![Box::new(|| panic!("planted"))];
    for _ in 0..2 {
        let barrier = Arc::clone(&barrier);
        let done = done.clone();
        tasks.push(Box::new(move || done.send(barrier.wait()).unwrap()));
    }
    idle.run(tasks);
    results.try_iter().count() as u8
}

struct Rig {
    scheduler: Scheduler,
    record: Arc<Record>,
    gate: Arc<Barrier>,
    seen: Arc<Mutex<Vec<Bytes>>>,
}

impl Rig {
    fn new(workers: usize, limits: Limits) -> Self {
        let record = Arc::<Record>::default();
        let gate = Arc::new(Barrier::new(2));
        let seen = Arc::default();
        let backend = Echo {
            gate: Arc::clone(&gate),
            seen: Arc::clone(&seen),
        };
        let workers = NonZeroUsize::new(workers).unwrap();
        let scheduler =
            Scheduler::start(backend, workers, Devices::default(), limits, record.clone()).unwrap();
        Self {
            scheduler,
            record,
            gate,
            seen,
        }
    }

    /// Occupies a worker until the guard is dropped.
    fn hold(&self) -> impl Drop {
        self.hold_with(L1)
    }

    fn hold_with(&self, algorithm: &str) -> impl Drop + use<'_> {
        struct Release<'a>(&'a Barrier);
        impl Drop for Release<'_> {
            fn drop(&mut self) {
                self.0.wait();
            }
        }
        let _running = self.sign(algorithm, "hold");
        self.gate.wait();
        Release(&self.gate)
    }

    fn sign(
        &self,
        algorithm: &str,
        message: &str,
    ) -> impl Future<Output = Result<Vec<u8>, Error>> + use<'_> {
        self.sign_as(JobOptions::default(), algorithm, message)
    }

    fn sign_as(
        &self,
        options: JobOptions,
        algorithm: &str,
        message: &str,
    ) -> impl Future<Output = Result<Vec<u8>, Error>> + use<'_> {
        let result = self.scheduler.sign(work(algorithm, message), options);
        async { Ok(result.await?.signature) }
    }

    /// How many of each of `messages` the backend saw before the last of the first one.
    fn seen_until_last<const N: usize>(&self, messages: [&str; N]) -> [usize; N] {
        let seen = self.seen.lock().unwrap();
        let last = seen.iter().rposition(|seen| seen == messages[0]).unwrap();
        messages.map(|message| seen[..=last].iter().filter(|seen| *seen == message).count())
    }
}

fn tenant(name: &str) -> JobOptions {
    JobOptions {
        tenant: name.into(),
        ..Default::default()
    }
}

fn until(deadline: Instant) -> JobOptions {
    JobOptions {
        deadline: Some(deadline),
        ..Default::default()
    }
}

async fn assert_all_signed(results: Vec<impl Future<Output = Result<Vec<u8>, Error>>>) {
    for result in results {
        result.await.unwrap();
    }
}

fn work(algorithm: &str, message: &str) -> SignWork {
    let key = PrivateKey::generate(algorithm.parse().unwrap()).unwrap();
    SignWork {
        key,
        message: message.to_owned().into(),
    }
}

#[track_caller]
fn assert_full(result: Result<Vec<u8>, Error>) {
    let Err(Error::Full { retry_after }) = result else {
        panic!("{result:?}")
    };
    assert!((Duration::from_millis(10)..=Duration::from_secs(5)).contains(&retry_after));
}

#[tokio::test]
async fn the_queue_takes_its_limit_in_items_and_no_more() {
    let rig = Rig::new(1, Limits { items: 3, ..ROOMY });
    let hold = rig.hold();
    let admitted = ["a", "b", "c"].map(|message| rig.sign(L1, message));
    assert_full(rig.sign(L1, "d").await);
    assert_eq!(rig.scheduler.depth(), Depth { items: 3, bytes: 3 });
    drop(hold);
    for (result, message) in admitted.into_iter().zip(["a", "b", "c"]) {
        assert_eq!(result.await.unwrap(), message.as_bytes());
    }
    assert_eq!(rig.scheduler.depth(), Depth::default());
    assert_eq!(*rig.record.batches.lock().unwrap(), [(L1, 1), (L1, 3)]);
}

#[tokio::test]
async fn the_queue_takes_its_limit_in_bytes_and_no_more() {
    let rig = Rig::new(1, Limits { bytes: 10, ..ROOMY });
    let hold = rig.hold();
    let first = rig.sign(L1, "123456");
    assert_full(rig.sign(L1, "12345").await);
    let second = rig.sign(L1, "1234");
    drop(hold);
    assert!(first.await.is_ok() && second.await.is_ok());
}

#[tokio::test]
async fn an_item_that_cannot_be_admitted_displaces_nothing() {
    let rig = Rig::new(1, Limits { bytes: 10, ..ROOMY });
    let hold = rig.hold();
    let waiting: Vec<_> = (0..10).map(|_| rig.sign(L5, "x")).collect();
    assert_full(rig.sign(L1, "1234567").await);
    drop(hold);
    for result in waiting {
        assert!(result.await.is_ok());
    }
}

#[tokio::test]
async fn cancelled_and_expired_work_never_reaches_the_backend() {
    let rig = Rig::new(1, Limits { items: 2, ..ROOMY });
    let hold = rig.hold();
    drop(rig.sign(L1, "cancelled"));
    let late = rig.scheduler.sign(work(L1, "late"), until(Instant::now()));
    let expiring = work(L1, "expiring");
    let deadline = Instant::now() + Duration::from_millis(50);
    let expiring = rig.scheduler.sign(expiring, until(deadline));
    let kept = rig.sign(L1, "kept");
    std::thread::sleep(deadline.saturating_duration_since(Instant::now()));
    drop(hold);

    assert_eq!(late.await.unwrap_err(), Error::Expired);
    assert_eq!(expiring.await.unwrap_err(), Error::Expired);
    assert!(kept.await.is_ok());
    assert_eq!(*rig.seen.lock().unwrap(), ["hold", "kept"]);
    assert_eq!(
        *rig.record.dropped.lock().unwrap(),
        [Dropped::Cancelled, Dropped::Expired, Dropped::Expired]
    );
}

#[tokio::test]
async fn a_panic_or_a_fault_fails_one_request_of_a_batch() {
    let rig = Rig::new(1, ROOMY);
    let hold = rig.hold();
    let [before, panic, fault, after] =
        ["a", "panic", "fault", "b"].map(|message| rig.sign(L1, message));
    drop(hold);
    assert_eq!(before.await.unwrap(), b"a");
    assert_eq!(panic.await, Err(Error::Panicked));
    assert_eq!(
        fault.await,
        Err(Error::Backend(picnic_algorithms::Error::Fault))
    );
    assert_eq!(after.await.unwrap(), b"b");
    assert_eq!(rig.sign(L1, "later").await.unwrap(), b"later");
}

#[tokio::test]
async fn each_signature_of_a_batch_has_its_own_digest_after_a_fault() {
    let rig = Rig::new(1, ROOMY);
    let hold = rig.hold();
    let [first, fault, last] = ["", "fault", "abc"]
        .map(|message| rig.scheduler.sign(work(L1, message), JobOptions::default()));
    drop(hold);
    // The starts of SHA-256's best-known digests.
    assert_eq!(first.await.unwrap().sha256[..4], [0xe3, 0xb0, 0xc4, 0x42]);
    assert!(fault.await.is_err());
    assert_eq!(last.await.unwrap().sha256[..4], [0xba, 0x78, 0x16, 0xbf]);
}

#[tokio::test]
async fn a_backend_that_loses_a_result_fails_the_request() {
    let rig = Rig::new(1, ROOMY);
    let work = VerifyWork {
        key: work(L1, "").key.public_key(),
        message: Bytes::new(),
        signature: Bytes::new(),
    };
    assert_eq!(
        rig.scheduler
            .verify(work, JobOptions::default())
            .await
            .unwrap_err(),
        Error::Panicked
    );
}

#[tokio::test]
async fn a_flood_of_costly_work_neither_delays_nor_locks_out_cheap_work() {
    let rig = Rig::new(
        1,
        Limits {
            items: 100,
            ..ROOMY
        },
    );
    let hold = rig.hold();
    let mut flood: Vec<_> = (0..100).map(|_| rig.sign(L5, "flood")).collect();
    assert_full(rig.sign(L5, "flood").await);
    let cheap: Vec<_> = (0..24).map(|_| rig.sign(L1, "cheap")).collect();
    for displaced in flood.split_off(76) {
        assert_full(displaced.await);
    }
    drop(hold);
    for result in cheap.into_iter().chain(flood) {
        assert!(result.await.is_ok());
    }

    // Until the cheap line is empty, each line gets about the same cost, not the same count.
    let [_, floods_before] = rig.seen_until_last(["cheap", "flood"]);
    assert!((4..=8).contains(&floods_before), "{floods_before}");
}

#[tokio::test]
async fn a_flood_neither_delays_nor_locks_out_another_tenant_of_the_same_class() {
    let rig = Rig::new(1, Limits { items: 50, ..ROOMY });
    let hold = rig.hold();
    let mut flood: Vec<_> = (0..50)
        .map(|_| rig.sign_as(tenant("a"), L1, "flood"))
        .collect();
    let quiet = rig.sign_as(tenant("b"), L1, "quiet");
    assert_full(flood.pop().unwrap().await);
    assert_full(rig.sign_as(tenant("a"), L1, "flood").await);
    drop(hold);
    flood.push(quiet);
    assert_all_signed(flood).await;
    assert_eq!(rig.seen_until_last(["quiet", "flood"]), [1, 1]);
    // Tenants still share a batch's lanes.
    assert!(rig.record.batches.lock().unwrap()[1].1 > 2);
}

#[tokio::test]
async fn a_flood_of_cheap_work_does_not_push_out_another_tenants_costly_item() {
    let rig = Rig::new(1, Limits { items: 3, ..ROOMY });
    let hold = rig.hold();
    let mut admitted = vec![rig.sign_as(tenant("b"), L5, "costly")];
    admitted.extend([(); 2].map(|()| rig.sign_as(tenant("a"), "ed25519", "flood")));
    assert_full(rig.sign_as(tenant("a"), "ed25519", "flood").await);
    drop(hold);
    assert_all_signed(admitted).await;
}

#[tokio::test]
async fn tenants_get_equal_cost_however_many_classes_each_uses() {
    let rig = Rig::new(1, ROOMY);
    let hold = rig.hold();
    let classes = [L5, "picnic3-l3-ds", "picnic-l5-fs"];
    let mut all = Vec::new();
    for _ in 0..200 {
        all.extend(classes.map(|class| rig.sign_as(tenant("many"), class, class)));
        all.push(rig.sign_as(tenant("one"), L1, L1));
    }
    drop(hold);
    assert_all_signed(all).await;
    let names = [L1, classes[0], classes[1], classes[2]];
    let costs: Vec<_> = (names.iter().zip(rig.seen_until_last(names)))
        .map(|(name, count)| name.parse::<Algorithm>().unwrap().cost() * count as u64)
        .collect();
    let ratio = costs[1..].iter().sum::<u64>() as f64 / costs[0] as f64;
    assert!((0.8..1.2).contains(&ratio), "{costs:?}");
}

#[tokio::test]
async fn admitted_work_waits_for_room_and_leaves_the_room_to_single_calls() {
    let rig = Rig::new(1, Limits { items: 2, bytes: 6 });
    let hold = rig.hold();
    let batch = JobOptions {
        admission: Admission::Admitted,
        ..Default::default()
    };
    let mut all: Vec<_> = (0..20)
        .map(|_| rig.sign_as(batch.clone(), L1, "item"))
        .collect();
    all.extend(["a", "b"].map(|message| rig.sign_as(JobOptions::default(), L1, message)));
    assert_full(rig.sign(L1, "c").await);
    assert_eq!(rig.scheduler.depth(), Depth { items: 2, bytes: 6 });
    drop(hold);
    assert_all_signed(all).await;
}

#[tokio::test]
async fn reserved_time_refuses_only_those_who_would_wait_for_it() {
    let rig = Rig::new(1, ROOMY);
    let hold = rig.hold();
    let batch = |name, admission| JobOptions {
        deadline: Some(Instant::now() + Duration::from_secs(60)),
        admission,
        later_cost: 1 << 40,
        ..tenant(name)
    };
    let mut all = vec![rig.sign_as(batch("a", Admission::FirstOfBatch), L1, "")];
    assert_full(
        rig.sign_as(batch("a", Admission::FirstOfBatch), L1, "")
            .await,
    );
    all.push(rig.sign_as(batch("a", Admission::Admitted), L1, ""));
    all.push(rig.sign_as(batch("a", Admission::FirstOfBatch), L5, ""));
    all.push(rig.sign_as(batch("b", Admission::FirstOfBatch), L1, ""));
    drop(hold);
    assert_all_signed(all).await;
}

#[tokio::test]
async fn quick_work_does_not_wait_for_a_slow_signature_even_with_one_worker() {
    let rig = Rig::new(1, ROOMY);
    let hold = rig.hold_with(SLOW);
    let slow = rig.sign(SLOW, "slow");
    rig.sign("ed25519", "quick").await.unwrap();
    assert_eq!(*rig.seen.lock().unwrap(), ["hold", "quick"]);
    drop(hold);
    slow.await.unwrap();
}

#[tokio::test]
async fn idle_workers_help_and_busy_ones_are_not_offered() {
    let rig = Rig::new(2, ROOMY);
    assert_eq!(rig.sign(L1, "threads").await.unwrap(), [2]);
    assert_eq!(rig.sign(L1, "split").await.unwrap(), [2]);
    let _hold = rig.hold();
    assert_eq!(rig.sign(L1, "threads").await.unwrap(), [1]);
}

#[tokio::test]
async fn the_cpu_backend_signs_and_verifies() {
    let backend = CpuBackend::new(Engine::best()).unwrap();
    let workers = NonZeroUsize::new(3).unwrap();
    let scheduler = Scheduler::start(
        backend,
        workers,
        Devices::default(),
        ROOMY,
        Arc::new(Record::default()),
    )
    .unwrap();
    let work = work(L5, "hello");
    let key = work.key.public_key();
    let signed = scheduler.sign(work, JobOptions::default()).await.unwrap();
    assert_eq!(signed.batch.backend, "cpu");
    for (message, valid) in [("hello", true), ("hullo", false)] {
        let work = VerifyWork {
            key: key.clone(),
            message: message.into(),
            signature: signed.signature.clone().into(),
        };
        assert_eq!(
            scheduler
                .verify(work, JobOptions::default())
                .await
                .unwrap()
                .valid,
            valid
        );
    }
}
