//! A right proof is rejected once it, or its statement, is changed.

use picnic_proof::{Engine, Level, Params, Rejection, System};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;

use crate::plain::Claim;
use crate::support::{at_l1, seeded, small_claim, verify};

#[test]
fn any_change_to_the_statement_is_rejected() {
    let mut claim = small_claim();
    // Neither the last two gates nor the last input bit reach an output, so only the challenge binds them.
    let unused = 2 + 69 + 10;
    let wires = (claim.netlist.gates.iter_mut()).flat_map(|gate| [&mut gate.left, &mut gate.right]);
    for wire in wires.chain(claim.netlist.outputs.iter_mut().flatten()) {
        *wire -= usize::from(*wire == unused);
    }
    claim.netlist.add_and_gate();
    claim.netlist.add_and_gate();
    claim.netlist.gates.last_mut().unwrap().is_and = false;
    claim.outputs = claim.netlist.evaluate(&claim.inputs, None);

    let changes: [fn(&mut Claim); 13] = [
        |claim| claim.context.clear(),
        |claim| claim.context.push(0),
        |claim| claim.inputs[1][0] ^= true,
        |claim| claim.inputs[1][10] ^= true,
        |claim| claim.outputs[0][0] ^= true,
        |claim| claim.outputs[1][27] ^= true,
        |claim| claim.is_secret[0] = false,
        |claim| claim.is_secret[1] = true,
        |claim| claim.netlist.gates.last_mut().unwrap().left = 4,
        |claim| claim.netlist.gates.last_mut().unwrap().right = 4,
        |claim| claim.netlist.gates.last_mut().unwrap().is_and = true,
        |claim| claim.netlist.gates.truncate(claim.netlist.gates.len() - 1),
        |claim| {
            claim.netlist.outputs = vec![claim.netlist.outputs.concat()];
            claim.outputs = vec![claim.outputs.concat()];
        },
    ];
    for params in Params::all() {
        let proof = claim.prove_fast(&Engine::best(), params, 0);
        assert_eq!(verify(&claim, &proof), Ok(params));
        for (number, change) in changes.iter().enumerate() {
            let mut changed = claim.clone();
            change(&mut changed);
            assert!(
                verify(&changed, &proof).is_err(),
                "{params:?}, change {number}"
            );
        }
    }
}

#[test]
fn a_proof_below_the_required_level_is_refused() {
    let claim = small_claim();
    for params in Params::all() {
        let proof = claim.prove_fast(&Engine::best(), params, 0);
        for &required in Level::ALL {
            let expected = match params.level.bits() >= required.bits() {
                true => Ok(params),
                false => Err(Rejection::Level {
                    found: params.level,
                    required,
                }),
            };
            assert_eq!(
                Engine::best().verify(&claim.statement(), required, &proof),
                expected
            );
        }
    }
}

#[test]
fn a_header_that_names_anything_else_is_rejected() {
    let claim = small_claim();
    let statement = claim.statement();
    for params in Params::all() {
        let proof = claim.prove_fast(&Engine::best(), params, 0);
        for place in 0..7 {
            for byte in (0..=255).filter(|&byte| byte != proof[place]) {
                let mut changed = proof.clone();
                changed[place] = byte;
                let rejection = Engine::best()
                    .verify(&statement, Level::L1, &changed)
                    .unwrap_err();
                assert_eq!(rejection == Rejection::Format(byte), place == 4);
            }
        }
    }
}

/// The last repetitions have every kind of field, and each top bit may be padding.
#[test]
fn a_flipped_bit_in_any_byte_of_the_first_and_last_fields_is_rejected() {
    let claim = small_claim();
    let statement = claim.statement();
    for params in at_l1() {
        let proof = claim.prove_fast(&Engine::best(), params, 0);
        let tail = if params.system == System::Kkw {
            170
        } else {
            280
        };
        for place in (0..90).chain(proof.len() - tail..proof.len()) {
            for bit in [0x01, 0x80] {
                let mut changed = proof.clone();
                changed[place] ^= bit;
                assert!(
                    Engine::best()
                        .verify(&statement, Level::L1, &changed)
                        .is_err(),
                    "{params:?}, byte {place}"
                );
            }
        }
    }
}

#[test]
fn a_cut_extended_or_changed_proof_is_rejected() {
    let claim = small_claim();
    let statement = claim.statement();
    for params in Params::all() {
        let proof = claim.prove_fast(&Engine::best(), params, 0);
        let edits = (any::<Index>(), 1..=255u8);
        let outcome = TestRunner::new(seeded(100)).run(&edits, |(place, byte)| {
            let place = place.index(proof.len());
            let (before, after) = proof.split_at(place);
            for changed in [
                before.to_vec(),
                [&proof[..], &[byte - 1]].concat(),
                [before, &after[1..]].concat(),
                [before, &[byte], after].concat(),
                [before, &[after[0] ^ byte], &after[1..]].concat(),
            ] {
                prop_assert!(
                    Engine::best()
                        .verify(&statement, Level::L1, &changed)
                        .is_err()
                );
            }
            Ok(())
        });
        outcome.unwrap();
        for len in 0..120 {
            assert!(
                Engine::best()
                    .verify(&statement, Level::L1, &proof[..len])
                    .is_err()
            );
        }
    }
}
