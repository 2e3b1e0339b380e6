//! Proofs of format 1 go on verifying. Never change these files or digests.

use picnic_proof::{Circuit, Engine, Input, Level, Params, Statement, Value};
use sha2::{Digest, Sha256};

use crate::support::{at_l1, rng};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");

fn circuit() -> Circuit {
    Circuit::from_bristol(&std::fs::read_to_string(format!("{FOLDER}/adder.txt")).unwrap()).unwrap()
}

fn statement() -> Statement {
    let value = |bits, text| Value::from_hex(bits, text).unwrap();
    Statement::new(
        &circuit(),
        vec![None, Some(value(2, "3"))],
        vec![value(3, "5")],
        b"format 1",
    )
    .unwrap()
}

#[test]
fn the_stored_proofs_verify() {
    for params in at_l1() {
        let proof = std::fs::read(format!("{FOLDER}/{}.proof", params.system)).unwrap();
        assert_eq!(
            Engine::best().verify(&statement(), Level::L1, &proof),
            Ok(params)
        );
    }
}

/// This stands for stored proofs at the other levels, which are large.
#[test]
fn seeded_proofs_keep_their_bytes() {
    let value = |text| Value::from_hex(2, text).unwrap();
    let inputs = [Input::Secret(value("2")), Input::Public(value("3"))];
    let mut all = Sha256::new();
    for params in Params::all() {
        let proof = Engine::best()
            .prove_with_rng(params, &circuit(), &inputs, b"format 1", &mut rng(1))
            .unwrap()
            .proof;
        assert_eq!(
            Engine::best().verify(&statement(), params.level, &proof),
            Ok(params)
        );

        all.update(proof);
    }
    assert_eq!(
        hex::encode(all.finalize()),
        "0a34d10a59d3f0c2fb3e616f5a0c60f8b7e616854d853a657953120967202c61"
    );
}
