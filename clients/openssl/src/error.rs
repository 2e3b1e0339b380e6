//! What goes on OpenSSL's queue of errors.

use std::ffi::CStr;

use picnic_client::ErrorKind;
use picnic_plugin::CallError;

pub type Result<T = ()> = std::result::Result<T, Error>;

pub struct Error {
    pub reason: Reason,
    pub cause: String,
}

/// Programs can compare these numbers, so none may change.
#[derive(Clone, Copy)]
pub enum Reason {
    Settings = 1,
    Unavailable = 2,
    Refused = 3,
    BadKey = 4,
    Unsupported = 5,
    BadSignature = 6,
    Internal = 7,
}

impl Reason {
    pub const TEXTS: [(Self, &CStr); 7] = [
        (Self::Settings, c"bad settings"),
        (Self::Unavailable, c"server unavailable"),
        (Self::Refused, c"refused by the server"),
        (Self::BadKey, c"bad key"),
        (Self::Unsupported, c"unsupported use"),
        (Self::BadSignature, c"bad signature"),
        (Self::Internal, c"internal error"),
    ];

    pub fn because(self, cause: impl ToString) -> Error {
        Error {
            reason: self,
            cause: cause.to_string(),
        }
    }
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        let reason = match &error {
            CallError::Resources(_) => Reason::Internal,
            CallError::Settings(_) => Reason::Settings,
            CallError::Server(cause) => match cause.kind() {
                ErrorKind::InvalidInput | ErrorKind::NotFound | ErrorKind::Refused => {
                    Reason::Refused
                }
                _ => Reason::Unavailable,
            },
        };
        reason.because(error)
    }
}
