//! Eight lanes in a 512-bit register, with native rotations and three-input logic.

#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "one argument covers every intrinsic: only `Cpu::run` names the type, after detection"
)]

use std::arch::x86_64::*;

use crate::lanes::bit_operators;
use crate::{Lanes, MAX_WIDTH};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Avx512(__m512i);

// A `vpternlogq` truth table is its formula applied to these three operand columns.
const A: i32 = 0xf0;
const B: i32 = 0xcc;
const C: i32 = 0xaa;

pub(crate) fn detected() -> bool {
    crate::avx2::detected()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl")
}

pub(crate) fn gfni_detected() -> bool {
    detected() && is_x86_feature_detected!("gfni")
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl,bmi1,bmi2")]
#[inline(never)]
fn with_features<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Clears every vector register; `vzeroall` reaches only the first sixteen.
#[target_feature(enable = "avx512f")]
pub(crate) unsafe fn clear_registers() {
    unsafe {
        std::arch::asm!(
            "vzeroall",
            ".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "vpxorq zmm\\n, zmm\\n, zmm\\n",
            ".endr",
            clobber_abi("C"),
            options(nomem, nostack),
        );
    }
}

impl Avx512 {
    #[inline(always)]
    fn ternary<const TABLE: i32>(self, b: Self, c: Self) -> Self {
        Self(unsafe { _mm512_ternarylogic_epi64::<TABLE>(self.0, b.0, c.0) })
    }
}

bit_operators!(Avx512:
    BitXor bitxor _mm512_xor_si512, BitAnd bitand _mm512_and_si512, BitOr bitor _mm512_or_si512);

impl Lanes for Avx512 {
    const WIDTH: usize = 8;
    const ZERO: Self = Self(unsafe { std::mem::zeroed() });
    // With VL, the compiler gives these the same rotations and logic, at up to twice the rate.
    type Narrow = crate::avx2::Avx2;

    #[inline(always)]
    fn outlined<R>(body: impl FnOnce() -> R) -> R {
        unsafe { with_features(body) }
    }

    #[inline(always)]
    fn words(&self) -> &[u64] {
        // SAFETY: the register is eight words, at least as aligned as they are.
        unsafe { &*std::ptr::from_ref(self).cast::<[u64; 8]>() }
    }

    #[inline(always)]
    fn words_mut(&mut self) -> &mut [u64] {
        // SAFETY: as in `words`, and every bit pattern is valid.
        unsafe { &mut *std::ptr::from_mut(self).cast::<[u64; 8]>() }
    }

    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self(unsafe { _mm512_set1_epi64(word.cast_signed()) })
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        Self(unsafe { _mm512_sllv_epi64(self.0, Self::splat(bits.into()).0) })
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        Self(unsafe { _mm512_srlv_epi64(self.0, Self::splat(bits.into()).0) })
    }

    #[inline(always)]
    fn rotate_left(self, bits: u32) -> Self {
        Self(unsafe { _mm512_rolv_epi64(self.0, Self::splat(bits.into()).0) })
    }

    #[inline(always)]
    fn swap_bytes(self) -> Self {
        let low = 0x0001_0203_0405_0607;
        let high = 0x0809_0a0b_0c0d_0e0f;
        Self(unsafe { _mm512_shuffle_epi8(self.0, _mm512_setr4_epi64(low, high, low, high)) })
    }

    #[inline(always)]
    fn spread_top_bit(self) -> Self {
        Self(unsafe { _mm512_srai_epi64::<63>(self.0) })
    }

    #[inline(always)]
    fn not_and(self, other: Self) -> Self {
        Self(unsafe { _mm512_andnot_si512(self.0, other.0) })
    }

    #[inline(always)]
    fn add_halves(self, other: Self) -> Self {
        Self(unsafe { _mm512_add_epi32(self.0, other.0) })
    }

    #[inline(always)]
    fn xor3(self, b: Self, c: Self) -> Self {
        self.ternary::<{ A ^ B ^ C }>(b, c)
    }

    #[inline(always)]
    fn xor_and(self, b: Self, c: Self) -> Self {
        self.ternary::<{ A ^ (B & C) }>(b, c)
    }

    #[inline(always)]
    fn xor_not_and(self, b: Self, c: Self) -> Self {
        self.ternary::<{ A ^ (!B & C) }>(b, c)
    }

    #[inline(always)]
    fn xor_rows(string: &mut [Self; 24], rows: &[&[u8]; MAX_WIDTH]) {
        for (index, words) in string.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let mut square = [Self::ZERO.0; 8];
            for (loaded, row) in square.iter_mut().zip(rows) {
                let present = (row.len() / 8).saturating_sub(8 * index).min(8);
                let mask = (1u32 << present) - 1;
                let start = row.as_ptr().wrapping_add(64 * index);
                // SAFETY: the mask reads only words that the row has.
                *loaded = unsafe { _mm512_maskz_loadu_epi64(mask as u8, start.cast()) };
            }
            for (word, column) in words.iter_mut().zip(&transpose(square)) {
                *word = *word ^ Self(*column);
            }
        }
    }
}

/// Three perfect shuffles of an 8 × 8 matrix of words.
#[inline(always)]
fn transpose(mut rows: [__m512i; 8]) -> [__m512i; 8] {
    let low = unsafe { _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11) };
    let high = unsafe { _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15) };
    for _ in 0..3 {
        let from = rows;
        for row in 0..4 {
            rows[2 * row] = unsafe { _mm512_permutex2var_epi64(from[row], low, from[row + 4]) };
            rows[2 * row + 1] =
                unsafe { _mm512_permutex2var_epi64(from[row], high, from[row + 4]) };
        }
    }
    rows
}
