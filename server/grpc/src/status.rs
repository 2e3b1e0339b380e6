//! The core's errors as gRPC sends them.

use std::collections::HashMap;

use picnic_core::{ApiError, Call, ErrorReason};
use picnic_proto::v1::ItemError;
use picnic_proto::{APPROVAL_ID, ERROR_DOMAIN};
use tonic::metadata::MetadataMap;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

/// The status codes by number, as gRPC spells them.
const CODE_NAMES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

/// Records that a call is refused, and returns its status.
pub fn refuse(call: &Call, error: ApiError) -> Status {
    call.record_refusal(&error);
    status(error)
}

/// Returns what the reply says of one item of a batch that is refused.
pub fn item_error(error: ApiError) -> ItemError {
    ItemError {
        code: code(error.reason).into(),
        reason: error.reason.name().to_owned(),
        retry_delay: error.retry_delay.and_then(|delay| delay.try_into().ok()),
        message: error.message,
        approval_id: error.approval_id.unwrap_or_default(),
    }
}

pub fn status(error: ApiError) -> Status {
    let metadata = HashMap::from_iter(error.approval_id.map(|id| (APPROVAL_ID.to_owned(), id)));
    let mut details = ErrorDetails::with_error_info(error.reason.name(), ERROR_DOMAIN, metadata);
    let mut trailers = MetadataMap::new();
    if let Some(delay) = error.retry_delay {
        details.set_retry_info(Some(delay));
        // The retry policies that are built into gRPC's clients read only this (gRFC A6).
        let milliseconds = delay.as_micros().div_ceil(1000) as u64;
        trailers.insert("grpc-retry-pushback-ms", milliseconds.into());
    }
    Status::with_error_details_and_metadata(code(error.reason), error.message, details, trailers)
}

pub fn code_name(code: Code) -> &'static str {
    CODE_NAMES[code as usize]
}

fn code(reason: ErrorReason) -> Code {
    use ErrorReason::*;
    match reason {
        InvalidRequest | InvalidKeyName | UnknownAlgorithm | InvalidPublicKey | MessageTooLarge
        | BatchTooLarge | RequestTooLarge | WrongInput | InvalidWrappedKey | InvalidShare
        | InvalidX509 => Code::InvalidArgument,
        KeyNotFound | KeyVersionNotFound | IdentityNotFound | CaNotFound | ProfileNotFound
        | CertificateNotFound | AcmeNotFound | TrustRuleNotFound | ApprovalNotFound => {
            Code::NotFound
        }
        KeyAlreadyExists
        | IdentityAlreadyExists
        | CaAlreadyExists
        | CertificateAlreadyExists
        | TrustRuleAlreadyExists => Code::AlreadyExists,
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
        | NotAllowed
        | ApprovalRequired
        | ApprovalRejected => Code::FailedPrecondition,
        Unauthenticated => Code::Unauthenticated,
        PermissionDenied => Code::PermissionDenied,
        QueueFull | RateLimited | ServerBusy => Code::ResourceExhausted,
        DeadlineExceeded | RequestStalled => Code::DeadlineExceeded,
        StoreUnavailable | Sealed | AuditUnavailable => Code::Unavailable,
        Internal => Code::Internal,
    }
}

#[cfg(test)]
mod tests {
    use picnic_proto::v1;

    use super::*;

    #[test]
    fn the_core_and_the_api_have_the_same_reasons() {
        let in_api = (1..).map_while(|number| v1::ErrorReason::try_from(number).ok());
        let in_api: Vec<_> = in_api.map(v1::ErrorReason::short_name).collect();
        let in_core: Vec<_> = ErrorReason::ALL
            .iter()
            .map(|reason| reason.name())
            .collect();
        assert_eq!(in_api, in_core);
    }
}
