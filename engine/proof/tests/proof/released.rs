//! Proofs of format 1 go on verifying. Never change these files or digests.

use picnic_proof::{Circuit, Engine, Input, Level, Params, Statement, Value};
use sha2::{Digest, Sha256};

use crate::plain::{Gate, Netlist};
use crate::support::{at_l1, rng};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");

fn circuit(name: &str) -> Circuit {
    Circuit::from_bristol(&std::fs::read_to_string(format!("{FOLDER}/{name}.txt")).unwrap())
        .unwrap()
}

fn statement() -> Statement {
    let value = |bits, text| Value::from_hex(bits, text).unwrap();
    Statement::new(
        &circuit("adder"),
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

/// This stands for stored proofs of a larger statement and at every level. The circuit is random.
/// It has every kind of gate, two runs of gates, three blocks, and values that fill no whole byte.
#[test]
fn seeded_proofs_keep_their_bytes() {
    let circuit = circuit("every-gate");
    assert!(circuit.gates() > 1024 && circuit.and_gates() > 128);
    let value = |bits| Value::from_fn(bits, |bit| bit % 3 == 1);
    let inputs = [
        Input::Secret(value(67)),
        Input::Public(value(5)),
        Input::Secret(value(70)),
    ];
    let mut all = Sha256::new();
    for params in Params::all() {
        let proved = Engine::best()
            .prove_with_rng(params, &circuit, &inputs, b"format 1", &mut rng(1))
            .unwrap();
        assert_eq!(
            Engine::best().verify(&proved.statement, params.level, &proved.proof),
            Ok(params)
        );
        all.update(proved.proof);
    }
    assert_eq!(
        hex::encode(all.finalize()),
        "f76e01b449bf9fb350168fc2b861ea99716772fa838473bc18085578978765c2"
    );
}

#[test]
fn the_specification_has_the_digest_of_its_example() {
    let gates = [false, true].map(|is_and| Gate {
        is_and,
        left: 2,
        right: 3,
    });
    let half_adder = Netlist {
        input_widths: vec![1, 1],
        gates: gates.to_vec(),
        outputs: vec![vec![4, 5]],
    };
    let start = hex::encode(&half_adder.digest()[..16]);
    assert!(
        include_str!("../../../../docs/proof-format.md").contains(&start),
        "{start}"
    );
}
