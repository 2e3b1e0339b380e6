//! Tests of the rules, on a store in memory and with a clock that they set.

mod access;
mod acme;
mod admission;
mod approvals;
mod arrivals;
mod caller;
mod clock;
mod credentials;
mod deletion;
mod external_ca;
mod hierarchy;
mod issuer_limits;
mod issuer_power;
mod issuing;
mod key_certificates;
mod keys;
mod login;
mod merging;
mod ocsp;
mod recording;
mod revocation;
mod rsa;
mod serials;
mod server;
mod simulation;
mod takeover;
mod transfer;
mod verifying;

use crate::error::ApiError;
use crate::reason::ErrorReason;

/// Checks that an operation failed for `reason`, and returns the message.
#[track_caller]
fn assert_fails<T>(result: Result<T, ApiError>, reason: ErrorReason) -> String {
    let Err(error) = result else {
        panic!("it succeeded, and should fail with {reason:?}")
    };
    assert_eq!(error.reason, reason, "{}", error.message);
    error.message
}
