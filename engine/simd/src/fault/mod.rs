//! The places where the fault campaign can strike.
//!
//! Each call names a *site*, such as "masked key". Without the `fault-injection` feature, which no
//! shipped build has, every function here is empty and the compiler removes it.

#[cfg(feature = "fault-injection")]
mod injector;

#[cfg(feature = "fault-injection")]
pub use injector::{Fault, Point, inject, trace};
#[cfg(feature = "fault-injection")]
use injector::{is_removed, strike};

use crate::Lanes;

/// What a fault hits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// A step, which can be skipped.
    Step,
    /// A buffer, which can be zeroed or have a bit flipped.
    Buffer,
    /// An index, likewise.
    Index,
}

/// What a fault does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Leaves out a step.
    Skip,
    /// Clears every bit.
    Zero,
    /// Flips the bit of this number, modulo the number of bits.
    Flip(usize),
}

/// Whether to leave out the step that follows.
#[inline(always)]
pub fn skips(site: &'static str) -> bool {
    strike(site, Target::Step).is_some()
}

/// May flip a bit of `bytes`, or zero them.
#[inline(always)]
pub fn bytes(site: &'static str, bytes: &mut [u8]) {
    if bytes.is_empty() {
        return;
    }
    match strike(site, Target::Buffer) {
        Some(Effect::Flip(bit)) => bytes[bit / 8 % bytes.len()] ^= 1 << (bit % 8),
        Some(Effect::Zero) => bytes.fill(0),
        Some(Effect::Skip) | None => (),
    }
}

/// May flip a bit in one lane of `words`, or zero every lane.
#[inline(always)]
pub fn lanes<L: Lanes>(site: &'static str, words: &mut [L]) {
    if let Some(effect) = strike(site, Target::Buffer) {
        damage_lanes(effect, words);
    }
}

/// Returns `value`, which may have one of its three lowest bits flipped or be zeroed. A higher bit
/// would mostly put the index out of range.
#[inline(always)]
pub fn index(site: &'static str, value: usize) -> usize {
    match strike(site, Target::Index) {
        Some(Effect::Flip(bit)) => value ^ (1 << (bit % 3)),
        Some(Effect::Zero) => 0,
        Some(Effect::Skip) | None => value,
    }
}

/// Whether the campaign has removed `check`, to show that it fails without it.
#[inline(always)]
pub fn removes(check: &'static str) -> bool {
    is_removed(check)
}

#[cold]
fn damage_lanes<L: Lanes>(effect: Effect, words: &mut [L]) {
    match effect {
        Effect::Flip(bit) => {
            let word = bit / 64;
            let lanes = words[word / L::WIDTH % words.len()].words_mut();
            lanes[word % L::WIDTH] ^= 1 << (bit % 64);
        }
        Effect::Zero => words.fill(L::ZERO),
        Effect::Skip => (),
    }
}

#[cfg(not(feature = "fault-injection"))]
#[inline(always)]
fn strike(_: &'static str, _: Target) -> Option<Effect> {
    None
}

#[cfg(not(feature = "fault-injection"))]
#[inline(always)]
fn is_removed(_: &'static str) -> bool {
    false
}
