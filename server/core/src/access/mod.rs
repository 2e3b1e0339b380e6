//! Who calls, and what they may do.

mod authorization;
mod call;
mod control;
mod identity;
mod principal;
mod rate_limits;
mod roles;
mod rule;

pub use authorization::{Authorization, Authorized};
pub use call::Call;
pub use control::AccessControl;
pub use identity::Identity;
pub use principal::Principal;
pub use rate_limits::RateLimit;
pub use roles::{Grant, Role};
pub use rule::{Action, Resource, Rule, Server};

pub(crate) use call::BatchPlace;
