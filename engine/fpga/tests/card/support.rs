//! Starting simulators.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use picnic_algorithms::{Engine, PrivateKey};
use picnic_fpga::{Card, CardSpec, Level, Link, Location, Settings, Transport, Verification};
use picnic_fpga::{frame, registers};
use picnic_scheduler::{Device, SignWork};
use picnic_scheme::ParameterSet;
use picnic_scheme::offload::{Accelerator, Job};
use tempfile::TempDir;

/// Only bounds how long a broken build can hang.
pub const TIMEOUT: Duration = Duration::from_secs(120);

/// The server's default checks. No card returns from quarantine during a test.
pub const TWICE: Settings = Settings {
    verification: Verification::Twice,
    timeout: Some(TIMEOUT),
    retry: TIMEOUT,
};

/// Whether the signature is valid, if the card gave one.
pub fn sign(card: &Card) -> Option<bool> {
    let work = SignWork {
        key: PrivateKey::generate(card.algorithm()).unwrap(),
        message: "m".into(),
    };
    let signature = card.sign(&work)?;
    Some(Engine::best().verify(&work.key.public_key(), b"m", &signature))
}

/// Why the card is quarantined, as `KIND: DETAIL`, or nothing.
pub fn cause(card: &Card) -> String {
    let fault = card.report().quarantine;
    fault.map_or(String::new(), |one| format!("{}: {one}", one.kind.name()))
}

pub const RUNS_DIFFER: &str = "mismatch: two runs of a job gave different answers";
pub const UNCONFIRMED: &str = "mismatch: its partner and the CPU did not confirm its answer";

/// The builds that `PICNIC_TEST_CARDS` names, such as `l1 l5 l1x2`.
pub fn builds() -> Vec<String> {
    let names = std::env::var("PICNIC_TEST_CARDS").unwrap_or("l1".to_owned());
    names.split_whitespace().map(str::to_owned).collect()
}

pub struct Simulator {
    pub spec: CardSpec,
    pub folder: TempDir,
}

impl Simulator {
    /// A script that starts a build with `flags`, in a folder of its own.
    pub fn new(build: &str, flags: &str) -> Self {
        let target = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target");
        let program = target.join(format!("fpga/{build}/picnic-card"));
        assert!(program.exists(), "run `make simulator LEVELS={build}`");
        let folder = tempfile::tempdir().unwrap();
        let script: PathBuf = folder.path().join("card");
        let text = format!(
            "#!/bin/sh\ncd {:?}\nexec {program:?} {flags}\n",
            folder.path()
        );
        // Written by a child: were it open here while another test forks, it could not be run.
        let mut shell = std::process::Command::new("sh");
        let written = shell
            .args(["-c", r#"printf %s "$0" >"$1""#, &text])
            .arg(&script)
            .status();
        assert!(written.unwrap().success());
        std::fs::set_permissions(&script, std::fs::Permissions::from_mode(0o700)).unwrap();
        let level = Level::from_name(&build[..2]).unwrap();
        Self {
            spec: CardSpec {
                level,
                location: Location::Simulator(Some(script)),
            },
            folder,
        }
    }

    pub fn link(&self) -> Counted {
        let link = Link::open(self.spec.connect().unwrap(), self.spec.level).unwrap();
        Counted {
            link,
            cycles: Mutex::default(),
        }
    }

    /// The bare transport of a card that is ready.
    pub fn transport(&self) -> Transport {
        let mut transport = self.spec.connect().unwrap();
        registers::bring_up(&mut *transport.control, self.spec.level).unwrap();
        transport
    }
}

pub struct Counted {
    pub link: Link,
    pub cycles: Mutex<Vec<u32>>,
}

impl Accelerator for Counted {
    fn commit(&self, job: &Job) -> Option<Vec<u8>> {
        let reply = self.link.run(job, TIMEOUT).unwrap();
        self.cycles.lock().unwrap().push(reply.cycles);
        Some(reply.digests)
    }
}

/// Job 7, whose every secret byte is `fill`.
pub fn job(level: Level, fill: u8) -> Vec<u8> {
    let secret = [fill; 128];
    let index = level as usize / 2;
    let job = Job {
        set: ParameterSet::from_name(level.algorithm().name()).unwrap(),
        salt: &[1; 32],
        key: &secret[..16],
        sbox_inputs: &secret[..64],
        seeds: vec![&secret[..16]; [250, 419, 601][index]],
    };
    frame::encode(level, 7, &job).to_vec()
}

pub fn send(transport: &mut Transport, bytes: &[u8]) {
    assert_eq!(
        transport.jobs.transfer(&mut bytes.to_vec()).unwrap(),
        bytes.len()
    );
}

pub fn exchange(transport: &mut Transport, level: Level, job: &[u8]) -> Vec<u8> {
    send(transport, job);
    let mut reply = vec![0; frame::reply_bytes(level)];
    assert_eq!(transport.replies.transfer(&mut reply).unwrap(), reply.len());
    reply
}
