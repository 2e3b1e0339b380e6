//! The LowMC block cipher, for any block size, S-box count and round count.
//!
//! Bits are numbered as Picnic numbers them: bit 0 is the top bit of the first byte. Keys and
//! states decide no branch or address.
//!
//! ```
//! use picnic_lowmc::{Bits, LowMc};
//!
//! let cipher = LowMc::generate(129, 43, 4)?;
//! let key = Bits::from_bytes(129, &[0x80; 17])?;
//! assert_eq!(cipher.encrypt(&key, &Bits::zero(129)).len(), 129);
//! # Ok::<(), picnic_lowmc::Error>(())
//! ```

mod bits;
mod cipher;
mod generator;
mod matrix;
mod sbox;

pub use bits::Bits;
pub use cipher::{LowMc, Round};
pub use matrix::Matrix;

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
