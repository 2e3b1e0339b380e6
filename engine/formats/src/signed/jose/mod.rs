//! Compact JWS (RFC 7515) and JWK sets (RFC 7517).

mod algorithms;
pub mod jwks;
mod jws;

pub(super) use jws::read;
pub use jws::{JwsSigner, MAX_PAYLOAD_BYTES, UnsignedJws, summarise};
