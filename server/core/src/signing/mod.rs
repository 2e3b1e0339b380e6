//! The one path of every signature and verification, alone, in a batch or for a CA: authorize, load
//! the key, check the input, queue, compute, record, reply.

mod input;
mod key;
mod signer;
mod verify;

pub use input::Input;
pub use signer::{Signature, Signer};
pub use verify::{Verification, VerifyRequest};

pub(crate) use key::{KeyUse, SigningKey};
