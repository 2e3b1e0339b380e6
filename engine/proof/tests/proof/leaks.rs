//! What a proof publishes, seen from its seeds.

use std::collections::HashSet;
use std::fmt;

use picnic_proof::rand_core::{TryCryptoRng, TryRng};
use picnic_proof::{Engine, Error, Params};

use crate::plain::{Cheat, Claim, Netlist, bytes};
use crate::support::{at_l1, rng, small_claim};

/// Long enough that no match is by chance.
const WINDOW: usize = 6;

#[test]
fn nothing_published_is_part_of_a_hidden_seed_tape_or_view() {
    // The tapes are longer than any digest, so a commitment that was the start of one would show.
    let netlist = Netlist::random(&mut rng(1), &[256], 640, &[64]);
    let claim = Claim::random(netlist, &mut rng(2));
    for params in Params::all() {
        let known = claim.prove(params, 3, &Cheat::NONE);
        let proof = claim.prove_fast(&Engine::best(), params, 3);
        assert!(proof == known.proof, "the seeds are those of this proof");
        let published: HashSet<_> = proof.windows(WINDOW).collect();
        let is_published =
            |string: &Vec<u8>| string.windows(WINDOW).any(|part| published.contains(part));

        assert!(known.secrets.len() > 2 * params.opened());
        assert!(!known.secrets.iter().any(is_published), "{params:?}");
        assert!(!is_published(&bytes(&claim.secret())));
        assert!(known.revealed.len() > params.opened() && known.revealed.iter().all(is_published));
    }
}

/// Picnic3 as specified fails this: a tape and a commitment there have the same input.
#[test]
fn no_hash_input_has_two_uses() {
    let claim = small_claim();
    let mut inputs = HashSet::new();
    for params in Params::all() {
        let known = claim.prove(params, 0, &Cheat::NONE);
        assert!(known.proof == claim.prove_fast(&Engine::best(), params, 0));
        assert!(known.hash_inputs.len() > 2 * params.parties() * params.repetitions());
        for input in known.hash_inputs {
            assert!(inputs.insert(input), "{params:?}");
        }
    }
}

/// With shared seeds, one proof could open the party that another hides.
#[test]
fn a_random_source_that_repeats_itself_gives_other_claims_other_seeds() {
    // No change here changes the output, which is a constant.
    let netlist = Netlist {
        input_widths: vec![8, 8],
        gates: Vec::new(),
        outputs: vec![vec![1]],
    };
    let claim = Claim {
        is_secret: vec![true, false],
        ..Claim::random(netlist, &mut rng(1))
    };
    let mut claims = vec![claim; 4];
    claims[1].context.push(0);
    claims[2].inputs[1][0] ^= true;
    claims[3].inputs[0][0] ^= true;
    let mut salts = HashSet::new();
    for params in Params::all() {
        for claim in &claims {
            let proof = claim.prove_fast(&Engine::best(), params, 0);
            assert!(salts.insert(proof[7 + params.level.bits() / 4..][..32].to_vec()));
        }
    }
}

#[test]
fn each_proof_takes_fresh_randomness_or_fails() {
    struct Broken;

    impl TryRng for Broken {
        type Error = fmt::Error;

        fn try_next_u32(&mut self) -> Result<u32, fmt::Error> {
            Err(fmt::Error)
        }

        fn try_next_u64(&mut self) -> Result<u64, fmt::Error> {
            Err(fmt::Error)
        }

        fn try_fill_bytes(&mut self, _: &mut [u8]) -> Result<(), fmt::Error> {
            Err(fmt::Error)
        }
    }

    impl TryCryptoRng for Broken {}

    let claim = small_claim();
    let circuit = claim.netlist.build();
    let inputs = claim.prover_inputs();
    for params in at_l1() {
        let prove = || {
            Engine::best()
                .prove(params, &circuit, &inputs, b"")
                .unwrap()
                .proof
        };
        assert!(prove() != prove());
        let failed = Engine::best().prove_with_rng(params, &circuit, &inputs, b"", &mut Broken);
        assert!(matches!(failed, Err(Error::Randomness(_))));
    }
}
