//! The services of `picnic.v1`. A handler authorizes its call, converts the request, calls one
//! operation of the core, and converts the reply.

mod acme;
mod admin;
mod ca;
mod ca_messages;
mod identity_messages;
mod keys;
mod signer;

pub use acme::AcmeApi;
pub use admin::AdminApi;
pub use ca::CaApi;
pub use keys::KeysApi;
pub use signer::SignerApi;

/// Every service, each with only the parts of the core that it uses.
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
