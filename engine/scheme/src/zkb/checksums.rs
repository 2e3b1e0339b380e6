//! Checksums of what each party's gates really took and gave.
//!
//! The hidden party is known only after the challenge, and by then the circuit has overwritten its
//! tape. So the signer keeps a [`checksum`](crate::check::checksum) of every tape and view. They are
//! taken inside the circuit, so that a fault on the way there, or from there to the signature, shows.

use std::ops::Range;

use picnic_simd::{Lanes, Wiped, fault};

use crate::circuit::Strings;

/// The strings of a party that have a checksum.
#[derive(Clone, Copy)]
pub(super) enum Summed {
    /// Its share of the key.
    Key,
    /// Its random bit for each gate.
    Random,
    /// Its share of each gate, before the random bits mask that.
    Unmasked,
}

impl Summed {
    const ALL: [Self; 3] = [Self::Key, Self::Random, Self::Unmasked];
}

/// Those of every party in a range of repetitions.
pub(super) struct Checksums {
    /// By string, then by party, then by repetition.
    words: Wiped<u64>,
    repetitions: Range<usize>,
}

impl Checksums {
    pub(super) fn new(repetitions: &Range<usize>) -> Self {
        Self {
            words: Wiped::new(0, Summed::ALL.len() * 3 * repetitions.len()),
            repetitions: repetitions.clone(),
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, string: Summed, party: usize, repetition: usize) -> u64 {
        self.words[self.position(string, party, repetition)]
    }

    /// That of `party`'s transcript, if both of the tapes that should mask it do.
    ///
    /// The output check would not see all three shares of a gate being cleared, masks and all,
    /// when the product is zero.
    #[inline(always)]
    pub(super) fn of_transcript(&self, party: usize, repetition: usize) -> u64 {
        self.get(Summed::Unmasked, party, repetition)
            ^ self.get(Summed::Random, party, repetition)
            ^ self.get(Summed::Random, (party + 1) % 3, repetition)
    }

    /// Stores those of `party` for `slice`, which is a run of repetitions, after the last gate.
    #[inline(always)]
    pub(super) fn store<L: Lanes>(
        &mut self,
        party: usize,
        slice: &[usize],
        sliced: &mut SlicedChecksums<L>,
    ) {
        sliced.0.transpose();
        fault::lanes("checksums", &mut sliced.0.0);
        for (string, square) in Summed::ALL.into_iter().zip(sliced.0.0.chunks(64)) {
            let start = self.position(string, party, slice[0]);
            let (whole, rest) =
                self.words[start..][..slice.len()].split_at_mut(slice.len() / L::WIDTH * L::WIDTH);
            for (group, lanes) in whole.chunks_exact_mut(L::WIDTH).zip(square) {
                group.copy_from_slice(lanes.words());
            }
            if !rest.is_empty() {
                rest.copy_from_slice(&square[slice.len() / L::WIDTH].words()[..rest.len()]);
            }
        }
    }

    #[inline(always)]
    fn position(&self, string: Summed, party: usize, repetition: usize) -> usize {
        (3 * string as usize + party) * self.repetitions.len() + repetition - self.repetitions.start
    }
}

/// One party's checksums for a slice of repetitions, as a square of planes for each of [`Summed`].
pub(super) struct SlicedChecksums<L: Lanes>(Strings<L>);

impl<L: Lanes> SlicedChecksums<L> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self(Strings::new(64 * Summed::ALL.len()))
    }

    /// Starts again from the planes of a key share.
    #[inline(always)]
    pub(super) fn start(&mut self, key: &[L]) {
        let planes = &mut *self.0.0;
        planes.fill(L::ZERO);
        for (bit, &plane) in key.iter().enumerate() {
            planes[bit % 64] = planes[bit % 64] ^ plane;
        }
    }

    #[inline(always)]
    pub(super) fn add_gate(&mut self, gate: usize, random: L, unmasked: L) {
        let planes = &mut self.0.0[gate % 64..];
        planes[64] = planes[64] ^ random;
        planes[128] = planes[128] ^ unmasked;
    }
}
