//! Why a message is not made, or not accepted.

/// Its text names the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct Error {
    text: String,
    /// Whether the signer's path may be valid, but uses something that cannot be checked.
    pub is_undecided: bool,
}

impl Error {
    pub(crate) fn new(text: String) -> Self {
        let is_undecided = false;
        Self { text, is_undecided }
    }

    /// For the path of a signer whose signature is right.
    pub(crate) fn of_path(error: picnic_x509::Error) -> Self {
        Self {
            is_undecided: matches!(error, picnic_x509::Error::Unsupported(_)),
            text: error.to_string(),
        }
    }
}

/// This module's results.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<der::Error> for Error {
    fn from(error: der::Error) -> Self {
        Self::new(format!("the CMS message is damaged ({error})"))
    }
}

impl From<picnic_x509::Error> for Error {
    fn from(error: picnic_x509::Error) -> Self {
        Self::new(error.to_string())
    }
}

macro_rules! error {
    ($($message:tt)*) => { $crate::signed::Error::new(format!($($message)*)) };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::signed::error::error!($($message)*));
        }
    };
}

pub(crate) use {ensure, error};
