//! Each kind of fault, and what the driver makes of it. Job 1 is always the self-test.

use std::sync::Arc;
use std::time::{Duration, Instant};

use picnic_algorithms::Engine;
use picnic_fpga::{Card, FaultKind, Level, OpenError, Settings, Verification};
use picnic_scheduler::Device;

use crate::support::{Simulator, TIMEOUT, sign};

const SETTINGS: Settings = Settings {
    verification: Verification::Always,
    timeout: Some(TIMEOUT),
    retry: TIMEOUT,
};

fn open(simulator: &Simulator, settings: Settings) -> Result<Arc<Card>, OpenError> {
    Card::open(simulator.spec.clone(), Engine::best(), settings)
}

/// Flags that flip a bit of Ch (0) or Cv (1) in each of `repetitions` of `job`, under a good CRC.
fn upsets(job: usize, repetitions: std::ops::Range<usize>, digest: usize) -> String {
    repetitions
        .map(|t| format!("--fault upset:{job}:{} ", 512 * t + 256 * digest))
        .collect()
}

#[test]
#[ignore = "needs the card's simulator; `make test` runs it"]
fn every_fault_quarantines_the_card_and_releases_nothing() {
    let brief = Settings {
        timeout: Some(Duration::from_millis(300)),
        ..SETTINGS
    };
    let unverified = Settings {
        verification: Verification::Never,
        ..SETTINGS
    };
    for (flags, settings, kind, detail) in [
        (
            "--fault flip-job:2:3",
            SETTINGS,
            FaultKind::Corrupt,
            "bad magic number",
        ),
        (
            "--fault flip-job:2:400",
            SETTINGS,
            FaultKind::Corrupt,
            "bad CRC",
        ),
        (
            "--fault flip-reply:2:9000",
            SETTINGS,
            FaultKind::Corrupt,
            "failed its CRC",
        ),
        (
            "--fault short-job:2:1024",
            SETTINGS,
            FaultKind::Link,
            "only 1024 of 4224",
        ),
        (
            "--fault short-reply:2:4096",
            SETTINGS,
            FaultKind::Link,
            "only 4096 of 16064",
        ),
        (
            "--fault die:2",
            SETTINGS,
            FaultKind::Link,
            "transfer of a job failed",
        ),
        ("--fault hang:2", brief, FaultKind::Timeout, "no reply came"),
        (&upsets(2, 9..10, 0), SETTINGS, FaultKind::Mismatch, ""),
        (
            &upsets(2, 0..250, 1),
            unverified,
            FaultKind::Mismatch,
            "an opened repetition",
        ),
    ] {
        let card = open(&Simulator::new("l1", flags), settings).unwrap();
        assert_eq!(
            (sign(&card), card.ready(), sign(&card)),
            (None, None, None),
            "{flags:.40}"
        );
        let report = card.report();
        let fault = report.quarantine.unwrap();
        assert!(
            fault.kind == kind && fault.to_string().contains(detail),
            "{flags}: {fault}"
        );
        assert_eq!(
            report.faults,
            FaultKind::ALL.map(|other| u64::from(other == kind))
        );
    }
}

/// One wrong Ch is opened 14% of the time, and is then caught under any setting.
#[test]
#[ignore = "needs the card's simulator; `make test` runs it"]
fn a_signature_that_is_not_verified_can_leave_invalid() {
    for (verification, job) in [(Verification::Never, 2), (Verification::Sampled, 3)] {
        let simulator = Simulator::new("l1", &upsets(job, 9..10, 0));
        let outcome = (0..12).find_map(|_| {
            let card = open(
                &simulator,
                Settings {
                    verification,
                    ..SETTINGS
                },
            )
            .unwrap();
            (2..job).for_each(|_| assert_eq!(sign(&card), Some(true)));
            sign(&card)
        });
        assert_eq!(outcome, Some(false));
    }
    let sampled = Settings {
        verification: Verification::Sampled,
        ..SETTINGS
    };
    assert_eq!(
        sign(&open(&Simulator::new("l1", &upsets(2, 9..10, 0)), sampled).unwrap()),
        None
    );
}

#[test]
#[ignore = "needs the card's simulator; `make test` runs it"]
fn a_card_returns_after_a_lost_link_but_not_after_a_wrong_result() {
    let settings = Settings {
        retry: Duration::from_millis(1),
        ..SETTINGS
    };
    let simulators =
        [upsets(2, 0..250, 0), "--fault die:3".into()].map(|f| Simulator::new("l1", &f));
    let [wrong, lost] = simulators
        .each_ref()
        .map(|simulator| open(simulator, settings).unwrap());
    assert_eq!(
        [sign(&wrong), sign(&lost), sign(&lost)],
        [None, Some(true), None]
    );
    let start = Instant::now();
    while lost.ready().is_none() {
        assert!(start.elapsed() < TIMEOUT);
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(
        (sign(&lost), lost.report().quarantine, wrong.ready()),
        (Some(true), None, None)
    );
}

#[test]
#[ignore = "needs the card's simulator; `make test` runs it"]
fn start_up_names_a_wrong_answer_a_wrong_level_and_a_missing_simulator() {
    let refusal = |simulator: &Simulator| open(simulator, SETTINGS).err().unwrap().to_string();
    // Any one repetition, opened or not.
    for (repetition, digest) in [(0, 0), (249, 1)] {
        let simulator = Simulator::new("l1", &upsets(1, repetition..repetition + 1, digest));
        assert!(refusal(&simulator).contains("known-answer job: its answer was wrong"));
    }
    let mut simulator = Simulator::new("l1", "");
    simulator.spec.level = Level::L5;
    assert!(refusal(&simulator).contains("built for level l1, not l5"));
    std::fs::remove_file(simulator.folder.path().join("card")).unwrap();
    assert!(refusal(&simulator).contains("make simulator LEVELS=l5"));
}
