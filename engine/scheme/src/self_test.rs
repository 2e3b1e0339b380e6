//! The known-answer test that a set passes before it signs.
//!
//! Signing with wrong constants can leak the key (Picnic design document, section 9.3). The test
//! takes the production path, with a fixed key and fixed bytes in place of fresh randomness.

use std::sync::Arc;

use picnic_lowmc::Bits;
use picnic_simd::{Cpu, Shake, Stream, Wiped};

use crate::engine::{self, SigningJob};
use crate::keys::KeyPair;
use crate::offload::Accelerator;
use crate::seeds::Derivation;
use crate::{Inline, ParameterSet};

const MESSAGE: &[u8] = b"picnicd self-test";

/// The first 16 bytes of SHAKE256 of the public key and the signature.
const ANSWERS: &[(ParameterSet, u128)] = &[
    (
        ParameterSet::Picnic3L1Ds,
        0x104fc33e07c9f159e84c05ca9efba37c,
    ),
    (
        ParameterSet::Picnic3L3Ds,
        0x92d803ea2cbde70bf60809698925a4b2,
    ),
    (
        ParameterSet::Picnic3L5Ds,
        0x3fb6462084aad378f227e7fbc7e82db4,
    ),
    (ParameterSet::PicnicL1Fs, 0xb127ab81124b662c547f8adcb42dd0c0),
    (ParameterSet::PicnicL3Fs, 0x4b09047744864ad162649f1e32dabfc9),
    (ParameterSet::PicnicL5Fs, 0x7f95705bbf50c541c955572b137e7937),
    (ParameterSet::PicnicL1Ur, 0x74ff2c4f13257a286d99cc588fb481b7),
    (ParameterSet::PicnicL3Ur, 0xc32f1c806bf0ccbefcd75d90921e569d),
    (ParameterSet::PicnicL5Ur, 0x699ccebd123b033d17a116d10cbf8ce4),
    (
        ParameterSet::PicnicL1Full,
        0x199414d5470fcec03d77b284a1b01164,
    ),
    (
        ParameterSet::PicnicL3Full,
        0x5de0bec93663f14916bbde96536093a5,
    ),
    (
        ParameterSet::PicnicL5Full,
        0xde86fd5f6501798c08cb2293b57aa881,
    ),
];

pub(crate) fn passes(cpu: Cpu, set: ParameterSet, accelerator: Option<&dyn Accelerator>) -> bool {
    answer(cpu, set, accelerator).is_some_and(|answer| ANSWERS.contains(&(set, answer)))
}

/// Signs the fixed message. Fails unless the verifier accepts it for that message alone.
fn answer(cpu: Cpu, set: ParameterSet, accelerator: Option<&dyn Accelerator>) -> Option<u128> {
    let block = |period| Bits::from_fn(set.instance().block_bits(), |bit| bit % period < 2);
    let key = Arc::new(KeyPair::derive(set, &block(5), &block(7)));
    let derivation = Derivation::Hedged(Wiped::new(0xa5, 2 * set.level().seed_bytes()));
    let job = SigningJob {
        key: &key,
        message: MESSAGE,
        derivation,
        accelerator,
    };
    let signature = engine::sign(cpu, vec![Ok(job)], &Inline).remove(0).ok()?;

    let items = [MESSAGE, b""].map(|message| (&key.public, message, signature.as_ref()));
    let [Ok(()), Err(_)] = engine::verify(cpu, &items, &Inline)[..] else {
        return None;
    };

    let mut digest = [0; 16];
    let parts = [key.public.as_bytes(), signature.as_ref()];
    cpu.shake([Stream::of_parts(Shake::Bits256, &parts, &mut digest)]);
    Some(u128::from_be_bytes(digest))
}

#[cfg(test)]
mod tests {
    use picnic_simd::Tier;

    use super::*;

    #[test]
    fn every_set_that_signs_gives_its_pinned_answer_on_every_tier() {
        for cpu in Tier::ALL.iter().filter_map(|&tier| Cpu::new(tier).ok()) {
            let sets = ParameterSet::all().filter(|set| !set.leaks_key());
            let answers: Vec<_> = sets
                .map(|set| (set, answer(cpu, set, None).unwrap()))
                .collect();
            assert!(answers == ANSWERS, "{cpu:?}: {answers:#034x?}");
        }
    }

    #[test]
    fn a_sound_signature_with_another_answer_fails() {
        assert!(answer(Cpu::best(), ParameterSet::Picnic3L1, None).is_some());
        assert!(!passes(Cpu::best(), ParameterSet::Picnic3L1, None));
    }
}
