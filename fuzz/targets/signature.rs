//! No bytes but a real signature verify, and none panic.
//!
//! Random bytes almost never have the length that their challenge asks for, so an input can also
//! be a list of edits to a valid signature.

#![no_main]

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
    let mut signature = if mode % 4 == 0 { Vec::new() } else { valid.clone() };
    match mode % 4 {
        0 => signature.extend(rest),
        1 => signature.iter_mut().zip(rest).for_each(|(byte, change)| *byte ^= change),
        _ => {
            for &[a, b, c, change] in rest.as_chunks().0 {
                let place = usize::from_le_bytes([a, b, c, 0, 0, 0, 0, 0]) % (signature.len() + 1);
                match (signature.get_mut(place), mode % 4 == 3, change) {
                    (Some(_), true, 0) => signature.truncate(place),
                    (Some(_), true, 1) => _ = signature.remove(place),
                    (None, ..) | (_, true, 2..=9) => signature.insert(place, change),
                    (Some(byte), ..) => *byte ^= change,
                }
            }
        }
    }
    assert_eq!(Engine::best().verify(key, b"", &signature).is_ok(), signature == *valid);
});
