//! The papers' own comparisons, repeated on this code.

use std::error::Error;

use picnic_lowmc::{Bits, Feistel, LowMc, Reduced};
use picnic_scheme::hazmat::{Prover, commit_with};
use picnic_scheme::{Engine, Inline, ParameterSet, SigningKey};

use crate::threads::Threads;
use crate::timing::{heading, keep, race};

pub fn run(engine: &Engine) -> Result<(), Box<dyn Error>> {
    provers(engine)?;
    reductions()?;
    feistel()
}

/// Liu et al., tables 2 and 3.
fn provers(engine: &Engine) -> Result<(), Box<dyn Error>> {
    let cores = std::thread::available_parallelism()?.get().min(4);
    let per_round = Threads::new(4)?;
    let per_core = Threads::new(cores)?;
    heading(
        &format!("Picnic3 provers up to the challenge, in ms, with {cores} cores for the last two"),
        &[
            "Set",
            "Two-phase",
            "Merged",
            "A thread for each round",
            "Split by repetition",
        ],
    );
    for set in [
        ParameterSet::Picnic3L1Ds,
        ParameterSet::Picnic3L3Ds,
        ParameterSet::Picnic3L5Ds,
    ] {
        let key = SigningKey::generate(set)?;
        let expected = commit_with(engine, &key, Prover::TwoPhase);
        let prove = |prover| assert!(commit_with(engine, &key, prover) == expected);
        let times = race([
            &mut || prove(Prover::TwoPhase),
            &mut || prove(Prover::Merged(&Inline)),
            &mut || prove(Prover::TaskPerRound(&per_round)),
            &mut || prove(Prover::Merged(&per_core)),
        ]);
        println!(
            "| {set} | {} |",
            times
                .map(|seconds| format!("{:.2}", 1e3 * seconds))
                .join(" | ")
        );
    }
    Ok(())
}

fn pattern(len: usize) -> Bits {
    Bits::from_fn(len, |bit| bit % 3 == 0)
}

/// Kales et al., table 7.
fn reductions() -> Result<(), Box<dyn Error>> {
    heading(
        "One LowMC encryption, in µs",
        &[
            "Block, S-boxes, rounds",
            "Plain",
            "RRKC",
            "RRKC and RLL",
            "Gain",
        ],
    );
    for (n, sboxes, rounds) in [
        (128, 10, 20),
        (192, 10, 30),
        (256, 10, 38),
        (128, 1, 182),
        (192, 1, 284),
        (256, 1, 363),
    ] {
        let plain = LowMc::generate(n, sboxes, rounds)?;
        let block = pattern(n);
        let rrkc = Reduced::new(&plain);
        let rll = Reduced::with_narrow_layers(&plain);
        let [plain, rrkc, rll] = race([
            &mut || keep(plain.encrypt(&block, &block)),
            &mut || keep(rrkc.encrypt(&block, &block)),
            &mut || keep(rll.encrypt(&block, &block)),
        ])
        .map(|seconds| 1e6 * seconds);
        println!(
            "| {n}-{sboxes}-{rounds} | {plain:.1} | {rrkc:.1} | {rll:.1} | {:.1}× |",
            plain / rll
        );
    }
    Ok(())
}

/// Kales et al., table 8.
fn feistel() -> Result<(), Box<dyn Error>> {
    heading(
        "A 256-bit linear layer",
        &[
            "Feistel shape",
            "Rounds",
            "Bytes",
            "Feistel, ns",
            "Dense matrix of 8192 bytes, ns",
        ],
    );
    let cipher = LowMc::generate(256, 1, 1)?;
    let block = pattern(256);
    for (branches, width) in [(32, 4), (16, 8), (8, 16), (4, 32), (2, 64)] {
        let layer = Feistel::generate(branches, width)?;
        let times = race([&mut || keep(layer.apply(&block)), &mut || {
            keep(cipher.whitening().apply(&block))
        }]);
        let [feistel, dense] = times.map(|seconds| 1e9 * seconds);
        let bytes = layer.rounds() * branches * width * width / 8;
        println!(
            "| 2 × {branches} × {width} bits | {} | {bytes} | {feistel:.0} | {dense:.0} |",
            layer.rounds()
        );
    }
    Ok(())
}
