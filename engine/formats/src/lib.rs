//! The files that picnicd and its clients read or write. It does no I/O, and is not a stable
//! interface.
//!
//! Of the project's crates it depends on `picnic-x509` and `picnic-algorithms`, and only with the
//! feature `pki`. The feature `encrypted` adds `picnic-simd`.

mod client_profile;
#[cfg(feature = "encrypted")]
pub mod encrypted;
#[cfg(feature = "pki")]
pub mod key_reference;
mod shares;
#[cfg(feature = "pki")]
pub mod signed;

pub use client_profile::ClientProfileFile;
pub use shares::find_shares;
