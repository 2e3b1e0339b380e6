//! Why a command failed, and its exit status.

use std::time::Duration;

use picnic_client::ErrorKind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    InvalidSignature = 1,
    BadInput = 2,
    Refused = 3,
    Unavailable = 4,
}

pub struct Failure {
    pub status: Status,
    /// The server's reason, or the one that it would give.
    pub reason: Option<String>,
    pub message: String,
    pub retry_delay: Option<Duration>,
    pub approval_id: Option<String>,
}

impl Failure {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self {
            status,
            reason: None,
            message: message.into(),
            retry_delay: None,
            approval_id: None,
        }
    }

    pub fn bad_input(message: impl Into<String>) -> Self {
        Self::new(Status::BadInput, message)
    }

    /// For a signature or a certificate that does not verify.
    pub fn invalid_signature(cause: impl ToString) -> Self {
        Self::new(Status::InvalidSignature, cause.to_string())
    }

    pub fn adding(self, advice: &str) -> Self {
        Self {
            message: self.message + advice,
            ..self
        }
    }

    pub fn because(self, reason: &str) -> Self {
        Self {
            reason: Some(reason.to_owned()),
            ..self
        }
    }
}

impl From<picnic_client::Error> for Failure {
    fn from(error: picnic_client::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::InvalidSignature => Status::InvalidSignature,
            ErrorKind::InvalidInput | ErrorKind::NotFound | ErrorKind::AlreadyExists => {
                Status::BadInput
            }
            ErrorKind::Refused | ErrorKind::Overloaded => Status::Refused,
            _ => Status::Unavailable,
        };
        let reason = error.reason().map(str::to_owned);
        Self {
            status,
            reason,
            message: error.to_string(),
            retry_delay: error.retry_delay(),
            approval_id: error.approval_id().map(str::to_owned),
        }
    }
}

impl From<picnic_formats::signed::Error> for Failure {
    fn from(error: picnic_formats::signed::Error) -> Self {
        Self::bad_input(error.to_string())
    }
}
