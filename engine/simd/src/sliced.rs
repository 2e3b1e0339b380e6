//! Bit slicing: one vector holds the same bit of 64 strings in each lane.
//!
//! Such a vector is a *plane*, and each of a lane's 64 bits is a *place*.

mod four_russians;
#[cfg(target_arch = "x86_64")]
mod gfni;
mod matrix;

pub use matrix::{Matrix, Multiplier};

use crate::Lanes;

/// Transposes, within each lane, every run of 64 words as a matrix of bits.
///
/// Word `w` of 64 bit strings becomes bits `64w` to `64w + 63` of all of them, and back. String
/// `k` has bit `63 - k` of each result.
#[inline(always)]
pub fn transpose<L: Lanes>(words: &mut [L]) {
    L::outlined(
        #[inline(always)]
        move || {
            // Eight words at a time fit in registers: first those 8 apart, then neighbours.
            for square in words.as_chunks_mut::<64>().0 {
                for first in 0..8 {
                    exchange::<L, 8>(square, first);
                }
                for first in 0..8 {
                    exchange::<L, 1>(square, 8 * first);
                }
            }
        },
    );
}

/// Three of the six block swaps, on eight rows that are `STEP` apart.
#[inline(always)]
fn exchange<L: Lanes, const STEP: usize>(square: &mut [L; 64], first: usize) {
    let mut rows = [L::ZERO; 8];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = square[first + STEP * index];
    }
    swap_blocks::<L, STEP, 4>(&mut rows);
    swap_blocks::<L, STEP, 2>(&mut rows);
    swap_blocks::<L, STEP, 1>(&mut rows);
    for index in 0..8 {
        square[first + STEP * index] = rows[index];
    }
}

#[inline(always)]
fn swap_blocks<L: Lanes, const STEP: usize, const DISTANCE: usize>(rows: &mut [L; 8]) {
    let bits = (DISTANCE * STEP) as u32;
    let low = L::splat(const { u64::MAX / ((1 << (DISTANCE * STEP)) + 1) });
    for pair in 0..4 {
        let upper = pair + pair / DISTANCE * DISTANCE;
        let swapped = (rows[upper] ^ rows[upper + DISTANCE].shift_right(bits)) & low;
        rows[upper] = rows[upper] ^ swapped;
        rows[upper + DISTANCE] = rows[upper + DISTANCE] ^ swapped.shift_left(bits);
    }
}
