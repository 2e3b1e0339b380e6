//! Who calls, and what they may do.

pub mod authority;
pub mod identities;
mod rate_limits;
mod roles;
mod rules;
pub mod tls;

use std::net::SocketAddr;
use std::sync::Arc;

use jiff::Timestamp;
use picnic_audit::Actor;
use picnic_proto::v1::ErrorReason;
use picnic_store::Records;

use crate::error::ApiError;

pub use identities::Identity;
pub use rate_limits::{RateLimit, RateLimits};
pub use roles::{Grant, Permission, Role};
pub use rules::Rule;

/// The other end of a connection.
#[derive(Clone)]
pub struct Peer {
    pub actor: Actor,
    proof: Proof,
}

#[derive(Clone, Copy)]
enum Proof {
    /// `dev` asks for none, nor does the server of itself.
    Unneeded,
    Certificate {
        expires: Timestamp,
    },
    /// The certificate is trusted, but has no common name that an identity could have.
    Nameless,
}

impl Peer {
    fn new(identity: &str, certificate: Option<String>, address: SocketAddr, proof: Proof) -> Self {
        let address = Some(address.ip().to_canonical().to_string().into());
        Self {
            actor: Actor {
                identity: identity.into(),
                certificate: certificate.map(Arc::from),
                address,
            },
            proof,
        }
    }

    pub fn development(address: SocketAddr) -> Self {
        Self::new("(dev)", None, address, Proof::Unneeded)
    }

    pub fn own() -> Self {
        Self { actor: Actor::own(), proof: Proof::Unneeded }
    }

    /// Who the peer is at this moment. IssuanceRequest again for every call, item and piece of a stream, so
    /// that a revocation or an expiry reaches connections that are open.
    pub fn identity(&self, records: &Records) -> Result<Identity, ApiError> {
        let name = &self.actor.identity;
        let problem = match self.proof {
            Proof::Unneeded => return Ok(Identity::unrestricted()),
            Proof::Nameless => {
                "the client certificate's common name is not an identity's name".to_owned()
            }
            Proof::Certificate { expires } if expires < Timestamp::now() => {
                format!("the client certificate expired at {expires}")
            }
            Proof::Certificate { .. } => match records.get::<Identity>(name)? {
                Some(Identity { revoked: Some(time), .. }) => {
                    format!("the identity \"{name}\" was revoked at {time:.0}")
                }
                Some(identity) => return Ok(identity),
                None => format!("no identity is named \"{name}\""),
            },
        };
        Err(ApiError::new(
            ErrorReason::Unauthenticated,
            format!("{problem}; ask an administrator for a new profile"),
        ))
    }
}
