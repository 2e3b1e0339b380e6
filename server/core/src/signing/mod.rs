//! The one path of every signature and verification, alone, in a batch or for a CA: authorize, load
//! the key, check the input, pass approval, reserve the reply, queue, compute, check, record, reply.

mod batch;
mod details;
mod input;
mod key;
mod signer;
mod verify;

pub use batch::{BatchItem, BatchResults};
pub use input::Input;
pub use signer::{Signature, SignaturesToVerify, Signer};
pub use verify::{Verification, VerifyRequest};

pub(crate) use key::{KeyUse, SigningKey};
