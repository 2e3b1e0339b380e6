//! Who calls, and what they may do.

mod authorization;
mod call;
mod control;
mod identity;
mod principal;
mod rate_limits;
mod roles;
mod rule;
mod terms;
mod trust_rule;

pub use authorization::{Authorization, Authorized};
pub use call::Call;
pub use control::AccessControl;
pub use identity::Identity;
pub use principal::Principal;
pub use rate_limits::RateLimit;
pub use roles::{Grant, Role};
pub use rule::{Action, Resource, Rule, Server};
pub use trust_rule::{IssuerKeys, TrustRule};

pub(crate) use call::BatchPlace;
pub(crate) use identity::OwnKey;
pub(crate) use rate_limits::network_of;
pub(crate) use terms::{Login, Terms};
