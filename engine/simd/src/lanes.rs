//! The few operations that a CPU tier supplies.

use std::ops::{BitAnd, BitOr, BitXor};

/// The most lanes that any tier has.
pub const MAX_WIDTH: usize = 8;

/// A vector of 64-bit words. Every operation acts on each lane alone, in constant time.
pub trait Lanes:
    Copy + Send + Sync + 'static + BitXor<Output = Self> + BitAnd<Output = Self> + BitOr<Output = Self>
{
    /// The number of lanes.
    const WIDTH: usize;
    /// Zero in every lane.
    const ZERO: Self;
    /// Fewer lanes, which permute a few Keccak states sooner under this tier's instructions.
    type Narrow: Lanes;

    /// Calls `body` in a function of its own that is compiled for this tier.
    ///
    /// Mark the closure `#[inline(always)]`.
    fn outlined<R>(body: impl FnOnce() -> R) -> R;

    /// The lanes, as words.
    fn words(&self) -> &[u64];
    /// The lanes, as words.
    fn words_mut(&mut self) -> &mut [u64];
    /// `word` in every lane.
    fn splat(word: u64) -> Self;
    /// Shifts towards the top bit; `bits` is below 64.
    fn shift_left(self, bits: u32) -> Self;
    /// Shifts towards the bottom bit; `bits` is below 64.
    fn shift_right(self, bits: u32) -> Self;
    /// Rotates towards the top bit; `bits` is from 1 to 63.
    fn rotate_left(self, bits: u32) -> Self;
    /// Reverses the bytes of each word.
    fn swap_bytes(self) -> Self;
    /// Copies each word's top bit into all of its bits.
    fn spread_top_bit(self) -> Self;
    /// `!self & other`.
    fn not_and(self, other: Self) -> Self;
    /// Adds each half of a word, modulo 2³².
    fn add_halves(self, other: Self) -> Self;

    /// `self ^ b ^ c`.
    #[inline(always)]
    fn xor3(self, b: Self, c: Self) -> Self {
        self ^ b ^ c
    }

    /// `self ^ (b & c)`.
    #[inline(always)]
    fn xor_and(self, b: Self, c: Self) -> Self {
        self ^ (b & c)
    }

    /// `self ^ (!b & c)`.
    #[inline(always)]
    fn xor_not_and(self, b: Self, c: Self) -> Self {
        self ^ b.not_and(c)
    }

    /// `self ^ b`, rotated as by [`Lanes::rotate_left`].
    #[inline(always)]
    fn xor_then_rotate(self, b: Self, bits: u32) -> Self {
        (self ^ b).rotate_left(bits)
    }

    /// The bits of `set` where `self` is one, and of `clear` elsewhere.
    #[inline(always)]
    fn select(self, set: Self, clear: Self) -> Self {
        clear.xor_and(self, set ^ clear)
    }

    /// Adds each of `rows`, a whole number of little-endian words, to its lane of `string`.
    #[inline(always)]
    fn xor_rows(string: &mut [Self; 24], rows: &[&[u8]; MAX_WIDTH]) {
        for (lane, row) in rows[..Self::WIDTH].iter().enumerate() {
            for (word, bytes) in string.iter_mut().zip(row.as_chunks().0) {
                word.words_mut()[lane] ^= u64::from_le_bytes(*bytes);
            }
        }
    }

    /// Fills each lane from its index.
    #[inline(always)]
    fn from_fn(mut word: impl FnMut(usize) -> u64) -> Self {
        let mut lanes = Self::ZERO;
        for (lane, slot) in lanes.words_mut().iter_mut().enumerate() {
            *slot = word(lane);
        }
        lanes
    }
}

/// Implements `^`, `&` and `|` for a wrapper around a vector register.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! bit_operators {
    ($lanes:ident: $($operator:ident $method:ident $intrinsic:ident),+) => {$(
        impl std::ops::$operator for $lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the lane type is only used after its CPU features were detected.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    )+};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) use bit_operators;
