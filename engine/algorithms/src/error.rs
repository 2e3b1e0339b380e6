//! Why a key cannot be made, read or used.

use crate::ParameterSet;

/// Why a key or a signature was not made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are not a key of their algorithm.
    #[error("{0}")]
    Key(String),
    /// The set cannot sign; see [`ParameterSet::leaks_key`].
    #[error("{}", picnic_scheme::Error::LeaksKey(*.0))]
    LeaksKey(ParameterSet),
    /// The random source failed.
    #[error("the random source failed: {0}")]
    Randomness(String),
    /// The signer's check of its own work failed, and nothing was released.
    #[error("{}", picnic_scheme::Error::Fault)]
    Fault,
    /// A known-answer test failed, so its algorithm does not sign.
    #[error("{0}")]
    SelfTest(String),
}

impl From<picnic_scheme::Error> for Error {
    fn from(error: picnic_scheme::Error) -> Self {
        use picnic_scheme::Error as Picnic;
        match error {
            Picnic::Key(cause) => Self::Key(cause.to_string()),
            Picnic::LeaksKey(set) => Self::LeaksKey(set),
            Picnic::Randomness(cause) => Self::Randomness(cause),
            Picnic::SelfTest { .. } => Self::SelfTest(error.to_string()),
            Picnic::Fault | Picnic::InvalidSignature => Self::Fault,
            // The error type is non-exhaustive, so the lint reports a variant that has no arm.
            _ => Self::Fault,
        }
    }
}

impl From<getrandom::Error> for Error {
    fn from(error: getrandom::Error) -> Self {
        Self::Randomness(error.to_string())
    }
}
