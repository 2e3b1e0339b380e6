//! What the parties compute at an AND gate, on planes (Liu et al., figure 1).

use picnic_simd::Lanes;

use super::PARTIES;
use crate::lanes::Square;

/// A party has one byte of each word of a plane. The last has the lowest.
const LAST_PARTY: u64 = 0xff;

/// The tapes' bits for one block, with a plane for each AND gate.
#[derive(Clone, Copy)]
pub(super) struct Randomness<L> {
    /// The shares of the mask on the gate's output.
    pub(super) masks: Square<L>,
    /// The shares of the product of its inputs' masks, once the last party's is corrected.
    pub(super) helpers: Square<L>,
}

impl<L: Lanes> Randomness<L> {
    pub(super) const ZERO: Self = Self {
        masks: Square::ZERO,
        helpers: Square::ZERO,
    };
}

/// Adds up each repetition's shares, and gives every party the sum.
#[inline(always)]
pub(super) fn reconstruct<L: Lanes>(shares: L) -> L {
    const { assert!(PARTIES == 8) };
    let pairs = shares ^ shares.rotate_left(32);
    let fours = pairs ^ pairs.rotate_left(16);
    fours ^ fours.rotate_left(8)
}

/// Replaces the last party's helper bit with the auxiliary bit, which makes the helper bits add up
/// to the product of the two masks.
#[inline(always)]
pub(super) fn correct<L: Lanes>(helpers: L, masks: [L; 2]) -> L {
    let error = reconstruct(helpers).xor_and(masks[0], masks[1]);
    helpers.xor_and(error, L::splat(LAST_PARTY))
}

/// Replaces the last party's helper bit with an auxiliary bit from a proof.
#[inline(always)]
pub(super) fn with_aux<L: Lanes>(helpers: L, aux: L) -> L {
    L::splat(LAST_PARTY).select(aux, helpers)
}

/// The bit that each party broadcasts, from the inputs' masked values and its own shares.
#[inline(always)]
pub(super) fn broadcast<L: Lanes>(
    masked: [L; 2],
    shares: [L; 2],
    helpers: L,
    output_shares: L,
) -> L {
    (helpers ^ output_shares)
        .xor_and(masked[0], shares[1])
        .xor_and(masked[1], shares[0])
}
