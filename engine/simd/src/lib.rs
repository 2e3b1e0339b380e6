//! The vector layer of picnicd's engine, and its only unsafe code. Internal: no stable API.
//!
//! An algorithm is written once as a [`Kernel`], generic over [`Lanes`], and [`Cpu::run`] picks
//! the lane type. Each lane holds one 64-bit word of an independent computation.
//!
//! Vector instructions are only emitted in functions compiled for them. Code that handles lanes is
//! therefore `#[inline(always)]`, or wraps its body in [`Lanes::outlined`].
//!
//! It depends on no other crate of the project.

#![allow(unsafe_code)]
// A new tier, family or algorithm must not get another's behaviour by default.
#![deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod bank;
pub mod bits;
pub mod fault;
pub mod gf2;
mod keccak;
mod lanes;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod sha256;
pub mod sliced;
mod sponge;
mod streams;
pub mod taint;
mod tier;
mod wipe;

pub use bank::SpongeBank;
pub use keccak::State;
pub use lanes::{Lanes, MAX_WIDTH};
pub use sponge::{Shake, Sponge};
pub use streams::Stream;
pub use tier::{Cpu, Kernel, Tier, TierError};
pub use wipe::Wiped;
