//! How a group of repetitions lies in the vectors.
//!
//! Keccak wants one string to a lane, and the circuit wants one bit of every string in a vector.
//! A [`Square`] turns the first into the second and back, 64 bits of each string at a time. Its 64
//! vectors, or *places*, are shared equally among the parties. A group's repetitions are its
//! *members*, and are numbered from 0. Member `m` is in lane `m % WIDTH` of each party's *row*
//! `m / WIDTH`.
//!
//! Once transposed, a wire is one vector, or *plane*, for all parties of all the group's
//! repetitions. So an XOR gate is one instruction.

mod hashes;
mod square;
mod table;

use std::ops::Range;

pub(crate) use hashes::{Hashes, Party, PartyHashes};
use picnic_simd::Lanes;
pub(crate) use square::Square;
pub(crate) use table::Table;

/// The repetitions that go through the circuit together.
#[derive(Clone, Copy)]
pub(crate) struct Group {
    pub(crate) parties: usize,
    pub(crate) repetitions: usize,
    rows: usize,
    /// From a party's first place to the next party's.
    stride: usize,
}

impl Group {
    #[inline(always)]
    pub(crate) fn new<L: Lanes>(parties: usize, repetitions: usize) -> Self {
        Self {
            parties,
            repetitions,
            rows: repetitions.div_ceil(L::WIDTH),
            stride: 64 / parties,
        }
    }

    /// The places of the rows that `party` uses.
    #[inline(always)]
    fn places(self, party: usize) -> Range<usize> {
        party * self.stride..party * self.stride + self.rows
    }

    /// The place and the lane of one party of one member.
    #[inline(always)]
    fn position<L: Lanes>(self, party: usize, member: usize) -> (usize, usize) {
        (party * self.stride + member / L::WIDTH, member % L::WIDTH)
    }

    /// The plane in which, for each member, the bit of `party(member)` is set.
    pub(crate) fn plane_of<L: Lanes>(self, party: impl Fn(usize) -> usize) -> L {
        let mut plane = L::ZERO;
        for member in 0..self.repetitions {
            let (place, lane) = self.position::<L>(party(member), member);
            plane.words_mut()[lane] |= 1 << (63 - place);
        }
        plane
    }
}

/// Word `index` of a string, whose first bit is the lowest of its first byte. Past its end are zeros.
#[inline(always)]
pub(crate) fn word_of(string: &[u8], index: usize) -> u64 {
    let rest = string.get(8 * index..).unwrap_or_default();
    match rest.first_chunk() {
        Some(&bytes) => u64::from_le_bytes(bytes),
        None => rest
            .iter()
            .rev()
            .fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// The plane in which every bit is bit `bit` of `word`. A secret `word` decides no branch.
#[inline(always)]
pub(crate) fn spread<L: Lanes>(word: u64, bit: usize) -> L {
    L::splat(word << (63 - bit)).spread_top_bit()
}

/// The word whose first `bits` bits are set, from 1 to 64.
#[inline(always)]
pub(crate) fn first_bits(bits: usize) -> u64 {
    u64::MAX >> (64 - bits)
}
