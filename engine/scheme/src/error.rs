//! What can go wrong.

use crate::{ParameterSet, Tier};

/// Why a key, a signature or an operation was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The signature is wrong or malformed.
    #[error("the signature is not valid for this key and message")]
    InvalidSignature,
    /// The bytes are not a key.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// The set cannot sign; see [`ParameterSet::leaks_key`].
    #[error(
        "{0} gives away the private key in every signature, so it cannot make keys or sign; use {repaired}",
        repaired = .0.replacement()
    )]
    LeaksKey(ParameterSet),
    /// The random source failed.
    #[error("the random source failed: {0}")]
    Randomness(String),
    /// The signer's check of its own work failed, and nothing was released.
    #[error("a fault was detected while signing and nothing was released; check the hardware")]
    Fault,
    /// The known-answer test failed, so the set does not sign on this tier.
    #[error(
        "the {set} self-test failed on the {tier} tier; check the binary and the hardware, or \
         choose a lower tier"
    )]
    SelfTest {
        /// The set that failed.
        set: ParameterSet,
        /// The tier on which it failed.
        tier: Tier,
    },
}

/// Why bytes are not a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// There are no bytes.
    #[error("the key is empty")]
    Empty,
    /// The first byte names no set.
    #[error("the key's first byte, {0:#04x}, is not the identifier of a Picnic parameter set")]
    UnknownIdentifier(u8),
    /// The first byte names another set than the one asked for.
    #[error("the key's first byte, {found:#04x}, is not the identifier of {expected}")]
    WrongSet {
        /// The set asked for.
        expected: ParameterSet,
        /// The key's first byte.
        found: u8,
    },
    /// The key is cut short or has trailing bytes.
    #[error("this kind of {set} key has {expected} bytes, not {found}")]
    Length {
        /// The key's set.
        set: ParameterSet,
        /// The right length.
        expected: usize,
        /// The length given.
        found: usize,
    },
    /// A bit past the end of a field is set.
    #[error("the key's padding bits are not zero")]
    Padding,
    /// The secret does not encrypt the key's plaintext to its ciphertext.
    #[error("the private key does not belong to the public key stored with it")]
    Mismatch,
}
