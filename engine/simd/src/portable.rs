//! Lanes in plain Rust, for any CPU.

use std::ops::{BitAnd, BitOr, BitXor};

use crate::Lanes;

#[derive(Clone, Copy)]
pub(crate) struct Portable<const WIDTH: usize>([u64; WIDTH]);

/// A single lane.
pub(crate) type Scalar = Portable<1>;

impl<const WIDTH: usize> Portable<WIDTH> {
    #[inline(always)]
    fn map(self, operation: impl Fn(u64) -> u64) -> Self {
        Self::from_fn(|lane| operation(self.0[lane]))
    }

    #[inline(always)]
    fn zip(self, other: Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        Self::from_fn(|lane| operation(self.0[lane], other.0[lane]))
    }
}

impl<const WIDTH: usize> BitXor for Portable<WIDTH> {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        self.zip(other, u64::bitxor)
    }
}

impl<const WIDTH: usize> BitAnd for Portable<WIDTH> {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        self.zip(other, u64::bitand)
    }
}

impl<const WIDTH: usize> BitOr for Portable<WIDTH> {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        self.zip(other, u64::bitor)
    }
}

impl<const WIDTH: usize> Lanes for Portable<WIDTH> {
    const WIDTH: usize = WIDTH;
    const ZERO: Self = Self([0; WIDTH]);
    type Narrow = Scalar;

    #[inline(never)]
    fn outlined<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn words(&self) -> &[u64] {
        &self.0
    }

    #[inline(always)]
    fn words_mut(&mut self) -> &mut [u64] {
        &mut self.0
    }

    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self([word; WIDTH])
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        self.map(|word| word << bits)
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        self.map(|word| word >> bits)
    }

    #[inline(always)]
    fn rotate_left(self, bits: u32) -> Self {
        self.map(|word| word.rotate_left(bits))
    }

    #[inline(always)]
    fn swap_bytes(self) -> Self {
        self.map(u64::swap_bytes)
    }

    #[inline(always)]
    fn spread_top_bit(self) -> Self {
        // Hidden from the optimiser, which could turn a known all-or-nothing mask into a branch.
        std::hint::black_box(self.map(|word| (word.cast_signed() >> 63).cast_unsigned()))
    }

    #[inline(always)]
    fn not_and(self, other: Self) -> Self {
        self.zip(other, |a, b| !a & b)
    }

    #[inline(always)]
    fn add_halves(self, other: Self) -> Self {
        const TOP_BITS: u64 = 0x8000_0000_8000_0000;
        // Without their top bits, the halves carry nothing into each other.
        self.zip(other, |a, b| {
            ((a & !TOP_BITS) + (b & !TOP_BITS)) ^ ((a ^ b) & TOP_BITS)
        })
    }
}
