//! Reading keys strictly, and the sets that never get one.

use picnic_scheme::hazmat::sign_deterministic;
use picnic_scheme::{Engine, Error, KeyError, ParameterSet, SigningKey, VerifyingKey};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{raw_keys, signing_key, signing_sets};

/// Loads a private key of any set.
fn private_key_error(set: ParameterSet, bytes: &[u8]) -> KeyError {
    let result = if set.leaks_key() {
        sign_deterministic(Engine::best(), set, bytes, b"").map(drop)
    } else {
        SigningKey::from_bytes(bytes).map(drop)
    };
    let Err(Error::Key(error)) = result else {
        panic!("{set}: {result:?}")
    };
    error
}

#[test]
fn keys_survive_encoding_at_their_exact_lengths() {
    for set in signing_sets() {
        let key = signing_key(set, 1);
        let private = key.to_bytes();
        let public = key.verifying_key().as_bytes();
        assert_eq!(
            (private.len(), public.len()),
            (set.private_key_bytes(), set.public_key_bytes())
        );
        assert_eq!(
            SigningKey::from_bytes(&private).unwrap().to_bytes(),
            private
        );
        assert_eq!(
            &VerifyingKey::from_bytes(public).unwrap(),
            key.verifying_key()
        );
        assert_ne!(
            SigningKey::generate(set).unwrap().to_bytes(),
            SigningKey::generate(set).unwrap().to_bytes()
        );
    }
}

#[test]
fn sets_that_leak_get_no_signing_key_even_with_hazmat_on() {
    for set in ParameterSet::all().filter(|set| set.leaks_key()) {
        let error = SigningKey::generate(set).unwrap_err();
        assert_eq!(error, Error::LeaksKey(set));
        assert!(
            error
                .to_string()
                .contains(&format!("picnic3-{}-ds", &set.name()[8..10])),
            "{error}"
        );
        assert!(matches!(
            SigningKey::from_bytes(&raw_keys(set, 1).0),
            Err(Error::LeaksKey(_))
        ));
    }
}

#[test]
fn unknown_identifiers_and_those_of_other_sets_are_rejected() {
    let set = ParameterSet::Picnic3L1Ds;
    let (mut private, mut public) = raw_keys(set, 1);
    for identifier in [0, 13, 0x81, 0x86, 0x8a, 0xff] {
        private[0] = identifier;
        public[0] = identifier;
        assert_eq!(
            VerifyingKey::from_bytes(&public),
            Err(KeyError::UnknownIdentifier(identifier))
        );
        assert_eq!(
            private_key_error(set, &private),
            KeyError::UnknownIdentifier(identifier)
        );
    }
    for expected in ParameterSet::all() {
        let found = expected.identifier() ^ 0x80;
        public = raw_keys(expected, 1).1;
        public[0] = found;
        assert_eq!(
            VerifyingKey::from_bytes_of(expected, &public),
            Err(KeyError::WrongSet { expected, found })
        );
    }
    assert_eq!(VerifyingKey::from_bytes(&[]), Err(KeyError::Empty));
}

#[test]
fn picnic2_and_picnic3_keys_are_told_apart_by_length_or_by_name() {
    use ParameterSet::*;
    for (set, guessed) in [
        (Picnic2L1, Picnic2L1),
        (Picnic3L1, Picnic3L1),
        (Picnic2L3, Picnic3L3),
    ] {
        let public = raw_keys(set, 1).1;
        assert_eq!(
            VerifyingKey::from_bytes(&public).unwrap().parameter_set(),
            guessed
        );
        assert_eq!(
            VerifyingKey::from_bytes_of(set, &public)
                .unwrap()
                .parameter_set(),
            set
        );
    }
}

#[test]
fn short_keys_and_trailing_bytes_are_rejected() {
    for set in ParameterSet::all() {
        let (private, public) = raw_keys(set, 1);
        let wrong = |key: &[u8]| {
            [
                key[..1].to_vec(),
                key[..key.len() - 1].to_vec(),
                [key, &[0]].concat(),
            ]
        };
        for bytes in wrong(&public) {
            let error = KeyError::Length {
                set,
                expected: public.len(),
                found: bytes.len(),
            };
            assert_eq!(VerifyingKey::from_bytes_of(set, &bytes), Err(error));
        }
        for bytes in wrong(&private) {
            let error = KeyError::Length {
                set,
                expected: private.len(),
                found: bytes.len(),
            };
            assert_eq!(private_key_error(set, &bytes), error);
        }
    }
}

#[test]
fn padding_in_any_field_of_a_key_is_rejected() {
    let padded = |set: &ParameterSet| {
        !crate::plain::Key::generate(*set, &mut crate::support::rng(0))
            .secret
            .len()
            .is_multiple_of(8)
    };
    let sets: Vec<_> = ParameterSet::all().filter(padded).collect();
    assert!(sets.len() >= 4);
    for set in sets {
        let (private, public) = raw_keys(set, 1);
        let with_padding = |key: &[u8], field: usize| {
            let mut key = key.to_vec();
            key[field * (public.len() / 2)] |= 1;
            key
        };
        for field in 1..=2 {
            assert_eq!(
                VerifyingKey::from_bytes_of(set, &with_padding(&public, field)),
                Err(KeyError::Padding)
            );
        }
        for field in 1..=3 {
            assert_eq!(
                private_key_error(set, &with_padding(&private, field)),
                KeyError::Padding
            );
        }
    }
}

#[test]
fn a_secret_that_does_not_give_the_ciphertext_is_rejected_on_load() {
    for set in ParameterSet::all() {
        for field in 0..3 {
            let mut private = raw_keys(set, 1).0;
            private[1 + field * (set.private_key_bytes() / 3)] ^= 0x10;
            assert_eq!(private_key_error(set, &private), KeyError::Mismatch);
        }
    }
}

#[test]
fn debug_output_holds_no_secret() {
    let key = signing_key(ParameterSet::Picnic3L1Ds, 1);
    let public = format!("{:?}", key.verifying_key());
    assert_eq!(
        format!("{key:?}"),
        format!("SigningKey {{ public: {public}, .. }}")
    );
    assert!(!public.contains(&hex::encode(&key.to_bytes()[1..9])));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn random_bytes_are_refused_or_read_back_unchanged(
        identifier in prop_oneof![0..14u8, 0x86..0x8bu8],
        body in prop::collection::vec(any::<u8>(), 0..100),
    ) {
        let bytes = [vec![identifier], body].concat();
        if let Ok(key) = VerifyingKey::from_bytes(&bytes) {
            prop_assert_eq!(key.as_bytes(), &bytes);
        }
        prop_assert!(SigningKey::from_bytes(&bytes).is_err());
    }
}
