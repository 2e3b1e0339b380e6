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
    pub(crate) fn get(&self, member: usize) -> &[u8] {
        &self.words[member * self.stride..].as_flattened()[..self.string_bytes]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.count).map(|member| self.get(member))
    }

    #[inline(always)]
    pub(crate) fn set_word(&mut self, member: usize, index: usize, word: u64) {
        self.words[member * self.stride + index] = word.to_le_bytes();
    }

    /// Sets word `index` of every string, from one party's rows.
    #[inline(always)]
    pub(crate) fn set_words<L: Lanes>(&mut self, index: usize, rows: &[L]) {
        for member in 0..self.count {
            self.set_word(
                member,
                index,
                rows[member / L::WIDTH].words()[member % L::WIDTH],
            );
        }
    }
}
