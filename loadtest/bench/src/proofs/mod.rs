//! Proofs about circuits: their sizes, their speed over the Keccak floor, and the two KKW provers.

mod circuits;
mod floor;
pub mod growth;
mod reverie;

use std::error::Error;

use picnic_proof::{Engine, Level, Params, System, Tier};
use picnic_simd::Cpu;

use self::circuits::Case;
use crate::floor::{Permutation, SAMPLE, in_lanes, in_series};
use crate::threads::Threads;
use crate::timing::{heading, keep, race};

const KKW_L1: Params = Params {
    system: System::Kkw,
    level: Level::L1,
};

/// Measures the circuits that have `only` in their names.
pub fn run(tier: Tier, only: &str) -> Result<(), Box<dyn Error>> {
    let engine = Engine::new(tier)?;
    let mut cases = circuits::all()?;
    cases.retain(|case| case.name.contains(only));
    systems(&engine, Cpu::new(tier)?, &cases);
    provers(&engine, &cases)?;
    reverie::run(&engine, &cases)?;
    match cases.iter().find(|case| case.name == circuits::SHA_256) {
        Some(case) => growth::run(&engine, tier, &case.circuit),
        None => Ok(()),
    }
}

fn systems(engine: &Engine, cpu: Cpu, cases: &[Case]) {
    heading(
        "Proofs, on one thread",
        &[
            "Circuit",
            "System",
            "Level",
            "kB",
            "Proving, ms",
            "× Keccak",
            "Verifying, ms",
            "× Keccak",
        ],
    );
    for case in cases {
        for params in Params::all() {
            let proved = case.prove(engine, params);
            let [proving, verifying, in_lanes, in_series] = race([
                &mut || keep(case.prove(engine, params)),
                &mut || circuits::verify(engine, &proved),
                &mut || in_lanes(cpu),
                &mut || in_series(cpu),
            ]);
            let permutation = Permutation {
                in_lanes: in_lanes / SAMPLE as f64,
                in_series: in_series / SAMPLE as f64,
            };
            let floors = floor::of(params, &proved.statement, permutation);
            println!(
                "| {} | {} | {} | {:.1} | {:.2} | {:.2} | {:.2} | {:.2} |",
                case.name,
                params.system,
                params.level,
                proved.proof.len() as f64 / 1e3,
                1e3 * proving,
                proving / floors[0],
                1e3 * verifying,
                verifying / floors[1],
            );
        }
    }
}

/// Liu et al., table 3, for any circuit.
fn provers(engine: &Engine, cases: &[Case]) -> Result<(), Box<dyn Error>> {
    let cores = std::thread::available_parallelism()?.get();
    let threads = Threads::new(cores)?;
    let two_phase = engine.clone().with_two_phases();
    let split = engine.clone().with_executor(&threads);
    heading(
        "KKW's provers at L1",
        &[
            "Circuit",
            "Two-phase, ms",
            "Merged, ms",
            "Merged over two-phase",
            &format!("Merged on {cores} cores, ms"),
        ],
    );
    for case in cases {
        let [two_phase, merged, split] = race([
            &mut || keep(case.prove(&two_phase, KKW_L1)),
            &mut || keep(case.prove(engine, KKW_L1)),
            &mut || keep(case.prove(&split, KKW_L1)),
        ])
        .map(|seconds| 1e3 * seconds);
        println!(
            "| {} | {two_phase:.2} | {merged:.2} | {:.2} | {split:.2} |",
            case.name,
            merged / two_phase
        );
    }
    Ok(())
}
