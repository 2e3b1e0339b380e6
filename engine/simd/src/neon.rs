//! Two lanes in a 128-bit register of AArch64, with or without the SHA3 extension.

#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "one argument covers every intrinsic: only `Cpu::run` names the types, after detection"
)]

use std::arch::aarch64::*;
use std::arch::is_aarch64_feature_detected;
use std::ops::{BitAnd, BitOr, BitXor};

use crate::Lanes;
use crate::lanes::bit_operators;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Vector<const SHA3: bool>(uint64x2_t);

pub(crate) type Neon = Vector<false>;
/// The compiler finds the uses of EOR3, BCAX and RAX1 by itself.
pub(crate) type NeonSha3 = Vector<true>;

pub(crate) fn detected() -> bool {
    is_aarch64_feature_detected!("neon")
}

pub(crate) fn sha3_detected() -> bool {
    detected() && is_aarch64_feature_detected!("sha3")
}

#[target_feature(enable = "neon")]
#[inline(never)]
fn with_neon<R>(body: impl FnOnce() -> R) -> R {
    body()
}

#[target_feature(enable = "neon,sha3")]
#[inline(never)]
fn with_sha3<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// The intrinsic can be inlined only into a function that names its features.
#[target_feature(enable = "neon,sha3")]
#[inline]
fn xar<const RIGHT: i32>(a: uint64x2_t, b: uint64x2_t) -> uint64x2_t {
    vxarq_u64::<RIGHT>(a, b)
}

/// Clears every vector register. The low halves of v8 to v15 then get the caller's values back.
pub(crate) unsafe fn clear_registers() {
    unsafe {
        std::arch::asm!(
            ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "movi v\\n\\().2d, #0",
            ".endr",
            clobber_abi("C"),
            options(nomem, nostack),
        );
    }
}

bit_operators!(Neon: BitXor bitxor veorq_u64, BitAnd bitand vandq_u64, BitOr bitor vorrq_u64);
bit_operators!(NeonSha3: BitXor bitxor veorq_u64, BitAnd bitand vandq_u64, BitOr bitor vorrq_u64);

impl<const SHA3: bool> Lanes for Vector<SHA3>
where
    Self: BitXor<Output = Self> + BitAnd<Output = Self> + BitOr<Output = Self>,
{
    const WIDTH: usize = 2;
    const ZERO: Self = Self(unsafe { std::mem::zeroed() });
    type Narrow = crate::portable::Scalar;

    #[inline(always)]
    fn outlined<R>(body: impl FnOnce() -> R) -> R {
        if SHA3 {
            unsafe { with_sha3(body) }
        } else {
            unsafe { with_neon(body) }
        }
    }

    #[inline(always)]
    fn words(&self) -> &[u64] {
        // SAFETY: the register is two words, at least as aligned as they are.
        unsafe { &*std::ptr::from_ref(self).cast::<[u64; 2]>() }
    }

    #[inline(always)]
    fn words_mut(&mut self) -> &mut [u64] {
        // SAFETY: as in `words`, and every bit pattern is valid.
        unsafe { &mut *std::ptr::from_mut(self).cast::<[u64; 2]>() }
    }

    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self(unsafe { vdupq_n_u64(word) })
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        Self(unsafe { vshlq_u64(self.0, vdupq_n_s64(bits.into())) })
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        Self(unsafe { vshlq_u64(self.0, vdupq_n_s64(-i64::from(bits))) })
    }

    #[inline(always)]
    fn rotate_left(self, bits: u32) -> Self {
        self.shift_left(bits) | self.shift_right(64 - bits)
    }

    #[inline(always)]
    fn xor_then_rotate(self, b: Self, bits: u32) -> Self {
        // XAR rotates the other way, by a constant. Only one arm is left after inlining.
        macro_rules! by_keccak_rotation {
            ($($left:literal)+) => {
                match bits {
                    $($left if SHA3 => Self(unsafe { xar::<{ 64 - $left }>(self.0, b.0) }),)+
                    _ => (self ^ b).rotate_left(bits),
                }
            };
        }
        by_keccak_rotation!(1 2 3 6 8 10 14 15 18 20 21 25 27 28 36 39 41 43 44 45 55 56 61 62)
    }

    #[inline(always)]
    fn swap_bytes(self) -> Self {
        Self(unsafe { vreinterpretq_u64_u8(vrev64q_u8(vreinterpretq_u8_u64(self.0))) })
    }

    #[inline(always)]
    fn spread_top_bit(self) -> Self {
        Self(unsafe { vcltzq_s64(vreinterpretq_s64_u64(self.0)) })
    }

    #[inline(always)]
    fn not_and(self, other: Self) -> Self {
        Self(unsafe { vbicq_u64(other.0, self.0) })
    }

    #[inline(always)]
    fn add_halves(self, other: Self) -> Self {
        let halves = |lanes: Self| unsafe { vreinterpretq_u32_u64(lanes.0) };
        Self(unsafe { vreinterpretq_u64_u32(vaddq_u32(halves(self), halves(other))) })
    }
}
