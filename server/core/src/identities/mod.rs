//! Identities, their grants, and their certificates.

mod certificates;
mod manage;
mod own_renewal;

pub use certificates::{ClientCertificateRequest, next_expiry};
pub use manage::{
    NamedIdentity, add_grant, create, get, list, remove_grant, renew, revoke, set_rate_limit,
};
pub use own_renewal::{OwnRenewal, renew_own};

pub(crate) use certificates::certify;
pub(crate) use manage::{find_unrevoked, insert_identity};
