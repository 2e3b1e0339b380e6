//! Trading an OIDC token for a client certificate of minutes. `docs/login.md` describes it.

mod claims;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod issuers;
mod key_set;
mod rules;
mod service;
mod token;

pub use issuers::Fetcher;
pub use rules::{NamedTrustRule, TrustRuleSpec, add_rule, list_rules, remove_rule};
pub use service::{LoggedIn, LoginRequest, Logins};
pub use token::MAX_TOKEN_BYTES;

pub use crate::access::{IssuerKeys, TrustRule};
