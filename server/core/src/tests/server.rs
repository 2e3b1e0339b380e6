//! The core's parts, put together without a network or a database file.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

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
use crate::ca::Cas;
use crate::host;
use crate::keys::Keys;
use crate::signing::Signer;
use crate::tasks::ComputePool;
use crate::vault::Vault;

/// 2030-01-01, at which every test's clock starts.
pub const START: Timestamp = Timestamp::constant(1_893_456_000, 0);
pub const DAY: SignedDuration = SignedDuration::from_hours(24);
pub const MAX_MESSAGE_BYTES: usize = 1000;
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct TestServer {
    pub vault: Arc<Vault>,
    pub access: Arc<AccessControl>,
    pub ledger: Arc<Ledger>,
    pub keys: Keys,
    pub signer: Arc<Signer>,
    pub cas: Cas,
    clock: Arc<TestClock>,
    backend: PausableBackend,
    disk: Arc<SlowDisk>,
    audit_folder: TempDir,
}

impl TestServer {
    pub async fn start() -> Arc<Self> {
        let master = Arc::new(MasterKey::new(Secret::generate().unwrap()));
        Self::start_with(master, |draft| {
            draft.add_slot(SlotKind::KeyFile, &slot_secret())?;
            host::fill_new_store(draft, false)
        })
        .await
    }

    /// Starts a server on the records of a backup, with an empty ledger.
    pub async fn restore(backup: &DecryptedBackup) -> Arc<Self> {
        Self::start_with(backup.master.clone(), |draft| {
            host::fill_from_backup(draft, backup)
        })
        .await
    }

    async fn start_with(
        master: Arc<MasterKey>,
        fill: impl FnOnce(&mut Draft) -> anyhow::Result<()>,
    ) -> Arc<Self> {
        let in_memory = || Database::sqlite(Path::new(":memory:"));
        let clock = Arc::new(TestClock(Mutex::new(START)));
        let database = in_memory();
        Store::create(&database, master, START, fill).await.unwrap();
        let store = Store::open(database, clock.clone()).await.unwrap();
        store.unseal(slot_secret()).await.unwrap();
        let ledger = Arc::new(Ledger::new(in_memory()).unwrap());
        ledger.prepare().await.unwrap();

        let audit_folder = tempfile::tempdir().unwrap();
        let location = Location {
            directory: Directory::new(audit_folder.path()).unwrap(),
            shared: None,
        };
        let disk = Arc::new(SlowDisk::default());
        let vault = Vault::open(&location, store, "server", 1 << 20, disk.clone()).unwrap();
        let access = Arc::new(AccessControl::new(vault.clone(), None, Arc::new(())));

        let backend = PausableBackend::default();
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
        let signer = Arc::new(Signer::new(
            Arc::new(scheduler.unwrap()),
            MAX_MESSAGE_BYTES,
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
            ledger,
            signer,
            clock,
            backend,
            disk,
            audit_folder,
        })
    }

    pub fn advance_clock(&self, time: SignedDuration) {
        *self.clock.0.lock().unwrap() += time;
    }

    /// Makes the next audit record slow to commit, and moves the clock on by `time` meanwhile.
    pub fn advance_clock_during_next_record(&self, time: SignedDuration) {
        *self.disk.0.lock().unwrap() = Some((self.clock.clone(), time));
    }

    /// Runs `signing`, and holds its first signature in the backend while `meanwhile` runs.
    pub async fn while_signing<T>(
        &self,
        signing: impl Future<Output = T>,
        meanwhile: impl Future<Output = ()>,
    ) -> T {
        let (started, has_started) = oneshot::channel();
        let (resume, is_resumed) = mpsc::channel();
        *self.backend.0.lock().unwrap() = Some(Pause {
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
struct TestClock(Mutex<Timestamp>);

impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        let mut now = self.0.lock().unwrap();
        *now += SignedDuration::from_micros(1);
        *now
    }
}

#[derive(Clone, Default)]
struct PausableBackend(Arc<Mutex<Option<Pause>>>);

struct Pause {
    started: oneshot::Sender<()>,
    is_resumed: mpsc::Receiver<()>,
}

impl Backend for PausableBackend {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn sign(
        &self,
        batch: &[&SignWork],
        idle: &dyn Executor,
    ) -> Vec<Result<Vec<u8>, picnic_algorithms::Error>> {
        let pause = self.0.lock().unwrap().take();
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
        Engine::best().sign_batch(&items, idle)
    }

    fn verify(&self, batch: &[&VerifyWork], _: &dyn Executor) -> Vec<bool> {
        batch
            .iter()
            .map(|work| Engine::best().verify(&work.key, &work.message, &work.signature))
            .collect()
    }
}

#[derive(Default)]
struct SlowDisk(Mutex<Option<(Arc<TestClock>, SignedDuration)>>);

impl picnic_audit::AuditObserver for SlowDisk {
    fn committed(&self, _: Duration, _: bool) {
        if let Some((clock, time)) = self.0.lock().unwrap().take() {
            *clock.0.lock().unwrap() += time;
            std::thread::sleep(Duration::from_millis(150));
        }
    }
}

struct NoMetrics;

impl Observer for NoMetrics {
    fn batch(&self, _: Algorithm, _: Operation, _: &'static str, _: &[Duration], _: Duration) {}

    fn dropped(&self, _: Dropped) {}
}
