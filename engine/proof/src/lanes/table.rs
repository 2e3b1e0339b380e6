//! Strings that have left the lanes.

use picnic_simd::{Lanes, Wiped};

/// One string for each repetition of a group, all of one length. It is wiped when dropped.
pub(crate) struct Table {
    string_bytes: usize,
    /// The words from one string to the next.
    stride: usize,
    count: usize,
    words: Wiped<[u8; 8]>,
}

impl Table {
    /// `count` strings of `bits` zeros.
    pub(crate) fn new(count: usize, bits: usize) -> Self {
        let stride = bits.div_ceil(64);
        Self {
            string_bytes: bits.div_ceil(8),
            stride,
            count,
            words: Wiped::new([0; 8], count * stride),
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, repetition: usize) -> &[u8] {
        &self.words[repetition * self.stride..].as_flattened()[..self.string_bytes]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.count).map(|repetition| self.get(repetition))
    }

    #[inline(always)]
    pub(crate) fn set_word(&mut self, repetition: usize, index: usize, word: u64) {
        self.words[repetition * self.stride + index] = word.to_le_bytes();
    }

    /// Sets word `index` of every string, from one party's rows.
    #[inline(always)]
    pub(crate) fn set_words<L: Lanes>(&mut self, index: usize, rows: &[L]) {
        for repetition in 0..self.count {
            self.set_word(
                repetition,
                index,
                rows[repetition / L::WIDTH].words()[repetition % L::WIDTH],
            );
        }
    }
}
