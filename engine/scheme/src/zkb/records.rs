//! What a range of repetitions gives, as bytes in the order that the challenge hash takes them.

use std::ops::Range;

use picnic_simd::Wiped;

use super::Params;
use super::checksums::Checksums;

/// One field for each party of each repetition.
pub(super) struct Column {
    bytes: Wiped<u8>,
    /// Where each party's field starts within a repetition, and where the last one ends.
    offsets: [usize; 4],
    first: usize,
}

impl Column {
    pub(super) fn new(repetitions: &Range<usize>, [a, b, c]: [usize; 3]) -> Self {
        let offsets = [0, a, a + b, a + b + c];
        Self {
            bytes: Wiped::new(0, repetitions.len() * offsets[3]),
            offsets,
            first: repetitions.start,
        }
    }

    pub(super) fn all(&self) -> &[u8] {
        &self.bytes
    }

    #[inline(always)]
    pub(super) fn field(&self, repetition: usize, party: usize) -> &[u8] {
        &self.bytes[self.range(repetition, party)]
    }

    #[inline(always)]
    pub(super) fn field_mut(&mut self, repetition: usize, party: usize) -> &mut [u8] {
        let range = self.range(repetition, party);
        &mut self.bytes[range]
    }

    #[inline(always)]
    fn range(&self, repetition: usize, party: usize) -> Range<usize> {
        let start = (repetition - self.first) * self.offsets[3];
        start + self.offsets[party]..start + self.offsets[party + 1]
    }
}

/// A range of the signer's repetitions, with the secret parts of their views.
pub(super) struct Part {
    pub(super) repetitions: Range<usize>,
    pub(super) committed: Committed,
    pub(super) transcripts: Column,
    /// Only the last party's.
    pub(super) key_shares: Column,
    pub(super) checksums: Checksums,
}

impl Part {
    pub(super) fn new(params: Params, repetitions: Range<usize>) -> Self {
        Self {
            committed: Committed::new(params, &repetitions),
            transcripts: Column::new(&repetitions, [params.instance.gate_bytes(); 3]),
            key_shares: Column::new(&repetitions, [0, 0, params.instance.block_bytes()]),
            checksums: Checksums::new(&repetitions),
            repetitions,
        }
    }

    /// The one of `parts`, which are in order, that has `repetition`.
    #[inline(always)]
    pub(super) fn containing(parts: &[Self], repetition: usize) -> &Self {
        &parts[parts.partition_point(|part| part.repetitions.end <= repetition)]
    }
}

/// What the challenge covers.
pub(super) struct Committed {
    pub(super) outputs: Column,
    pub(super) commitments: Column,
    /// Empty without Unruh's transform.
    pub(super) unruh: Column,
}

impl Committed {
    pub(super) fn new(params: Params, repetitions: &Range<usize>) -> Self {
        Self {
            outputs: Column::new(repetitions, [params.instance.block_bytes(); 3]),
            commitments: Column::new(repetitions, [params.instance.level.digest_bytes(); 3]),
            unruh: Column::new(
                repetitions,
                [0, 1, 2].map(|party| params.unruh_bytes(party)),
            ),
        }
    }
}
