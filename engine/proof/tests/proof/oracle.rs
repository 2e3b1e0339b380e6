//! The fast provers give the plain ones' bytes.

use std::sync::{Arc, Mutex};

use picnic_proof::{Engine, Level, Params, System};

use crate::plain::{Cheat, Claim, Netlist};
use crate::support::{Threads, at_l1, engines, rng, small_claim};

/// Inputs, AND gates and outputs at, under and over the ends of a word and of Keccak's rates.
const SHAPES: [(&[usize], usize, &[usize]); 8] = [
    (&[1], 0, &[1]),
    (&[2, 1], 1, &[3]),
    (&[63], 63, &[64]),
    (&[64, 64, 5], 64, &[63, 2]),
    (&[65, 7, 130], 65, &[128, 1]),
    (&[20, 20], 8 * 64, &[7]),
    (&[21 * 64], 10 * 64 + 1, &[200]),
    (&[30, 9, 3], 22 * 64 - 1, &[40, 40]),
];

#[test]
fn random_circuits_give_the_plain_bytes_on_every_tier() {
    for (seed, (inputs, and_gates, outputs)) in (0..).zip(SHAPES) {
        let mut rng = rng(seed);
        let claim = Claim::random(
            Netlist::random(&mut rng, inputs, and_gates, outputs),
            &mut rng,
        );
        let statement = claim.statement();
        for params in Params::all() {
            let expected = claim.prove(params, seed, &Cheat::NONE).proof;
            assert!(expected.len() <= statement.max_proof_bytes());
            for (tier, engine) in engines() {
                let case = format!("shape {seed}, {params:?}, {tier}");
                assert!(
                    claim.prove_fast(&engine, params, seed) == expected,
                    "{case}"
                );
                assert_eq!(
                    engine.verify(&statement, params.level, &expected),
                    Ok(params),
                    "{case}"
                );
                if params.system == System::Kkw {
                    assert!(
                        claim.prove_fast(&engine.with_two_phases(), params, seed) == expected,
                        "{case}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_circuit_with_no_secret_input_gives_the_plain_bytes() {
    let claim = Claim {
        is_secret: vec![false, false],
        ..small_claim()
    };
    for params in at_l1() {
        let proof = claim.prove_fast(&Engine::best(), params, 0);
        assert!(proof == claim.prove(params, 0, &Cheat::NONE).proof);
        assert_eq!(
            Engine::best().verify(&claim.statement(), Level::L1, &proof),
            Ok(params)
        );
    }
}

#[test]
fn threads_change_no_byte() {
    let claim = small_claim();
    for params in Params::all() {
        let expected = claim.prove_fast(&Engine::best(), params, 0);
        for threads in [2, 3, 100].map(Threads) {
            let engine = Engine::best().with_executor(&threads);
            assert!(
                claim.prove_fast(&engine, params, 0) == expected,
                "{params:?}"
            );
            assert_eq!(
                engine.verify(&claim.statement(), Level::L1, &expected),
                Ok(params)
            );
        }
    }
}

#[test]
fn progress_rises_in_steps_to_one() {
    let netlist = Netlist::random(&mut rng(1), &[8], 300 * 64, &[8]);
    let claim = Claim::random(netlist, &mut rng(2));
    let heard = Arc::new(Mutex::new(Vec::new()));
    let listener = Arc::clone(&heard);
    let engine = Engine::best()
        .with_executor(&Threads(2))
        .with_progress(move |part| listener.lock().unwrap().push(part));
    let check = || {
        let parts = std::mem::take(&mut *heard.lock().unwrap());
        assert!(parts.len() >= 4 && parts.is_sorted(), "{parts:?}");
        assert_eq!(parts.last(), Some(&1.0));
    };
    for params in at_l1() {
        let proof = claim.prove_fast(&engine, params, 0);
        check();
        engine
            .verify(&claim.statement(), Level::L1, &proof)
            .unwrap();
        check();
    }
}
