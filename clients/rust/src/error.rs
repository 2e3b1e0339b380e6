//! How calls fail.

use std::time::Duration;

use picnic_proto::APPROVAL_ID;
use picnic_proto::v1::ItemError;
use tonic::{Code, Status};
use tonic_types::StatusExt;

/// Why a call or a batch item failed. It displays as a sentence that says what to do.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    reason: Option<String>,
    retry_delay: Option<Duration>,
    approval_id: Option<Box<str>>,
    is_unimplemented: bool,
    pub(crate) unsent: Option<Unsent>,
}

/// Why a request surely never left this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unsent {
    NoConnection,
    /// As at its maximum age.
    ConnectionClosed,
}

impl Unsent {
    fn shown_by(cause: &(dyn std::error::Error + 'static)) -> Option<Self> {
        // A GOAWAY fails only the streams that the server did not take (RFC 9113, section 6.8).
        let was_turned_away = |error: &h2::Error| error.is_go_away() && error.is_remote();
        if cause.downcast_ref().is_some_and(hyper::Error::is_canceled)
            || cause.downcast_ref().is_some_and(was_turned_away)
        {
            return Some(Self::ConnectionClosed);
        }
        cause
            .is::<tonic::ConnectError>()
            .then_some(Self::NoConnection)
    }
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The signature is wrong or malformed.
    InvalidSignature,
    /// The input is malformed or over a limit.
    InvalidInput,
    /// The key, its version or the identity does not exist.
    NotFound,
    /// The name is taken.
    AlreadyExists,
    /// The server will not do this, or not for this caller.
    Refused,
    /// The server is too busy, or the caller is over its rate limit; see [`Error::retry_delay`].
    Overloaded,
    /// No answer came in time.
    DeadlineExceeded,
    /// The server cannot be reached, or cannot serve now.
    Unavailable,
    /// The server failed, or its reply makes no sense.
    Internal,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            reason: None,
            retry_delay: None,
            approval_id: None,
            is_unimplemented: false,
            unsent: None,
        }
    }

    pub(crate) fn malformed_reply() -> Self {
        Self::new(
            ErrorKind::Internal,
            "the reply is incomplete; check that the server is picnicd",
        )
    }

    pub(crate) fn rejected(id: &str, approver: &str) -> Self {
        let message = format!("{approver:?} has rejected request {id}; ask them why");
        Self::refused("APPROVAL_REJECTED", message)
    }

    pub(crate) fn ended(id: &str) -> Self {
        let message = format!(
            "request {id} has expired, was used by another call, or ended with a change of its \
             rule; send the call again to ask anew"
        );
        Self::refused("APPROVAL_NOT_FOUND", message)
    }

    fn refused(reason: &str, message: String) -> Self {
        Self {
            reason: Some(reason.to_owned()),
            ..Self::new(ErrorKind::Refused, message)
        }
    }

    /// Returns whether the server did nothing, and another credential might fare better.
    pub(crate) fn may_be_for_credential(&self) -> bool {
        let is_refused = self.kind == ErrorKind::Refused
            && matches!(self.reason(), None | Some("UNAUTHENTICATED"));
        is_refused || self.unsent.is_some()
    }

    pub(crate) fn of_item(self, index: usize) -> Self {
        Self {
            message: format!("item {index}: {}", self.message),
            ..self
        }
    }

    pub(crate) fn from_status(status: &Status, server: &str) -> Self {
        // Only a status that the transport made on this side has a source.
        let causes =
            || std::iter::successors(std::error::Error::source(status), |error| error.source());
        if let Some(cause) = causes().last() {
            let unsent = causes().find_map(Unsent::shown_by);
            return Self {
                unsent,
                ..Self::from_transport(cause, server)
            };
        }
        let details = status.get_error_details();
        let reason = details.error_info().map(|info| info.reason.clone());
        let message = match reason {
            Some(_) => status.message().to_owned(),
            None => {
                format!(
                    "the call to {server} failed ({:?}): {}",
                    status.code(),
                    status.message()
                )
            }
        };
        let retry_delay = details.retry_info().and_then(|info| info.retry_delay);
        Self {
            kind: kind(status.code()),
            message,
            reason,
            retry_delay,
            approval_id: (details.error_info())
                .and_then(|info| Some(info.metadata.get(APPROVAL_ID)?.as_str().into())),
            is_unimplemented: status.code() == Code::Unimplemented,
            unsent: None,
        }
    }

    fn from_transport(cause: &dyn std::error::Error, server: &str) -> Self {
        // The HTTP/2 library keeps only the text of a TLS error.
        let cause = cause.to_string();
        let (kind, advice) = if cause.contains("received fatal alert: CertificateExpired") {
            (
                ErrorKind::Refused,
                "it refused this client's certificate, which has expired; ask for a new profile, or log in again",
            )
        } else if cause.contains("received fatal alert") {
            (
                ErrorKind::Refused,
                "it refused this client's certificate; ask for a new profile, or check the \
                 server's --tls-client-ca",
            )
        } else if cause.contains("invalid peer certificate") {
            (
                ErrorKind::Refused,
                "its certificate is not one that the profile trusts for this address; check the \
                 profile's `ca`, or see `picnicd renew-certificate`",
            )
        } else if server.starts_with("https") {
            (
                ErrorKind::Unavailable,
                "check that `picnicd serve` runs there",
            )
        } else {
            (
                ErrorKind::Unavailable,
                "check that picnicd runs there, and pass a profile unless it is `picnicd dev`",
            )
        };
        Self::new(
            kind,
            format!("cannot reach the server at {server} ({cause}); {advice}"),
        )
    }

    pub(crate) fn from_item(error: ItemError) -> Self {
        Self {
            kind: kind(error.code.into()),
            message: error.message,
            reason: Some(error.reason),
            retry_delay: error.retry_delay.and_then(|delay| delay.try_into().ok()),
            approval_id: Some(error.approval_id.into_boxed_str()).filter(|id| !id.is_empty()),
            is_unimplemented: false,
            unsent: None,
        }
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The server's stable reason, such as `KEY_NOT_FOUND`, if the error came from the server.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// With the reason `APPROVAL_REQUIRED`, the ID of the request that waits for approvers.
    pub fn approval_id(&self) -> Option<&str> {
        self.approval_id.as_deref()
    }

    /// Whether the server lacks the call, as one of an earlier release may.
    pub fn is_unimplemented(&self) -> bool {
        self.is_unimplemented
    }

    /// How long to wait before trying again, where the server says that it helps.
    pub fn retry_delay(&self) -> Option<Duration> {
        self.retry_delay
    }
}

fn kind(code: Code) -> ErrorKind {
    match code {
        Code::InvalidArgument | Code::OutOfRange => ErrorKind::InvalidInput,
        Code::NotFound => ErrorKind::NotFound,
        Code::AlreadyExists => ErrorKind::AlreadyExists,
        Code::FailedPrecondition | Code::PermissionDenied | Code::Unauthenticated => {
            ErrorKind::Refused
        }
        Code::ResourceExhausted => ErrorKind::Overloaded,
        Code::DeadlineExceeded => ErrorKind::DeadlineExceeded,
        Code::Unavailable | Code::Cancelled => ErrorKind::Unavailable,
        _ => ErrorKind::Internal,
    }
}
