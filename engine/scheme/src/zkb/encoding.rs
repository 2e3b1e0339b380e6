//! The bytes of a signature (section 6.5): `trits ‖ salt ‖ proofs`.

use super::Params;
use crate::Error;
use crate::instance::{SALT, Salt};
use crate::reader::{Reader, require};

/// The fields that open one repetition, in their order.
#[derive(Clone, Copy)]
pub(super) struct Proof<'a> {
    /// That of the hidden party.
    pub(super) commitment: &'a [u8],
    /// That of the hidden party; empty without Unruh's transform.
    pub(super) unruh: &'a [u8],
    /// That of the second opened party.
    pub(super) transcript: &'a [u8],
    pub(super) seeds: [&'a [u8]; 2],
    /// That of the last party, which no seed gives; empty when that party is hidden.
    pub(super) key_share: &'a [u8],
}

impl<'a> Proof<'a> {
    pub(super) fn write(self, signature: &mut Vec<u8>) {
        for field in [
            self.commitment,
            self.unruh,
            self.transcript,
            self.seeds[0],
            self.seeds[1],
            self.key_share,
        ] {
            signature.extend_from_slice(field);
        }
    }

    fn read(params: Params, trit: u8, reader: &mut Reader<'a>) -> Result<Self, Error> {
        let instance = params.instance;
        let seed_bytes = params.instance.level.seed_bytes();
        Ok(Self {
            commitment: reader.bytes(instance.level.digest_bytes())?,
            unruh: reader.bytes(params.unruh_bytes(hidden_party(trit)))?,
            transcript: reader.bits(instance.gates())?,
            seeds: [reader.bytes(seed_bytes)?, reader.bytes(seed_bytes)?],
            key_share: reader.bits(if trit == 0 { 0 } else { instance.block_bits() })?,
        })
    }
}

pub(super) fn hidden_party(trit: u8) -> usize {
    (usize::from(trit) + 2) % 3
}

fn signature_bytes(params: Params, trits: impl Iterator<Item = u8>) -> usize {
    let Params {
        instance,
        repetitions,
        ..
    } = params;
    let fixed =
        instance.level.digest_bytes() + instance.gate_bytes() + 2 * instance.level.seed_bytes();
    let share = |trit| if trit == 0 { 0 } else { instance.block_bytes() };
    let proofs = trits.map(|trit| fixed + params.unruh_bytes(hidden_party(trit)) + share(trit));
    repetitions.div_ceil(4) + SALT + proofs.sum::<usize>()
}

pub(crate) fn max_signature_bytes(params: Params) -> usize {
    signature_bytes(params, std::iter::repeat_n(1, params.repetitions))
}

/// A trit is stored with its low bit first, unlike in the digest. The swap undoes itself.
fn swap_bits(pair: u8) -> u8 {
    (pair & 1) << 1 | pair >> 1 & 1
}

/// The start of a signature, with room for the proofs.
pub(super) fn write_head(params: Params, trits: &[u8], salt: &Salt) -> Vec<u8> {
    let mut signature = Vec::with_capacity(signature_bytes(params, trits.iter().copied()));
    let pack = |four: &[u8]| {
        four.iter()
            .zip([6, 4, 2, 0])
            .map(|(&trit, shift)| swap_bits(trit) << shift)
            .sum::<u8>()
    };
    signature.extend(trits.chunks(4).map(pack));
    signature.extend(salt);
    signature
}

/// A signature of the exact length that its trits ask for, with all its padding zero.
pub(super) struct Parsed<'a> {
    pub(super) trits: Vec<u8>,
    pub(super) salt: Salt,
    pub(super) proofs: Vec<Proof<'a>>,
}

impl<'a> Parsed<'a> {
    pub(super) fn read(params: Params, signature: &'a [u8]) -> Result<Self, Error> {
        let mut reader = Reader::new(signature);
        let packed = reader.bits(2 * params.repetitions)?;
        let trits: Vec<_> = (0..params.repetitions)
            .map(|index| swap_bits(packed[index / 4] >> (6 - 2 * (index % 4))))
            .collect();
        require(!trits.contains(&3))?;
        require(signature.len() == signature_bytes(params, trits.iter().copied()))?;
        let salt = reader.array()?;
        let mut proofs = Vec::with_capacity(trits.len());
        for &trit in &trits {
            proofs.push(Proof::read(params, trit, &mut reader)?);
        }
        Ok(Self {
            trits,
            salt,
            proofs,
        })
    }
}
