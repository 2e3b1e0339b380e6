//! From the challenge digest to the numbers that say what a proof opens.

use crate::hash::{Hasher, Use};

/// As many chunks as the widest tier hashes at once.
const CHUNKS_AT_ONCE: usize = picnic_simd::MAX_WIDTH;

pub(crate) struct Draws<'a> {
    hasher: Hasher,
    challenge: &'a [u8],
    next_chunk: usize,
    unread: std::vec::IntoIter<u16>,
}

impl<'a> Draws<'a> {
    pub(crate) fn new(hasher: Hasher, challenge: &'a [u8]) -> Self {
        Self {
            hasher,
            challenge,
            next_chunk: 0,
            unread: Default::default(),
        }
    }

    /// The next number below `bound`. Larger ones are skipped, so that each is equally likely.
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        loop {
            let mut numbers =
                (&mut self.unread).map(|word| usize::from(word) % bound.next_power_of_two());
            if let Some(number) = numbers.find(|&number| number < bound) {
                return number;
            }
            let range = self.next_chunk..self.next_chunk + CHUNKS_AT_ONCE;
            self.next_chunk = range.end;
            let bytes = self.hasher.chunks(Use::Draws, [self.challenge, &[]], range);
            let words = bytes
                .as_chunks()
                .0
                .iter()
                .map(|&pair| u16::from_le_bytes(pair));
            self.unread = Vec::from_iter(words).into_iter();
        }
    }
}
