//! What the signer's checks of its own work have in common.
//!
//! They compare secrets, so each collects its differences in a word and reveals only whether that
//! word is zero.

use picnic_simd::{fault, taint};
use zeroize::Zeroize;

use crate::Error;

/// A check that every signature of its family must pass. `docs/security.md` gives the reasons.
#[derive(Clone, Copy)]
pub(crate) enum Check {
    /// The plaintext of the key has no padding bit set. The cipher ignores those bits, so the
    /// output would not show one, but the hashes take them.
    KeyPadding,
    /// Every simulation ends in the public key's ciphertext.
    Output,
    /// The other checks take their salt and seeds from a second derivation.
    SecondDerivation,
    /// Picnic3: the opened repetitions give the same commitments when they are built again.
    RebuiltRepetitions,
    /// ZKB++: the circuit used the tape that each hidden party's seed gives.
    HiddenTapes,
    /// The encoded signature has the challenge and the salt that were computed.
    EncodedChallenge,
    /// Its seeds are those that the challenge opens, so none is hidden or leads to a hidden one.
    EncodedSeeds,
    /// Its other fields are those that were computed.
    EncodedProofs,
    /// Picnic3: no commitment is the start of its party's tape, unless the key is of a set that
    /// is specified so.
    DomainSeparated,
    /// ZKB++: no second commitment is its own input.
    UnruhHashed,
}

impl Check {
    /// Fails unless `differences` is zero.
    pub(crate) fn require_zero(self, differences: u64) -> Result<(), Error> {
        if taint::reveal_is_zero(differences) || self.is_removed() {
            Ok(())
        } else {
            Err(Error::Fault)
        }
    }

    /// Always false outside the fault campaign.
    #[inline(always)]
    pub(crate) fn is_removed(self) -> bool {
        fault::removes(match self {
            Self::KeyPadding => "key padding",
            Self::Output => "output",
            Self::SecondDerivation => "second derivation",
            Self::RebuiltRepetitions => "rebuilt repetitions",
            Self::HiddenTapes => "hidden tapes",
            Self::EncodedChallenge => "encoded challenge",
            Self::EncodedSeeds => "encoded seeds",
            Self::EncodedProofs => "encoded proofs",
            Self::DomainSeparated => "domain separated",
            Self::UnruhHashed => "unruh hashed",
        })
    }
}

/// Returns `signature` if it passes `check`. Otherwise it may hold a secret, and is wiped.
pub(crate) fn release(
    mut signature: Vec<u8>,
    check: impl FnOnce(&[u8]) -> Result<(), Error>,
) -> Result<Vec<u8>, Error> {
    fault::bytes("signature", &mut signature);
    zeroize::optimization_barrier(&*signature);
    // `black_box` makes the compiler read the bytes, and not reuse what it has just stored in them.
    if check(std::hint::black_box(&signature)).is_err() {
        signature.zeroize();
        return Err(Error::Fault);
    }
    Ok(signature)
}

/// Zero if and only if `a` equals `b`. Its time depends only on their lengths.
#[inline(always)]
pub fn difference(a: &[u8], b: &[u8]) -> u64 {
    let (a_words, a_tail) = a.as_chunks();
    let (b_words, b_tail) = b.as_chunks();
    let mut differences = (a.len() ^ b.len()) as u64;
    for (a, b) in a_words.iter().zip(b_words) {
        differences |= u64::from_ne_bytes(*a) ^ u64::from_ne_bytes(*b);
    }
    for (a, b) in a_tail.iter().zip(b_tail) {
        differences |= u64::from(a ^ b);
    }
    differences
}

/// The XOR of the 64-bit words of a bit string, which is padded with zeros.
///
/// A flipped bit always changes it. Other damage to random bits goes unseen no more often than
/// once in 2^64 times, or than the damage happens to change nothing. It is as secret as the string.
#[inline(always)]
pub(crate) fn checksum(bytes: &[u8]) -> u64 {
    let (words, tail) = bytes.as_chunks();
    let mut sum = 0;
    for word in words {
        sum ^= u64::from_le_bytes(*word);
    }
    for (place, &byte) in tail.iter().enumerate() {
        sum ^= u64::from(byte) << (8 * place);
    }
    sum.swap_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flipped_bit_and_every_other_length_is_seen() {
        let bytes: Vec<u8> = (0..21).map(|index| index * 11).collect();
        assert_eq!(difference(&bytes, &bytes), 0);
        for bit in 0..8 * bytes.len() {
            let mut flipped = bytes.clone();
            flipped[bit / 8] ^= 0x80 >> (bit % 8);
            assert_ne!(difference(&bytes, &flipped), 0);
            assert_eq!(checksum(&bytes) ^ checksum(&flipped), 1 << (63 - bit % 64));
            assert_ne!(difference(&bytes, &bytes[..bit / 8]), 0);
        }
    }
}
