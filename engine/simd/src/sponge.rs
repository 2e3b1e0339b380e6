//! SHAKE over inputs that have the same layout in every lane.

use crate::keccak::permute;
use crate::{Lanes, State};

/// The domain bits of SHAKE and the first bit of its padding.
pub(crate) const PAD_FIRST: u8 = 0x1f;
pub(crate) const PAD_LAST: u8 = 0x80;

/// One of the two SHAKE functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shake {
    /// SHAKE128.
    Bits128,
    /// SHAKE256.
    Bits256,
}

impl Shake {
    /// The bytes absorbed or squeezed for each permutation.
    pub const fn rate(self) -> usize {
        match self {
            Self::Bits128 => 168,
            Self::Bits256 => 136,
        }
    }
}

/// A SHAKE computation in each lane. Byte strings are little-endian words, zero past their end.
///
/// The state is borrowed so that the position stays a local, which the compiler folds into
/// constant shifts wherever the layout is fixed.
pub struct Sponge<'a, L> {
    state: &'a mut State<L>,
    rate: usize,
    position: usize,
}

impl<'a, L: Lanes> Sponge<'a, L> {
    /// Starts a hash in `state`.
    #[inline(always)]
    pub fn new(shake: Shake, state: &'a mut State<L>) -> Self {
        *state = [L::ZERO; 25];
        Self {
            state,
            rate: shake.rate(),
            position: 0,
        }
    }

    /// Absorbs the same `bytes`-long little-endian integer in every lane.
    #[inline(always)]
    pub fn absorb_integer(&mut self, value: u64, bytes: usize) {
        self.absorb_word(L::splat(value), bytes);
    }

    /// Absorbs a string of `bytes` bytes.
    #[inline(always)]
    pub fn absorb(&mut self, words: &[L], bytes: usize) {
        let words = &words[..bytes.div_ceil(8)];
        if self.position + bytes < self.rate {
            self.xor_in(words);
            self.position += bytes;
            return;
        }
        for (index, &word) in words.iter().enumerate() {
            self.absorb_word(word, (bytes - 8 * index).min(8));
        }
    }

    /// Absorbs up to eight bytes.
    #[inline(always)]
    pub fn absorb_word(&mut self, word: L, bytes: usize) {
        let (index, shift) = self.cursor();
        self.state[index] = self.state[index] ^ word.shift_left(shift);
        self.position += bytes;
        let mut next = index + 1;
        if self.position >= self.rate {
            permute(self.state, 25);
            self.position -= self.rate;
            next = 0;
        }
        self.state[next] = self.state[next] ^ overflow(word, shift);
    }

    /// Pads the input and fills `output`.
    #[inline(always)]
    pub fn squeeze(self, output: &mut [L]) {
        let (index, shift) = self.cursor();
        let state = self.state;
        let words = self.rate / 8;
        state[index] = state[index] ^ L::splat(u64::from(PAD_FIRST) << shift);
        state[words - 1] = state[words - 1] ^ L::splat(u64::from(PAD_LAST) << 56);
        for block in output.chunks_mut(words) {
            permute(
                state,
                if block.len() == words {
                    25
                } else {
                    block.len()
                },
            );
            for (to, from) in block.iter_mut().zip(&*state) {
                *to = *from;
            }
        }
    }

    /// Adds words that end inside the current block.
    #[inline(always)]
    fn xor_in(&mut self, words: &[L]) {
        let (index, shift) = self.cursor();
        let slots = &mut self.state[index..=index + words.len()];
        let mut carry = L::ZERO;
        for (slot, &word) in slots.iter_mut().zip(words) {
            *slot = slot.xor3(word.shift_left(shift), carry);
            carry = overflow(word, shift);
        }
        slots[words.len()] = slots[words.len()] ^ carry;
    }

    #[inline(always)]
    fn cursor(&self) -> (usize, u32) {
        (self.position / 8, 8 * (self.position % 8) as u32)
    }
}

/// The bits that `word.shift_left(shift)` drops.
#[inline(always)]
fn overflow<L: Lanes>(word: L, shift: u32) -> L {
    if shift == 0 {
        L::ZERO
    } else {
        word.shift_right(64 - shift)
    }
}
