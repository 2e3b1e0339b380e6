//! No bytes but a real proof verify, and none panic.

#![no_main]

mod edits;

use std::sync::LazyLock;

use picnic_proof::{Circuit, Engine, Input, Level, Params, Proved, Value};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;

const ADDER: &str = include_str!("../../engine/proof/tests/fixtures/format-1/adder.txt");

static SAMPLES: LazyLock<Vec<Proved>> = LazyLock::new(|| Params::all().map(sample).collect());

/// Seeded, so that an input which fails does so again.
fn sample(params: Params) -> Proved {
    let circuit = Circuit::from_bristol(ADDER).unwrap();
    let three = Value::from_fn(2, |_| true);
    let inputs = [Input::Secret(three.clone()), Input::Public(three)];
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    Engine::best()
        .prove_with_rng(params, &circuit, &inputs, b"", &mut rng)
        .unwrap()
}

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&SAMPLES); }, |input: &[u8]| {
    let [sample, mode, rest @ ..] = input else { return };
    let valid = &SAMPLES[usize::from(*sample) % SAMPLES.len()];
    let proof = edits::apply(&valid.proof, *mode, rest);
    let verdict = Engine::best().verify(&valid.statement, Level::L1, &proof);
    assert_eq!(verdict.is_ok(), proof == valid.proof);
});
