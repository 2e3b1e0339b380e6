//! Text formats that picnicd and its clients both read or write.
//!
//! It does no I/O, and depends on no other crate of the project. It is not a stable interface.

mod client_profile;
mod shares;

pub use client_profile::ClientProfileFile;
pub use shares::find_shares;
