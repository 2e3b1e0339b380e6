//! A PKCS#11 module whose keys are on a picnicd server. `docs/pkcs11.md` says what it offers.
//!
//! It reaches the server only through `picnic-plugin` and `picnic-client`, and may use the engine's crates.

mod certificates;
mod error;
#[expect(unsafe_code, reason = "this is the C boundary")]
mod ffi;
mod ids;
mod key_template;
mod labels;
mod module;
mod new_keys;
mod objects;
mod operation;
mod program;
mod remote;
mod rsa;
mod search;
mod storing;
mod tokens;
