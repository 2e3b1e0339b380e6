//! Where the secrets of the slots are kept: a key file, Shamir shares, or a PKCS#11 token.

mod host;
pub mod key_file;
pub mod shares;
mod token;

pub use host::HostSeal;
pub use token::Token;
