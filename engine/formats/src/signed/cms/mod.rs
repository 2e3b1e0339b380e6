//! CMS `SignedData` (RFC 5652), with RFC 8419 for Ed25519, 9814 for SLH-DSA and 9882 for ML-DSA.

mod armor;
mod asn1;
mod ber;
mod signer;
mod verifier;

pub(super) use armor::unwrap;
pub use signer::{CmsSigner, UnsignedCms};
pub(super) use verifier::read;
pub use verifier::{is_signed_attributes, summarise};
