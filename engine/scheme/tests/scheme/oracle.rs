//! The fast provers against the plain ones.

use std::collections::HashSet;

use picnic_scheme::hazmat::{Prover, commit_with, sign_deterministic};
use picnic_scheme::{Engine, Inline, ParameterSet, SigningKey, VerifyingKey};

use crate::plain::{Key, Seeding};
use crate::support::{engines, random_bytes, rng, sign_seeded, signing_key, signing_sets};

#[test]
fn deterministic_signatures_equal_the_plain_provers_on_every_tier() {
    for set in ParameterSet::all() {
        let mut rng = rng(set as u64);
        let key = Key::generate(set, &mut rng);
        let public = VerifyingKey::from_bytes_of(set, &key.public_bytes()).unwrap();
        let message = random_bytes(&mut rng, 300);
        let expected = key.sign(&message, Seeding::Deterministic, None).bytes;
        for engine in engines() {
            let signature =
                sign_deterministic(&engine, set, &key.private_bytes(), &message).unwrap();
            assert!(signature.as_ref() == expected, "{set} on {}", engine.tier());
            assert_eq!(engine.verify(&public, &message, &expected), Ok(()), "{set}");
        }
    }
}

#[test]
fn hedged_signatures_equal_the_plain_provers_on_every_tier() {
    let engines = engines();
    for set in signing_sets() {
        for (seed, message_len) in [(100, 0), (101, 1), (102, 5000)] {
            let plain = Key::generate(set, &mut rng(seed));
            let key = SigningKey::from_bytes(&plain.private_bytes()).unwrap();
            let message = random_bytes(&mut rng(seed + 1), message_len);
            let random = random_bytes(&mut rng(seed + 2), 2 * plain.seed_bytes());
            let expected = plain.sign(&message, Seeding::Hedged(&random), None).bytes;
            for engine in &engines {
                let signature = sign_seeded(engine, &key, &message, seed + 2);
                assert!(
                    signature == expected,
                    "{set} on {}, seed {seed}",
                    engine.tier()
                );
            }
        }
    }
}

/// The sets as specified are the control: they show that this test sees the flaw.
#[test]
fn no_commitment_of_a_repaired_set_is_a_prefix_of_a_tape() {
    for set in ParameterSet::all().filter(|set| !set.name().starts_with("picnic-")) {
        let key = Key::generate(set, &mut rng(7));
        let plain = key.sign(b"known seeds", Seeding::Deterministic, None);
        let len = plain.commitments[0].len();
        let prefixes: HashSet<_> = plain.tapes.iter().map(|tape| &tape[..len]).collect();
        let committed = plain
            .commitments
            .iter()
            .filter(|c| prefixes.contains(&c[..]))
            .count();

        let fast =
            sign_deterministic(Engine::best(), set, &key.private_bytes(), b"known seeds").unwrap();
        assert!(fast.as_ref() == plain.bytes);
        let published = fast
            .as_ref()
            .windows(len)
            .filter(|bytes| prefixes.contains(bytes))
            .count();

        if set.leaks_key() {
            let parties = if set.name().starts_with("picnic2") {
                64
            } else {
                16
            };
            assert_eq!(
                committed,
                plain.commitments.len() / parties * (parties - 1),
                "{set}"
            );
            assert!(published > 0, "{set}");
        } else {
            assert_eq!((committed, published), (0, 0), "{set}");
        }
    }
}

#[test]
fn the_provers_that_the_benchmark_compares_agree() {
    for set in signing_sets().filter(|set| set.name().ends_with("-ds")) {
        let key = signing_key(set, 1);
        for engine in engines() {
            let provers = [
                Prover::Merged(&Inline),
                Prover::TwoPhase,
                Prover::TaskPerRound(&Inline),
            ];
            let [merged, two_phase, by_round] =
                provers.map(|prover| commit_with(&engine, &key, prover).unwrap());
            assert!(
                merged == two_phase && merged == by_round,
                "{set} on {}",
                engine.tier()
            );
        }
    }
}
