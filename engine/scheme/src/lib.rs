//! Picnic post-quantum signatures, with no I/O and no threads.
//!
//! Picnic is not a standard and this code has had no audit. Picnic2 and Picnic3 as specified give
//! away the private key, so this crate only verifies them; see [`ParameterSet::leaks_key`].
//!
//! Of the project's crates it depends only on `picnic-lowmc` and `picnic-simd`.
//!
//! ```
//! use picnic_scheme::signature::{Signer, Verifier};
//! use picnic_scheme::{ParameterSet, SigningKey};
//!
//! let key = SigningKey::generate(ParameterSet::Picnic3L1Ds)?;
//! let signature = key.try_sign(b"hello")?;
//! key.verifying_key().verify(b"hello", &signature)?;
//! assert!(key.verifying_key().verify(b"hullo", &signature).is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The traits use the fastest tier of the CPU. An [`Engine`] chooses the tier and takes batches.

// A new tier, family or algorithm must not get another's behaviour by default.
#![deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]

mod check;
mod circuit;
mod engine;
mod error;
mod executor;
#[cfg(feature = "hazmat")]
pub mod hazmat;
mod instance;
mod keys;
mod kkw;
#[doc(hidden)]
pub mod offload;
mod parameter_set;
mod picnic2;
mod picnic3;
mod proof;
mod reader;
mod seeds;
mod self_test;
#[doc(hidden)]
pub mod shared;
mod sizes;
mod traits;
mod trees;
mod zkb;

pub use engine::Engine;
pub use error::{Error, KeyError};
pub use executor::{Executor, Inline, Task};
pub use keys::{SigningKey, VerifyingKey};
pub use parameter_set::ParameterSet;
pub use picnic_simd::{Tier, TierError};
pub use signature;
pub use traits::Signature;
