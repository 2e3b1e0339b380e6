//! An OpenSSL 3 provider that verifies Picnic signatures, and signs with keys on a picnicd server.
//! `docs/openssl.md` says what it offers.
//!
//! It links no part of OpenSSL, so one build serves every version. It reaches the server only through
//! `picnic-plugin` and `picnic-client`, and may use the engine's crates.

mod error;
#[expect(unsafe_code, reason = "this is the C boundary")]
mod ffi;
mod key;
mod key_type;
mod operation;
mod server;
mod stack;
