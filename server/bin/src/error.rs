//! The errors that callers see.

use std::collections::HashMap;
use std::fmt::Display;
use std::time::Duration;

use picnic_audit::Unwritable;
use picnic_proto::ERROR_DOMAIN;
use picnic_proto::v1::{ErrorReason, ItemError};
use picnic_store::StoreError;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::config::Limits;

const RETRY: Duration = Duration::from_secs(1);

/// A stable reason, a sentence that says what to do, and a delay where retrying helps.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub reason: ErrorReason,
    message: String,
    retry_delay: Option<Duration>,
}

impl ApiError {
    pub fn new(reason: ErrorReason, message: impl Display) -> Self {
        Self { reason, message: message.to_string(), retry_delay: None }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorReason::InvalidRequest, message)
    }

    /// Logs the cause, which is not the caller's business.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "a request failed");
        Self::new(
            ErrorReason::Internal,
            "the server failed and released nothing; its log has the cause",
        )
    }

    pub fn deadline_exceeded() -> Self {
        Self::new(
            ErrorReason::DeadlineExceeded,
            "the deadline passed; allow more time or send less at once",
        )
    }

    pub fn batch_too_large(limits: Limits) -> Self {
        let message =
            format!("the batch is over the limit of {} items; split it", limits.max_batch_items);
        Self::new(ErrorReason::BatchTooLarge, message)
    }

    pub fn request_too_large(Limits { max_request_bytes, max_message_bytes, .. }: Limits) -> Self {
        let message = format!(
            "the request is too large: the limits are {max_request_bytes} bytes in all, {max_message_bytes} for \
             one message, and 256 KiB for a call to KeyService or AdminService; send a smaller message or batch"
        );
        Self::new(ErrorReason::RequestTooLarge, message)
    }

    pub fn retry_after(self, delay: Duration) -> Self {
        Self { retry_delay: Some(delay), ..self }
    }

    fn code(&self) -> Code {
        use ErrorReason::*;
        match self.reason {
            InvalidRequest | InvalidKeyName | UnknownAlgorithm | InvalidPublicKey
            | MessageTooLarge | BatchTooLarge | RequestTooLarge | WrongInput
            | InvalidWrappedKey | InvalidShare | InvalidX509 => Code::InvalidArgument,
            KeyNotFound | KeyVersionNotFound | IdentityNotFound | CaNotFound | ProfileNotFound
            | CertificateNotFound => Code::NotFound,
            KeyAlreadyExists
            | IdentityAlreadyExists
            | CaAlreadyExists
            | CertificateAlreadyExists => Code::AlreadyExists,
            InsecureAlgorithm
            | KeyDisabled
            | KeyDestructionScheduled
            | KeyDestroyed
            | KeyNotExportable
            | SecretReused
            | IdentityRevoked
            | UnsealFailed
            | CaUnusable
            | KeyReservedForCa
            | NotAllowed => Code::FailedPrecondition,
            Unauthenticated => Code::Unauthenticated,
            PermissionDenied => Code::PermissionDenied,
            QueueFull | RateLimited | ServerBusy => Code::ResourceExhausted,
            DeadlineExceeded | RequestStalled => Code::DeadlineExceeded,
            StoreUnavailable | Sealed | AuditUnavailable => Code::Unavailable,
            Internal | Unspecified => Code::Internal,
        }
    }
}

impl From<ApiError> for Status {
    fn from(error: ApiError) -> Self {
        let mut details =
            ErrorDetails::with_error_info(error.reason.short_name(), ERROR_DOMAIN, HashMap::new());
        if error.retry_delay.is_some() {
            details.set_retry_info(error.retry_delay);
        }
        Status::with_error_details(error.code(), error.message, details)
    }
}

impl From<ApiError> for ItemError {
    fn from(error: ApiError) -> Self {
        Self {
            code: error.code().into(),
            reason: error.reason.short_name().to_owned(),
            retry_delay: error.retry_delay.and_then(|delay| delay.try_into().ok()),
            message: error.message,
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

/// For what the server itself has stored. `ca::about` is for what callers send.
impl From<picnic_x509::Error> for ApiError {
    fn from(error: picnic_x509::Error) -> Self {
        Self::internal(error)
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Sealed => {
                let message = "the server is sealed; have an operator run `picnic unseal`";
                Self::new(ErrorReason::Sealed, message).retry_after(RETRY)
            }
            StoreError::Lapsed => {
                let message = format!(
                    "{error}, and answers nothing until that is mended; retry, or call another"
                );
                Self::new(ErrorReason::StoreUnavailable, message).retry_after(RETRY)
            }
            StoreError::Unavailable(cause) => {
                tracing::error!(%cause, "the key store is unavailable");
                let message =
                    "the key store cannot be read or written; retry, and see the server's log";
                Self::new(ErrorReason::StoreUnavailable, message).retry_after(RETRY)
            }
            failure => Self::internal(failure),
        }
    }
}

impl From<Unwritable> for ApiError {
    fn from(error: Unwritable) -> Self {
        let message = format!(
            "{error}, so nothing is signed or changed; check the server's disk or database, and its log"
        );
        Self::new(ErrorReason::AuditUnavailable, message).retry_after(RETRY)
    }
}
