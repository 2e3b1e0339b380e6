//! What the tests share.

use std::io::Write;
use std::path::PathBuf;

use picnic_proof::rand_core::SeedableRng;
use picnic_proof::{Circuit, Engine, Executor, Level, Params, Rejection, Task, Tier};
use proptest::test_runner::{Config, RngSeed};
use rand_chacha::ChaCha8Rng;

use crate::plain::{Claim, Netlist};

/// An engine for each tier of this CPU, and for the portable lanes at widths 4 and 8. Under an
/// emulator, `PICNIC_TEST_TIER` names the only one to use, which must then be there.
pub fn engines() -> Vec<(Tier, Engine<'static>)> {
    if let Ok(name) = std::env::var("PICNIC_TEST_TIER") {
        let tier = name.parse().unwrap();
        return vec![(tier, Engine::new(tier).unwrap())];
    }
    (Tier::ALL.iter())
        .filter_map(|&tier| Some((tier, Engine::new(tier).ok()?)))
        .collect()
}

#[test]
fn every_tier_runs_or_is_named() {
    let ran: Vec<_> = engines().iter().map(|(tier, _)| *tier).collect();
    for tier in Tier::ALL.iter().filter(|tier| !ran.contains(tier)) {
        notice(&format!("proofs on the {tier} tier, which this CPU lacks"));
    }
    assert!(ran.contains(&Tier::best()));
}

/// Prints past the test harness's capture.
fn notice(text: &str) {
    std::io::stderr()
        .write_all(format!("NOT RUN: {text}\n").as_bytes())
        .unwrap();
}

/// One of the published circuits, if they are at hand.
pub fn published_circuit(file: &str) -> Option<Circuit> {
    let Some(folder) = std::env::var_os("PICNIC_SHARED_DIR").filter(|name| !name.is_empty()) else {
        notice(&format!(
            "proofs about {file}, because PICNIC_SHARED_DIR is not set"
        ));
        return None;
    };
    let text = std::fs::read_to_string(PathBuf::from(folder).join("circuits").join(file));
    Some(Circuit::from_bristol(&text.unwrap()).unwrap())
}

pub fn rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

pub fn at_l1() -> impl Iterator<Item = Params> {
    Params::all().filter(|params| params.level == Level::L1)
}

/// A true claim with a secret and a public input, none of whose strings fills its last byte.
pub fn small_claim() -> Claim {
    let netlist = Netlist::random(&mut rng(1), &[69, 11], 75, &[9, 28]);
    Claim {
        is_secret: vec![true, false],
        ..Claim::random(netlist, &mut rng(2))
    }
}

pub fn verify(claim: &Claim, proof: &[u8]) -> Result<Params, Rejection> {
    Engine::best().verify(&claim.statement(), Level::L1, proof)
}

/// Runs each task on a thread of its own.
pub struct Threads(pub usize);

impl Executor for Threads {
    fn threads(&self) -> usize {
        self.0
    }

    fn run(&self, tasks: Vec<Task>) {
        std::thread::scope(|scope| {
            for task in tasks {
                scope.spawn(task);
            }
        });
    }
}
