//! Keccak-f\[1600\] (FIPS 202, section 3), one state in each lane.

use crate::{Lanes, fault};

/// A Keccak state in each lane; word `x + 5y` is the standard's lane `(x, y)`.
pub type State<L> = [L; 25];

const ROUND_CONSTANTS: [u64; 24] = round_constants();
const ROTATIONS: [u32; 25] = rotations();

/// Permutes `state`. Only its first `needed` words are defined afterwards, which lets a hash that
/// is about to be read skip most of the last round.
#[inline(always)]
pub(crate) fn permute<L: Lanes>(state: &mut State<L>, needed: usize) {
    L::outlined(
        #[inline(always)]
        move || rounds(state, needed),
    );
}

#[inline(always)]
pub(crate) fn rounds<L: Lanes>(state: &mut State<L>, needed: usize) {
    if fault::skips("keccak") {
        return;
    }
    // Makes the compiler align the frame. It otherwise spills the state to unaligned slots, which
    // costs up to half as much again where they straddle a page.
    let anchor = L::ZERO;
    std::hint::black_box(&anchor);
    let mut even = *state;
    let mut odd = even;
    for constants in ROUND_CONSTANTS[..22].as_chunks::<2>().0 {
        round(&even, &mut odd, constants[0], 25);
        round(&odd, &mut even, constants[1], 25);
    }
    round(&even, &mut odd, ROUND_CONSTANTS[22], 25);
    round(&odd, state, ROUND_CONSTANTS[23], needed);
    fault::lanes("keccak", &mut state[..needed.max(1)]);
}

#[inline(always)]
fn round<L: Lanes>(from: &State<L>, to: &mut State<L>, constant: u64, needed: usize) {
    let mut parity = [L::ZERO; 5];
    for x in 0..5 {
        parity[x] = from[x]
            .xor3(from[x + 5], from[x + 10])
            .xor3(from[x + 15], from[x + 20]);
    }
    let mut theta = [L::ZERO; 5];
    for x in 0..5 {
        theta[x] = parity[(x + 4) % 5] ^ parity[(x + 1) % 5].rotate_left(1);
    }
    plane::<L, 0>(from, &theta, to);
    to[0] = to[0] ^ L::splat(constant);
    if needed > 5 {
        plane::<L, 1>(from, &theta, to);
    }
    if needed > 10 {
        plane::<L, 2>(from, &theta, to);
        plane::<L, 3>(from, &theta, to);
        plane::<L, 4>(from, &theta, to);
    }
}

/// The rest of θ, then ρ, π and χ, for the five output words of plane `Y`.
#[inline(always)]
fn plane<L: Lanes, const Y: usize>(from: &State<L>, theta: &[L; 5], to: &mut State<L>) {
    let moved = [
        moved::<L, 0, Y>(from, theta),
        moved::<L, 1, Y>(from, theta),
        moved::<L, 2, Y>(from, theta),
        moved::<L, 3, Y>(from, theta),
        moved::<L, 4, Y>(from, theta),
    ];
    for x in 0..5 {
        to[5 * Y + x] = moved[x].xor_not_and(moved[(x + 1) % 5], moved[(x + 2) % 5]);
    }
}

/// The word that π moves to `(X, Y)`. With both constant, so is its rotation.
#[inline(always)]
fn moved<L: Lanes, const X: usize, const Y: usize>(from: &State<L>, theta: &[L; 5]) -> L {
    let column = (X + 3 * Y) % 5;
    let source = column + 5 * X;
    if source == 0 {
        from[source] ^ theta[column]
    } else {
        from[source].xor_then_rotate(theta[column], ROTATIONS[source])
    }
}

/// FIPS 202, algorithms 5 and 6.
const fn round_constants() -> [u64; 24] {
    let mut constants = [0; 24];
    let mut register = 1u8;
    let mut step = 0;
    while step < 24 * 7 {
        constants[step / 7] |= ((register & 1) as u64) << ((1 << (step % 7)) - 1);
        register = (register << 1) ^ ((register >> 7) * 0x71);
        step += 1;
    }
    constants
}

/// FIPS 202, algorithm 2.
const fn rotations() -> [u32; 25] {
    let mut offsets = [0; 25];
    let mut x = 1;
    let mut y = 0;
    let mut t = 0;
    while t < 24 {
        offsets[x + 5 * y] = (t + 1) * (t + 2) / 2 % 64;
        (x, y, t) = (y, (2 * x + 3 * y) % 5, t + 1);
    }
    offsets
}
