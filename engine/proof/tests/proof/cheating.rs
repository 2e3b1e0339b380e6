//! Well-formed proofs from provers that cheat.

use std::collections::BTreeSet;

use picnic_proof::{Level, Params, Rejection, System};

use crate::plain::{Cheat, Claim, Step};
use crate::support::{at_l1, engines, small_claim, verify};

fn everywhere(step: Step, party: usize) -> Cheat {
    Cheat {
        step,
        party,
        repetitions: 0..usize::MAX,
    }
}

/// `Wrong`, and not `Malformed`, shows that the proof was read and its repetitions were run.
fn assert_rejected(claim: &Claim, params: Params, cheat: &Cheat) {
    let proof = claim.prove(params, 0, cheat).proof;
    for (tier, engine) in engines() {
        let verdict = engine.verify(&claim.statement(), Level::L1, &proof);
        assert_eq!(
            verdict,
            Err(Rejection::Wrong),
            "{params:?}, {cheat:?}, {tier}"
        );
    }
}

#[test]
fn a_wrong_secret_is_rejected() {
    let mut claim = small_claim();
    claim.inputs[0].iter_mut().for_each(|bit| *bit ^= true);
    assert_ne!(claim.netlist.evaluate(&claim.inputs, None), claim.outputs);
    for params in Params::all() {
        assert_rejected(&claim, params, &Cheat::NONE);
        for party in [0, params.parties() - 1] {
            assert_rejected(&claim, params, &everywhere(Step::Output, party));
        }
    }
}

#[test]
fn a_lie_about_any_one_output_bit_is_rejected() {
    for bit in 0..small_claim().outputs[1].len() {
        let mut claim = small_claim();
        claim.outputs[1][bit] ^= true;
        for params in at_l1() {
            let proof = claim.prove(params, 0, &Cheat::NONE).proof;
            assert_eq!(
                verify(&claim, &proof),
                Err(Rejection::Wrong),
                "{params:?}, {bit}"
            );
        }
    }
}

#[test]
fn cheating_in_one_gate_or_one_step_of_preprocessing_is_rejected() {
    let mut claim = small_claim();
    let (wire, gate) = claim.netlist.add_and_gate();
    claim.netlist.outputs[0].push(wire);
    // With the cheat, every repetition does end in these outputs.
    claim.outputs = claim.netlist.evaluate(&claim.inputs, Some(gate));
    for params in Params::all() {
        for party in 0..params.parties() {
            assert_rejected(&claim, params, &everywhere(Step::Gate(gate), party));
        }
        if params.system == System::Kkw {
            assert_rejected(&claim, params, &everywhere(Step::Aux(gate), 0));
        }
    }
}

#[test]
fn an_input_share_that_is_not_the_tapes_is_rejected() {
    for params in at_l1().filter(|params| params.system != System::Kkw) {
        for party in 0..2 {
            assert_rejected(&small_claim(), params, &everywhere(Step::InputShare, party));
        }
    }
}

/// A cheat in one repetition, at a gate that nothing reads, passes exactly when the challenge does
/// not look at it. So the verifier checks all that is opened, and these proofs have no other fault.
#[test]
fn one_cheat_is_found_exactly_when_the_challenge_shows_it() {
    let mut claim = small_claim();
    let (_, gate) = claim.netlist.add_and_gate();
    for params in at_l1() {
        let is_kkw = params.system == System::Kkw;
        for step in [Step::Gate(gate), Step::Aux(gate)]
            .into_iter()
            .take(1 + usize::from(is_kkw))
        {
            let mut verdicts = BTreeSet::new();
            for trial in 0..32 {
                let repetition = trial * (params.repetitions() - 1) / 31;
                let party = trial % params.parties();
                let cheat = Cheat {
                    step,
                    party,
                    repetitions: repetition..repetition + 1,
                };
                let made = claim.prove(params, trial as u64, &cheat);
                let is_shown = match (made.hidden[repetition], step) {
                    (hidden, Step::Aux(_)) => hidden.is_none(),
                    (hidden, _) if is_kkw => hidden.is_some_and(|hidden| hidden != party),
                    // Only the first opened party's gates are computed again.
                    (hidden, _) => (hidden.unwrap() + 1) % 3 == party,
                };
                assert_eq!(
                    verify(&claim, &made.proof).is_err(),
                    is_shown,
                    "{params:?}, {cheat:?}"
                );
                verdicts.insert(is_shown);
            }
            assert_eq!(verdicts.len(), 2, "{params:?}, {step:?}");
        }
    }
}
