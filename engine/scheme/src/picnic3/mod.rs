//! The inside of a Picnic3 repetition, with one repetition in each lane.
//!
//! Seeds, tapes, masks, messages and hash inputs are all arrays of vectors, so nothing is
//! transposed between hashing and the MPC.

#[cfg(feature = "hazmat")]
mod comparisons;
mod constants;
mod group;
mod merged;
mod simulation;
mod tapes;
mod triples;

#[cfg(feature = "hazmat")]
pub(crate) use comparisons::Compared;
pub(crate) use group::Group;

const LAST_PARTY: usize = 15;
const ROUNDS: usize = 4;

/// A bit string with one bit for each AND gate: the four rounds side by side.
type Gates<L> = [L; 16];

/// Repeats `body` for each round, so that every offset in it is a constant.
macro_rules! for_each_round {
    ($round:ident => $body:block) => {
        $crate::picnic3::for_each_round!($round in [0, 1, 2, 3] $body)
    };
    ($round:ident in [$($value:literal),*] $body:block) => {{
        $({
            let $round: usize = $value;
            $body
        })*
    }};
}
use for_each_round;
