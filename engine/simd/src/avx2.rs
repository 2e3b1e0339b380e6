//! Four lanes in a 256-bit register.

#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "one argument covers every intrinsic: only `Cpu::run` names the type, after detection"
)]

use std::arch::x86_64::*;

use crate::Lanes;
use crate::lanes::bit_operators;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Avx2(__m256i);

pub(crate) fn detected() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
}

#[target_feature(enable = "avx2,bmi1,bmi2")]
#[inline(never)]
fn with_features<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Clears every vector register.
pub(crate) unsafe fn clear_registers() {
    unsafe { std::arch::asm!("vzeroall", clobber_abi("C"), options(nomem, nostack)) }
}

bit_operators!(Avx2:
    BitXor bitxor _mm256_xor_si256, BitAnd bitand _mm256_and_si256, BitOr bitor _mm256_or_si256);

impl Lanes for Avx2 {
    const WIDTH: usize = 4;
    const ZERO: Self = Self(unsafe { std::mem::zeroed() });
    type Narrow = crate::portable::Scalar;

    #[inline(always)]
    fn outlined<R>(body: impl FnOnce() -> R) -> R {
        unsafe { with_features(body) }
    }

    #[inline(always)]
    fn words(&self) -> &[u64] {
        // SAFETY: the register is four words, at least as aligned as they are.
        unsafe { &*std::ptr::from_ref(self).cast::<[u64; 4]>() }
    }

    #[inline(always)]
    fn words_mut(&mut self) -> &mut [u64] {
        // SAFETY: as in `words`, and every bit pattern is valid.
        unsafe { &mut *std::ptr::from_mut(self).cast::<[u64; 4]>() }
    }

    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self(unsafe { _mm256_set1_epi64x(word.cast_signed()) })
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        Self(unsafe { _mm256_sllv_epi64(self.0, Self::splat(bits.into()).0) })
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        Self(unsafe { _mm256_srlv_epi64(self.0, Self::splat(bits.into()).0) })
    }

    #[inline(always)]
    fn rotate_left(self, bits: u32) -> Self {
        self.shift_left(bits) | self.shift_right(64 - bits)
    }

    #[inline(always)]
    fn swap_bytes(self) -> Self {
        let low = 0x0001_0203_0405_0607;
        let high = 0x0809_0a0b_0c0d_0e0f;
        Self(unsafe { _mm256_shuffle_epi8(self.0, _mm256_setr_epi64x(low, high, low, high)) })
    }

    #[inline(always)]
    fn spread_top_bit(self) -> Self {
        Self(unsafe { _mm256_cmpgt_epi64(Self::ZERO.0, self.0) })
    }

    #[inline(always)]
    fn not_and(self, other: Self) -> Self {
        Self(unsafe { _mm256_andnot_si256(self.0, other.0) })
    }

    #[inline(always)]
    fn add_halves(self, other: Self) -> Self {
        Self(unsafe { _mm256_add_epi32(self.0, other.0) })
    }
}
