//! ACME's errors (RFC 8555, section 6.7).

use std::fmt::Display;
use std::time::Duration;

use picnic_store::StoreError;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::error::ApiError;
use crate::reason::ErrorReason;

/// The registered types of error that this server sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, Serialize, Deserialize)]
#[strum(serialize_all = "camelCase")]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "the RFC defines each")]
pub enum ProblemType {
    AccountDoesNotExist,
    AlreadyReplaced,
    AlreadyRevoked,
    #[strum(serialize = "badCSR")]
    BadCsr,
    BadNonce,
    BadPublicKey,
    BadRevocationReason,
    BadSignatureAlgorithm,
    Connection,
    Dns,
    ExternalAccountRequired,
    IncorrectResponse,
    InvalidContact,
    Malformed,
    OrderNotReady,
    RateLimited,
    RejectedIdentifier,
    ServerInternal,
    Tls,
    Unauthorized,
    UnsupportedContact,
    UnsupportedIdentifier,
}

/// Why a request or a challenge failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    /// Its type.
    pub kind: ProblemType,
    /// Its HTTP status.
    pub status: u16,
    /// What went wrong and what to do, for people.
    pub detail: String,
    /// How long to wait before trying again, where that helps.
    #[serde(skip)]
    pub retry_delay: Option<Duration>,
    /// The ID of the account that already has a key.
    #[serde(skip)]
    pub conflicting_account: Option<String>,
}

impl ProblemType {
    /// Returns the last part of its URN.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Returns a problem of this type, with its usual status.
    pub fn because(self, detail: impl Display) -> Problem {
        let status = match self {
            Self::IncorrectResponse | Self::OrderNotReady | Self::Unauthorized => 403,
            Self::AlreadyReplaced => 409,
            Self::RateLimited => 429,
            Self::ServerInternal => 500,
            _ => 400,
        };
        Problem {
            kind: self,
            status,
            detail: detail.to_string(),
            retry_delay: None,
            conflicting_account: None,
        }
    }
}

impl Problem {
    /// Returns the problem for an address at which nothing is. ACME has no type for that.
    pub fn not_found(detail: impl Display) -> Self {
        ProblemType::Malformed.because(detail).with_status(404)
    }

    /// Sets a status other than the type's usual one.
    pub fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// Returns the nearest reason of the audit log and the metrics.
    pub(super) fn reason(&self) -> ErrorReason {
        use ProblemType::*;
        match self.kind {
            AccountDoesNotExist | ExternalAccountRequired => ErrorReason::Unauthenticated,
            Unauthorized => ErrorReason::PermissionDenied,
            BadCsr => ErrorReason::InvalidX509,
            OrderNotReady | RejectedIdentifier => ErrorReason::NotAllowed,
            RateLimited => ErrorReason::RateLimited,
            ServerInternal if self.retry_delay.is_some() => ErrorReason::StoreUnavailable,
            ServerInternal => ErrorReason::Internal,
            _ => ErrorReason::InvalidRequest,
        }
    }
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        use ErrorReason::*;
        let problem = match error.reason {
            AcmeNotFound | CertificateNotFound | InvalidKeyName => Self::not_found(&error),
            Unauthenticated | PermissionDenied | ApprovalRequired => {
                ProblemType::Unauthorized.because(&error)
            }
            RateLimited | QueueFull | ServerBusy => ProblemType::RateLimited.because(&error),
            InvalidRequest | InvalidX509 => ProblemType::Malformed.because(&error),
            Internal => ProblemType::ServerInternal.because(&error),
            // The server is sealed or cut off, or an operator must mend the CA.
            _ => ProblemType::ServerInternal.because(&error).with_status(503),
        };
        Self {
            retry_delay: error.retry_delay,
            ..problem
        }
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        ApiError::from(error).into()
    }
}
