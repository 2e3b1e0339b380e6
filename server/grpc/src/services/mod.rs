//! The services of `picnic.v1`. A handler authorizes its call, converts the request, calls one
//! operation of the core, and converts the reply.

mod acme;
mod admin;
mod approvals;
mod ca;
mod ca_messages;
mod identity_messages;
mod keys;
mod signer;

pub use acme::AcmeApi;
pub use admin::AdminApi;
pub(crate) use approvals::ApprovalsApi;
pub use ca::CaApi;
pub use keys::KeysApi;
pub use signer::SignerApi;

/// The services that use parts of the core beyond the store, each with only those.
pub struct Services {
    /// `SignerService`
    pub signer: SignerApi,
    /// `KeyService`
    pub keys: KeysApi,
    /// `CaService`
    pub ca: CaApi,
    /// `AcmeService`
    pub acme: AcmeApi,
    /// `AdminService`
    pub admin: AdminApi,
}
