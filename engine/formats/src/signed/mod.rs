//! Signatures and public keys in the forms that other software reads: CMS, JWS, JWK and OpenSSH.
//!
//! Like `picnic-x509`, it holds no private key: it makes the bytes to sign, and puts the signature
//! on. `docs/signed-files.md` has the rules.

mod cms;
mod content;
mod error;
mod jose;
mod message;
pub mod ssh;
mod summary;

pub use cms::{CmsSigner, UnsignedCms, is_signed_attributes};
pub use content::Content;
pub use error::{Error, Result};
pub use jose::{JwsSigner, MAX_PAYLOAD_BYTES, UnsignedJws, jwks};
pub use message::{Format, MAX_MESSAGE_BYTES, Message, check_file_signer};
pub use summary::Summary;
