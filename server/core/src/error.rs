//! The errors that callers see.

use std::fmt::Display;
use std::time::Duration;

use picnic_audit::Unwritable;
use picnic_store::StoreError;

use crate::reason::ErrorReason;

const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Why an operation failed, as its caller is told.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The stable reason.
    pub reason: ErrorReason,
    /// What went wrong and what to do, for people.
    pub message: String,
    /// How long to wait before trying again, where that helps.
    pub retry_delay: Option<Duration>,
    /// The ID of the request that waits for approvers.
    pub approval_id: Option<String>,
}

impl ApiError {
    /// Returns an error that retrying does not help.
    pub fn new(reason: ErrorReason, message: impl Display) -> Self {
        Self {
            reason,
            message: message.to_string(),
            retry_delay: None,
            approval_id: None,
        }
    }

    /// Returns the error for a request with a missing or bad field.
    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorReason::InvalidRequest, message)
    }

    /// Logs `cause`, and returns an error that does not reveal it.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "a request failed");
        Self::new(
            ErrorReason::Internal,
            "the server failed and released nothing; its log has the cause",
        )
    }

    /// Returns the error for a call whose deadline has passed.
    pub fn deadline_exceeded() -> Self {
        Self::new(
            ErrorReason::DeadlineExceeded,
            "the deadline passed; allow more time or send less at once",
        )
    }

    /// Adds the delay after which a retry may work.
    pub fn retry_after(self, delay: Duration) -> Self {
        Self {
            retry_delay: Some(delay),
            ..self
        }
    }
}

impl From<picnic_scheduler::Error> for ApiError {
    fn from(error: picnic_scheduler::Error) -> Self {
        match error {
            picnic_scheduler::Error::Full { retry_after } => {
                let message = format!(
                    "the server's queue is full, or too long for this deadline; retry in {} ms",
                    retry_after.as_millis()
                );
                Self::new(ErrorReason::QueueFull, message).retry_after(retry_after)
            }
            picnic_scheduler::Error::Expired => Self::deadline_exceeded(),
            failure => Self::internal(failure),
        }
    }
}

impl From<picnic_algorithms::UnknownAlgorithm> for ApiError {
    fn from(error: picnic_algorithms::UnknownAlgorithm) -> Self {
        Self::new(ErrorReason::UnknownAlgorithm, error)
    }
}

/// For what the server itself has stored. `ca::x509_error` is for what callers send.
impl From<picnic_x509::Error> for ApiError {
    fn from(error: picnic_x509::Error) -> Self {
        Self::internal(error)
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        match error {
            // The store has sealed itself, and the server's log says why.
            StoreError::Sealed | StoreError::RolledBack(_) => {
                let message = "the server is sealed; have an operator run `picnic unseal`";
                Self::new(ErrorReason::Sealed, message).retry_after(RETRY_DELAY)
            }
            StoreError::Lapsed => {
                let message = format!(
                    "{error}, and answers nothing until that is mended; retry, or call another"
                );
                Self::new(ErrorReason::StoreUnavailable, message).retry_after(RETRY_DELAY)
            }
            StoreError::Unavailable(cause) => {
                tracing::error!(%cause, "the key store is unavailable");
                let message =
                    "the key store cannot be read or written; retry, and see the server's log";
                Self::new(ErrorReason::StoreUnavailable, message).retry_after(RETRY_DELAY)
            }
            failure => Self::internal(failure),
        }
    }
}

impl From<Unwritable> for ApiError {
    fn from(error: Unwritable) -> Self {
        let message = format!(
            "{error}, so nothing is signed or changed; check the server's disk or database, and \
             its log"
        );
        Self::new(ErrorReason::AuditUnavailable, message).retry_after(RETRY_DELAY)
    }
}
