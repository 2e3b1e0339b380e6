//! The files that picnicd and its clients read or write. It does no I/O, and is not a stable
//! interface.
//!
//! Of the project's crates it depends on `picnic-x509` and `picnic-algorithms`, and only with the
//! feature `signed-files`.

mod client_profile;
mod shares;
#[cfg(feature = "signed-files")]
pub mod signed;

pub use client_profile::ClientProfileFile;
pub use shares::find_shares;
