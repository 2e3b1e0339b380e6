//! The bytes of a signature (section 6.5): `trits ‖ salt ‖ proofs`.

use picnic_simd::fault;

use super::Params;
use crate::Error;
use crate::instance::{SALT, Salt};
use crate::reader::{Reader, padding, require};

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
    #[inline(always)]
    pub(super) fn write(self, signature: &mut Vec<u8>) {
        append(signature, self.commitment);
        append(signature, self.unruh);
        append(signature, self.transcript);
        append(signature, self.seeds[0]);
        append(signature, self.seeds[1]);
        append(signature, self.key_share);
    }

    /// Takes the fields, without looking at their padding.
    #[inline(always)]
    pub(super) fn read(params: Params, trit: u8, reader: &mut Reader<'a>) -> Result<Self, Error> {
        let instance = params.instance;
        let seed_bytes = params.instance.level.seed_bytes();
        Ok(Self {
            commitment: reader.bytes(instance.level.digest_bytes())?,
            unruh: reader.bytes(params.unruh_bytes(hidden_party(trit)))?,
            transcript: reader.bytes(instance.gate_bytes())?,
            seeds: [reader.bytes(seed_bytes)?, reader.bytes(seed_bytes)?],
            key_share: reader.bytes(key_share_bytes(params, trit))?,
        })
    }
}

#[inline(always)]
fn append(signature: &mut Vec<u8>, field: &[u8]) {
    if !fault::skips("encoding") && !field.is_empty() {
        signature.extend_from_slice(field);
    }
}

#[inline(always)]
fn key_share_bytes(params: Params, trit: u8) -> usize {
    usize::from(trit != 0) * params.instance.block_bytes()
}

#[inline(always)]
pub(super) fn hidden_party(trit: u8) -> usize {
    (usize::from(trit) + 2) % 3
}

fn signature_bytes(params: Params, trits: &[u8]) -> usize {
    let Params {
        instance,
        repetitions,
        ..
    } = params;
    let fixed =
        instance.level.digest_bytes() + instance.gate_bytes() + 2 * instance.level.seed_bytes();
    let proofs = [0, 1, 2].map(|trit| {
        let count = trits.iter().filter(|&&other| other == trit).count();
        count * (fixed + params.unruh_bytes(hidden_party(trit)) + key_share_bytes(params, trit))
    });
    repetitions.div_ceil(4) + SALT + proofs.iter().sum::<usize>()
}

pub(crate) fn max_signature_bytes(params: Params) -> usize {
    signature_bytes(params, &vec![1; params.repetitions])
}

/// A trit is stored with its low bit first, unlike in the digest. The swap undoes itself.
fn swap_bits(pair: u8) -> u8 {
    (pair & 1) << 1 | pair >> 1 & 1
}

/// The start of a signature, with room for the proofs.
pub(super) fn write_head(params: Params, trits: &[u8], salt: &Salt) -> Vec<u8> {
    // Room for a field too many, since growing would leave a faulty signature behind unwiped.
    let room = signature_bytes(params, trits) + params.instance.block_bytes();
    let mut signature = Vec::with_capacity(room);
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

/// Reads the trits and the salt of a signature that has the exact length which they ask for.
/// Returns them with a reader of the proofs.
pub(super) fn read_head(
    params: Params,
    signature: &[u8],
) -> Result<(Vec<u8>, Salt, Reader<'_>), Error> {
    let mut reader = Reader::new(signature);
    let packed = reader.bits(2 * params.repetitions)?;
    let unpack = |&byte: &u8| [6, 4, 2, 0].map(|shift| swap_bits(byte >> shift));
    let mut trits = packed
        .iter()
        .map(unpack)
        .collect::<Vec<_>>()
        .into_flattened();
    trits.truncate(params.repetitions);
    require(!trits.contains(&3))?;
    require(signature.len() == signature_bytes(params, &trits))?;
    Ok((trits, reader.array()?, reader))
}

/// A signature of the exact length that its trits ask for, with all its padding zero.
pub(super) struct Parsed<'a> {
    pub(super) trits: Vec<u8>,
    pub(super) salt: Salt,
    pub(super) proofs: Vec<Proof<'a>>,
}

impl<'a> Parsed<'a> {
    pub(super) fn read(params: Params, signature: &'a [u8]) -> Result<Self, Error> {
        let (trits, salt, mut reader) = read_head(params, signature)?;
        let mut proofs = Vec::with_capacity(trits.len());
        for &trit in &trits {
            let proof = Proof::read(params, trit, &mut reader)?;
            require(padding(proof.transcript, params.instance.gates()) == 0)?;
            require(padding(proof.key_share, params.instance.block_bits()) == 0)?;
            proofs.push(proof);
        }
        Ok(Self {
            trits,
            salt,
            proofs,
        })
    }
}
