//! Why a message is not made, or not accepted.

/// Its text names the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

/// This module's results.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<der::Error> for Error {
    fn from(error: der::Error) -> Self {
        Self(format!("the CMS message is damaged ({error})"))
    }
}

impl From<picnic_x509::Error> for Error {
    fn from(error: picnic_x509::Error) -> Self {
        Self(error.to_string())
    }
}

macro_rules! error {
    ($($message:tt)*) => { $crate::signed::Error(format!($($message)*)) };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::signed::error::error!($($message)*));
        }
    };
}

pub(crate) use {ensure, error};
