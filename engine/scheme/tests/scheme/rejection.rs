//! What a strict verifier refuses. `make test` runs these in a release build.

use std::sync::LazyLock;

use picnic_lowmc::Bits;
use picnic_scheme::hazmat::sign_deterministic;
use picnic_scheme::{Engine, Error, ParameterSet, VerifyingKey};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::plain::{Key, Padded, Seeding};
use crate::support::{engines, raw_keys, rng};

const MESSAGE: &[u8] = b"strict";

/// A public key and a valid signature of each set.
static SAMPLES: LazyLock<Vec<(VerifyingKey, Vec<u8>)>> = LazyLock::new(|| {
    let sample = |set| {
        let (private, public) = raw_keys(set, 2);
        let signature = sign_deterministic(Engine::best(), set, &private, MESSAGE).unwrap();
        (
            VerifyingKey::from_bytes_of(set, &public).unwrap(),
            signature.into(),
        )
    };
    ParameterSet::all().map(sample).collect()
});

#[track_caller]
fn assert_rejected(key: &VerifyingKey, signature: &[u8]) {
    let result = Engine::best().verify(key, MESSAGE, signature);
    assert_eq!(
        result,
        Err(Error::InvalidSignature),
        "{}",
        key.parameter_set()
    );
}

fn public(key: &Key) -> VerifyingKey {
    VerifyingKey::from_bytes_of(key.set, &key.public_bytes()).unwrap()
}

#[test]
fn a_well_formed_proof_made_with_the_wrong_secret_is_rejected() {
    for set in ParameterSet::all() {
        let mut key = Key::generate(set, &mut rng(3));
        key.secret ^= &Bits::from_fn(key.secret.len(), |bit| bit == 77);
        let signature = key.sign(MESSAGE, Seeding::Deterministic, None).bytes;
        for engine in engines() {
            let result = engine.verify(&public(&key), MESSAGE, &signature);
            assert_eq!(
                result,
                Err(Error::InvalidSignature),
                "{set} on {}",
                engine.tier()
            );
        }
    }
}

#[test]
fn a_signature_fits_only_its_own_key_set_and_message() {
    for (key, signature) in &*SAMPLES {
        let set = key.parameter_set();
        assert_eq!(Engine::best().verify(key, MESSAGE, signature), Ok(()));
        assert!(Engine::best().verify(key, b"strict ", signature).is_err());
        assert_rejected(
            &VerifyingKey::from_bytes_of(set, &raw_keys(set, 3).1).unwrap(),
            signature,
        );
        // Sets with one cipher have the same key here, but for the identifier.
        for (other, _) in SAMPLES.iter().filter(|(other, _)| other != key) {
            assert_rejected(other, signature);
        }
    }
}

#[test]
fn any_wrong_length_is_rejected() {
    for (key, signature) in &*SAMPLES {
        assert!(signature.len() <= key.parameter_set().max_signature_bytes());
        let end = signature.len();
        for len in (0..300)
            .chain((300..end).step_by(499))
            .chain(end - 150..end)
        {
            assert_rejected(key, &signature[..len]);
        }
        for extra in [1, 16, 17, 65, 1 << 20] {
            assert_rejected(key, &[&signature[..], &vec![0; extra]].concat());
        }
    }
}

#[test]
fn set_padding_is_rejected_whether_or_not_the_signer_committed_to_it() {
    let mut seen = Vec::new();
    for set in ParameterSet::all() {
        let key = Key::generate(set, &mut rng(4));
        let honest = key.sign(MESSAGE, Seeding::Deterministic, None);
        let mut fields = Vec::new();
        for &(field, offset) in &honest.padding {
            if !fields.contains(&field) {
                fields.push(field);
                let mut altered = honest.bytes.clone();
                altered[offset] |= 1;
                assert_rejected(&public(&key), &altered);
                let committed = key.sign(MESSAGE, Seeding::Deterministic, Some(field));
                assert_rejected(&public(&key), &committed.bytes);
            }
        }
        seen.extend(fields);
    }
    for field in [
        Padded::Aux,
        Padded::MaskedKey,
        Padded::Messages,
        Padded::Challenge,
        Padded::Transcript,
        Padded::KeyShare,
    ] {
        assert!(seen.contains(&field), "{field:?}");
    }
}

/// Trit 3 would index a fourth party, and has the length of trits 1 and 2.
#[test]
fn a_zkb_trit_of_three_is_rejected() {
    let samples = SAMPLES
        .iter()
        .filter(|(key, _)| key.parameter_set().name().starts_with("picnic-"));
    for (key, signature) in samples {
        for (byte, shift) in (0..5).flat_map(|byte| [0, 2, 4, 6].map(|shift| (byte, shift))) {
            let mut altered = signature.clone();
            altered[byte] |= 3 << shift;
            assert_rejected(key, &altered);
        }
    }
}

#[test]
fn picnic2_lists_that_repeat_overflow_or_change_order_are_rejected() {
    let samples = SAMPLES
        .iter()
        .filter(|(key, _)| key.parameter_set().name().starts_with("picnic2"));
    for ((key, signature), (repetitions, opened)) in
        samples.zip([(343u16, 27), (570, 39), (803, 50)])
    {
        let entry =
            |index: usize| u16::from_le_bytes([signature[2 * index], signature[2 * index + 1]]);
        for edits in [
            &[(1, entry(0))][..],
            &[(0, repetitions)],
            &[(opened - 1, u16::MAX)],
            &[(opened, 64)],
            &[(opened, entry(opened) + 256)],
            &[
                (0, entry(1)),
                (1, entry(0)),
                (opened, entry(opened + 1)),
                (opened + 1, entry(opened)),
            ],
        ] {
            let mut altered = signature.clone();
            for (index, value) in edits {
                altered[2 * index..][..2].copy_from_slice(&value.to_le_bytes());
            }
            assert_rejected(key, &altered);
        }
    }
}

#[test]
fn the_longest_signatures_are_those_of_the_worst_challenge() {
    let expected = [
        [13564, 30104, 53088],
        [34032, 76772, 132856],
        [53961, 121845, 209506],
        [32061, 71179, 126286],
        [13564, 30104, 53088],
        [13166, 29162, 49828],
    ]
    .concat();
    assert_eq!(
        ParameterSet::all()
            .map(ParameterSet::max_signature_bytes)
            .collect::<Vec<_>>(),
        expected
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_flipped_bit_is_rejected(sample: prop::sample::Index, bit: prop::sample::Index) {
        let (key, mut signature) = sample.get(&SAMPLES).clone();
        let bit = bit.index(8 * signature.len());
        signature[bit / 8] ^= 1 << (bit % 8);
        assert_rejected(&key, &signature);
    }

    #[test]
    fn any_other_challenge_is_rejected(sample: prop::sample::Index, start: [u8; 32], cut in 0..200usize) {
        let (key, mut signature) = sample.get(&SAMPLES).clone();
        signature[..32].copy_from_slice(&start);
        assert_rejected(&key, &signature[..signature.len() - cut]);
    }
}
