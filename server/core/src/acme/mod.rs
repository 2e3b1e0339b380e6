//! ACME (RFC 8555), with IP addresses (RFC 8738), `tls-alpn-01` (RFC 8737) and renewal information
//! (RFC 9773). `docs/acme.md` describes what it does.
//!
//! An account is a caller like any other: it issues and revokes through [`crate::ca::Cas`], with a
//! grant that lasts as long as the account does.

mod accounts;
mod addresses;
mod certificates;
mod challenges;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod identifier;
mod issuing;
mod jws;
mod limits;
mod nonces;
mod orders;
mod places;
mod problem;
pub(crate) mod records;
mod request;
mod rows;
mod service;
mod settings;
mod validation;

pub use accounts::AccountInfo;
pub use addresses::AddressFilter;
pub use certificates::RenewalWindow;
pub use identifier::Identifier;
pub use jws::ALGORITHMS;
pub use orders::{AuthorizationInfo, OrderInfo, Status};
pub use places::Place;
pub use problem::{Problem, ProblemType};
pub use request::Request;
pub use service::{ACCOUNT_PATH, Acme, AcmeParts, Visit};
pub use settings::{
    AccountSummary, AcmeInfo, AcmeSpec, ExternalKeyInfo, create_external_key, deactivate_account,
    describe, disable, list_accounts, list_external_keys, revoke_external_key,
};
pub use validation::{ChallengeType, HttpAnswer, Network, NetworkError, Validation, Validator};
