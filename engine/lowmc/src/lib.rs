//! The LowMC block cipher, for any block size, S-box count and round count.
//!
//! Bits are numbered as Picnic numbers them: bit 0 is the top bit of the first byte. Keys and
//! states decide no branch or address.
//!
//! It depends on no other crate of the project.
//!
//! ```
//! use picnic_lowmc::{Bits, LowMc, Reduced};
//!
//! let cipher = LowMc::generate(128, 10, 20)?;
//! let key = Bits::from_bytes(128, &[7; 16])?;
//! let plaintext = Bits::zero(128);
//! let faster = Reduced::with_narrow_layers(&cipher);
//! assert_eq!(faster.encrypt(&key, &plaintext), cipher.encrypt(&key, &plaintext));
//! # Ok::<(), picnic_lowmc::Error>(())
//! ```

mod bits;
mod cipher;
mod feistel;
mod generator;
mod matrix;
mod reduced;
mod sbox;

pub use bits::Bits;
pub use cipher::{LowMc, Round};
pub use feistel::{Feistel, FeistelLowMc};
pub use matrix::Matrix;
pub use reduced::{Affine, Layer, Reduced};

/// Why a cipher or a bit string could not be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The parameters describe no cipher.
    #[error("{0}")]
    Parameters(&'static str),
    /// The bytes are too few or too many for the bits.
    #[error("expected {expected} bytes, found {found}")]
    Length {
        /// The bytes that the bits need.
        expected: usize,
        /// The bytes given.
        found: usize,
    },
    /// A bit past the end of the string is set.
    #[error("the unused bits of the last byte must be zero")]
    Padding,
}
