//! No bytes but a real signature verify, and none panic.

#![no_main]

mod edits;

use std::sync::LazyLock;

use picnic_lowmc::{Bits, LowMc};
use picnic_scheme::{Engine, ParameterSet, VerifyingKey, hazmat};

static SAMPLES: LazyLock<Vec<(VerifyingKey, Vec<u8>)>> =
    LazyLock::new(|| ParameterSet::all().map(sample).collect());

/// The all-zero key's signature of the empty message.
fn sample(set: ParameterSet) -> (VerifyingKey, Vec<u8>) {
    let level = set.claimed_security_bits() as usize / 64 - 2;
    let (bits, sboxes, rounds) =
        if set.name().starts_with("picnic3") || set.name().ends_with("full") {
            [(129, 43, 4), (192, 64, 4), (255, 85, 4)][level]
        } else {
            [(128, 10, 20), (192, 10, 30), (256, 10, 38)][level]
        };
    let zero = Bits::zero(bits);
    let ciphertext = LowMc::generate(bits, sboxes, rounds)
        .unwrap()
        .encrypt(&zero, &zero)
        .to_bytes();
    let identifier = &[set.identifier()][..];
    let zero = &zero.to_bytes()[..];
    let signature = hazmat::sign_deterministic(
        Engine::best(),
        set,
        &[identifier, zero, &ciphertext, zero].concat(),
        b"",
    );
    (
        VerifyingKey::from_bytes_of(set, &[identifier, &ciphertext, zero].concat()).unwrap(),
        signature.unwrap().into(),
    )
}

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&SAMPLES); }, |input: &[u8]| {
    let [set, mode, rest @ ..] = input else { return };
    let (key, valid) = &SAMPLES[usize::from(*set) % SAMPLES.len()];
    let signature = edits::apply(valid, *mode, rest);
    assert_eq!(Engine::best().verify(key, b"", &signature).is_ok(), signature == *valid);
});
