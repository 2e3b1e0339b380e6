//! The S-box formulas on whole words (specification, sections 7.4.1 and 7.5.1).
//!
//! S-box `m` has its inputs `c`, `b`, `a` at bits `3m`, `3m + 1`, `3m + 2`, and its gates `ab`,
//! `bc`, `ca` at the same three places. Every function gives word `index` of its result. A block is
//! a whole number of triples, so they serve one round or four rounds side by side.

use picnic_simd::Lanes;
use picnic_simd::bits::window;

/// The left input of each gate: `a`, `b`, `c`.
#[inline(always)]
pub(super) fn left_inputs<L: Lanes>(string: &[L], index: usize) -> L {
    shuffle(string, index, [2, 1, 0])
}

/// The right input of each gate: `b`, `c`, `a`.
#[inline(always)]
pub(super) fn right_inputs<L: Lanes>(string: &[L], index: usize) -> L {
    shuffle(string, index, [1, 0, 2])
}

/// Moves each gate to the S-box output that it is added to, or back.
#[inline(always)]
pub(super) fn exchange_gates_and_outputs<L: Lanes>(string: &[L], index: usize) -> L {
    shuffle(string, index, [0, 2, 1])
}

/// The S-box without its gates: `a + b + c`, `a + b`, `a`.
#[inline(always)]
pub(super) fn linear_part<L: Lanes>(string: &[L], index: usize) -> L {
    let start = 64 * index.cast_signed();
    string[index]
        .xor_and(window(string, start + 1), L::splat(!places(2, index)))
        .xor_and(window(string, start + 2), L::splat(places(0, index)))
}

/// Gives each place of a triple the bit from the place that `sources` names.
#[inline(always)]
fn shuffle<L: Lanes>(string: &[L], index: usize, sources: [isize; 3]) -> L {
    let start = 64 * index.cast_signed();
    (window(string, start + sources[0]) & L::splat(places(0, index)))
        .xor_and(
            window(string, start + sources[1] - 1),
            L::splat(places(1, index)),
        )
        .xor_and(
            window(string, start + sources[2] - 2),
            L::splat(places(2, index)),
        )
}

/// The bits of word `index` that are at `place` in their triple.
#[inline(always)]
const fn places(place: usize, index: usize) -> u64 {
    // 64 is 1 modulo 3, so the pattern moves by one place in each word.
    0x9249_2492_4924_9249 >> ((place + 2 * index) % 3)
}
