//! The core's parts, put together without a network or a database file.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use picnic_algorithms::{Algorithm, Engine, Executor};
use picnic_scheduler::{
    Backend, Devices, Dropped, Limits, Observer, Operation, Scheduler, SignWork, VerifyWork,
};
use picnic_store::backup::{DecryptedBackup, EncryptedBackup};
use picnic_store::database::Database;
use picnic_store::directory::Directory;
use picnic_store::{Clock, Draft, Ledger, Location, MasterKey, Secret, SlotKind, Store};
use tempfile::TempDir;
use tokio::sync::oneshot;

use crate::access::AccessControl;
use crate::admission::{Admission, AdmissionLimits};
use crate::ca::Cas;
use crate::host;
use crate::keys::Keys;
use crate::signing::{SignaturesToVerify, Signer};
use crate::tasks::ComputePool;
use crate::vault::Vault;

/// 2030-01-01, at which every test's clock starts.
pub const START: Timestamp = Timestamp::constant(1_893_456_000, 0);
pub const DAY: SignedDuration = SignedDuration::from_hours(24);
pub const MAX_MESSAGE_BYTES: usize = 1000;
pub const ADMISSION_LIMITS: AdmissionLimits = AdmissionLimits {
    max_calls: 1000,
    max_held_bytes: 4 << 20,
};
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct TestServer {
    pub vault: Arc<Vault>,
    pub access: Arc<AccessControl>,
    pub admission: Arc<Admission>,
    pub ledger: Arc<Ledger>,
    pub keys: Keys,
    pub signer: Arc<Signer>,
    pub cas: Cas,
    scheduler: Arc<Scheduler>,
    clock: Arc<TestClock>,
    backend: TestBackend,
    disk: Arc<WatchedDisk>,
    audit_folder: Arc<TempDir>,
}

/// The store and the ledger, in memory. Several servers can share them.
pub struct Databases {
    pub store: Database,
    pub ledger: Database,
}

/// What a server has to itself, and finds again when it restarts.
#[derive(Clone)]
pub struct Host {
    clock: Arc<TestClock>,
    audit_folder: Arc<TempDir>,
}

impl Databases {
    pub async fn new_store() -> Self {
        let master = Arc::new(MasterKey::new(Secret::generate().unwrap()));
        Self::filled(master, |draft| {
            draft.add_slot(SlotKind::KeyFile, &slot_secret())?;
            host::fill_new_store(draft, false)
        })
        .await
    }

    async fn filled(
        master: Arc<MasterKey>,
        fill: impl FnOnce(&mut Draft) -> anyhow::Result<()>,
    ) -> Self {
        let [store, ledger] = [(); 2].map(|()| Database::sqlite(Path::new(":memory:")));
        Store::create(&store, master, START, fill).await.unwrap();
        Self { store, ledger }
    }
}

impl Host {
    pub fn new() -> Self {
        Self {
            clock: Arc::default(),
            // In memory, since each record waits for the disk.
            audit_folder: Arc::new(tempfile::tempdir_in("/dev/shm").unwrap()),
        }
    }

    /// A process that ends gives up its lock on the log at once. A server that is only dropped
    /// does so when its log's thread has finished.
    async fn wait_for_last_server(&self) {
        let log = Directory::new(self.audit_folder.path()).unwrap().audit();
        let start = Instant::now();
        for chain in fs::read_dir(log).into_iter().flatten() {
            let chain = File::open(chain.unwrap().path()).unwrap();
            while chain.try_lock().is_err() {
                assert!(start.elapsed().as_secs() < 60, "a server is still running");
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        }
    }
}

impl TestServer {
    pub async fn start() -> Arc<Self> {
        Self::open(&Databases::new_store().await, Host::new()).await
    }

    /// Starts a server on the records of a backup, with an empty ledger.
    pub async fn restore(backup: &DecryptedBackup) -> Arc<Self> {
        let fill = |draft: &mut Draft| host::fill_from_backup(draft, backup);
        let databases = Databases::filled(backup.master.clone(), fill).await;
        Self::open(&databases, Host::new()).await
    }

    pub async fn open(databases: &Databases, host: Host) -> Arc<Self> {
        host.wait_for_last_server().await;
        let Host {
            clock,
            audit_folder,
        } = host;
        let store = Store::open(databases.store.clone(), clock.clone())
            .await
            .unwrap();
        store.unseal(slot_secret()).await.unwrap();
        let ledger = Arc::new(Ledger::new(databases.ledger.clone()).unwrap());
        ledger.prepare().await.unwrap();

        let location = Location {
            directory: Directory::new(audit_folder.path()).unwrap(),
            shared: None,
        };
        let disk = Arc::new(WatchedDisk::default());
        let vault = Vault::open(&location, store, "server", 1 << 20, disk.clone()).unwrap();
        let admission = Admission::new(ADMISSION_LIMITS);
        let access = Arc::new(AccessControl::new(
            vault.clone(),
            None,
            admission.clone(),
            Arc::new(()),
        ));

        let backend = TestBackend::default();
        let limits = Limits {
            items: 100,
            bytes: 1 << 20,
        };
        let scheduler = Scheduler::start(
            backend.clone(),
            NonZeroUsize::MIN,
            Devices::default(),
            limits,
            Arc::new(NoMetrics),
        );
        let scheduler = Arc::new(scheduler.unwrap());
        let signer = Arc::new(Signer::new(
            scheduler.clone(),
            MAX_MESSAGE_BYTES,
            SignaturesToVerify::Ca,
            Arc::new(()),
        ));
        let compute = Arc::new(ComputePool::new(1, limits.items));
        Arc::new(Self {
            keys: Keys::new(compute.clone(), DAY),
            cas: Cas::new(
                vault.clone(),
                access.clone(),
                ledger.clone(),
                signer.clone(),
                compute,
                Arc::new(()),
            ),
            vault,
            access,
            admission,
            ledger,
            signer,
            scheduler,
            clock,
            backend,
            disk,
            audit_folder,
        })
    }

    pub fn advance_clock(&self, time: SignedDuration) {
        self.clock.advance(time);
    }

    /// Sets the time of day, with no time passing.
    pub fn jump_clock(&self, by: SignedDuration) {
        *self.clock.error.lock().unwrap() += by;
    }

    /// Has the backend flip a bit of each signature, after its own checks.
    pub fn spoil_signatures(&self) {
        self.backend
            .spoils_signatures
            .store(true, Ordering::Relaxed);
    }

    /// Returns a second signer on the same workers.
    pub fn signer_that_verifies(&self, which: SignaturesToVerify) -> Signer {
        Signer::new(
            self.scheduler.clone(),
            MAX_MESSAGE_BYTES,
            which,
            Arc::new(()),
        )
    }

    pub async fn destroy_due(&self) {
        let destroyed = crate::destroy_due(&self.vault, DAY.unsigned_abs());
        destroyed.await.unwrap();
    }

    /// Makes the next audit record slow to commit, and moves the clock on by `time` meanwhile.
    pub fn advance_clock_during_next_record(&self, time: SignedDuration) {
        let clock = self.clock.clone();
        self.during_next_record(move || {
            clock.advance(time);
            std::thread::sleep(Duration::from_millis(150));
        });
    }

    pub fn during_next_record(&self, event: impl FnOnce() + Send + 'static) {
        *self.disk.0.lock().unwrap() = Some(Box::new(event));
    }

    /// Runs `signing`, and holds its first signature in the backend while `meanwhile` runs.
    pub async fn while_signing<T>(
        &self,
        signing: impl Future<Output = T>,
        meanwhile: impl Future<Output = ()>,
    ) -> T {
        let (started, has_started) = oneshot::channel();
        let (resume, is_resumed) = mpsc::channel();
        *self.backend.pause.lock().unwrap() = Some(Pause {
            started,
            is_resumed,
        });
        let interfere = async {
            let has_started = tokio::time::timeout(TIMEOUT, has_started).await;
            has_started.expect("nothing was signed").unwrap();
            meanwhile.await;
            resume.send(()).unwrap();
        };
        tokio::join!(signing, interfere).0
    }

    /// Writes records directly, as an earlier release or a host command would have.
    pub async fn edit(&self, plan: impl FnOnce(&mut Draft)) {
        let edited = self.vault.change_unlogged(|draft| {
            plan(draft);
            Ok(())
        });
        edited.await.unwrap();
    }

    /// Returns the audit records that are on disk.
    pub fn audit_records(&self) -> Vec<serde_json::Value> {
        let chain = self
            .audit_folder
            .path()
            .join("audit")
            .join(&self.vault.audit.chain);
        let files = std::fs::read_dir(chain)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let segments = files.filter(|path| path.extension().is_some_and(|kind| kind == "jsonl"));
        let text: String = segments
            .map(|path| std::fs::read_to_string(path).unwrap())
            .collect();
        text.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub async fn backup(&self) -> DecryptedBackup {
        let mut backup = host::start_backup(&self.vault.store.read().unwrap(), START).unwrap();
        let mut file = Vec::new();
        while let Some(piece) = backup.next(&self.ledger).await.unwrap() {
            file.extend(piece);
        }
        EncryptedBackup::new(&file[..])
            .unwrap()
            .open(&slot_secret())
            .unwrap()
    }

    pub async fn merge(&self, backup: &DecryptedBackup) -> anyhow::Result<host::Merged> {
        let (transaction, merged) = self
            .vault
            .store
            .begin(|draft| host::merge_backup(draft, backup))
            .await?;
        transaction.commit().await?;
        Ok(merged)
    }
}

fn slot_secret() -> Secret {
    Secret::from_bytes(&[7; 32]).unwrap()
}

/// Moves on by a microsecond with each reading, so that events keep their order.
#[derive(Default)]
struct TestClock {
    uptime: Mutex<Duration>,
    /// How far it has been set from the true time.
    error: Mutex<SignedDuration>,
}

impl TestClock {
    fn advance(&self, time: SignedDuration) {
        *self.uptime.lock().unwrap() += time.unsigned_abs();
    }
}

impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        self.advance(SignedDuration::from_micros(1));
        START + self.uptime() + *self.error.lock().unwrap()
    }

    fn uptime(&self) -> Duration {
        *self.uptime.lock().unwrap()
    }
}

#[derive(Clone, Default)]
struct TestBackend {
    pause: Arc<Mutex<Option<Pause>>>,
    spoils_signatures: Arc<AtomicBool>,
}

struct Pause {
    started: oneshot::Sender<()>,
    is_resumed: mpsc::Receiver<()>,
}

impl Backend for TestBackend {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn sign(
        &self,
        batch: &[&SignWork],
        idle: &dyn Executor,
    ) -> Vec<Result<Vec<u8>, picnic_algorithms::Error>> {
        let pause = self.pause.lock().unwrap().take();
        if let Some(Pause {
            started,
            is_resumed,
        }) = pause
        {
            started.send(()).unwrap();
            is_resumed.recv_timeout(TIMEOUT).unwrap();
        }
        let items: Vec<_> = batch
            .iter()
            .map(|work| (&work.key, &*work.message))
            .collect();
        let mut results = Engine::best().sign_batch(&items, idle);
        for signature in results.iter_mut().flatten() {
            signature[9] ^= u8::from(self.spoils_signatures.load(Ordering::Relaxed));
        }
        results
    }

    fn verify(&self, batch: &[&VerifyWork], _: &dyn Executor) -> Vec<bool> {
        batch
            .iter()
            .map(|work| Engine::best().verify(&work.key, &work.message, &work.signature))
            .collect()
    }
}

#[derive(Default)]
struct WatchedDisk(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl picnic_audit::AuditObserver for WatchedDisk {
    fn committed(&self, _: Duration, _: bool) {
        if let Some(event) = self.0.lock().unwrap().take() {
            event();
        }
    }
}

struct NoMetrics;

impl Observer for NoMetrics {
    fn batch(&self, _: Algorithm, _: Operation, _: &'static str, _: &[Duration], _: Duration) {}

    fn dropped(&self, _: Dropped) {}
}
