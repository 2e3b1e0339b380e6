//! One [`Algorithm`] type over picnicd's signature schemes, and the file formats of their keys.
//!
//! It does no I/O. Of the project's crates it depends only on `picnic-scheme` and `picnic-simd`.
//!
//! ```
//! use picnic_algorithms::{Engine, PrivateKey, PublicKey};
//!
//! let key = PrivateKey::generate("picnic3-l1-ds".parse()?)?;
//! let signature = Engine::best().sign(&key, b"hello")?;
//!
//! let pem = key.public_key().to_pem();
//! let public = PublicKey::decode(pem.as_bytes(), None)?;
//! assert!(Engine::best().verify(&public, b"hello", &signature));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// A new tier, family or algorithm must not get another's behaviour by default.
#![deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]

mod algorithm;
mod armor;
mod ber;
mod engine;
mod error;
mod key_file;
mod key_info;
mod keys;
mod prehash;
mod private_key_file;
mod pss;
mod standard;
mod wrapping;

pub use algorithm::{Algorithm, InsecureAlgorithm, RsaPadding, RsaSize, UnknownAlgorithm};
#[doc(hidden)]
pub use armor::{
    blocks as pem_blocks, decode as pem_contents, encode as pem_encode, note as pem_note,
    text as decode_text,
};
#[doc(hidden)]
pub use ber::to_der as ber_to_der;
pub use engine::Engine;
pub use error::Error;
pub use key_file::{DecodeError, MAX_KEY_FILE_BYTES};
pub use keys::{PrivateKey, PublicKey};
pub use picnic_scheme::{Executor, Inline, ParameterSet, Task, Tier, TierError};
pub use prehash::{Hasher, Prehash, UnknownPrehash};
pub use private_key_file::PrivateKeyError;
#[doc(hidden)]
pub use pss::PssParameters;
pub use wrapping::{KeyTerms, UnwrappingKey, WrapError, WrappingKey};
