//! The names that an order can ask for.

use std::fmt;
use std::net::IpAddr;

use picnic_x509::Name;
use serde::{Deserialize, Serialize};

use super::problem::Problem;
use super::problem::ProblemType::{RejectedIdentifier, UnsupportedIdentifier};
use crate::names::quoted;

/// A name in the one form that an order, a certificate and a challenge all have.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "lowercase")]
pub enum Identifier {
    /// A host name, or a wildcard.
    Dns(String),
    /// An address.
    Ip(IpAddr),
}

/// An identifier as a client has written it.
#[derive(Deserialize)]
pub(super) struct Asked {
    #[serde(rename = "type")]
    kind: String,
    value: String,
}

impl Identifier {
    /// Only the letter case may differ from the normal form. Anything else would have the client
    /// prove one name and get another.
    pub(super) fn read(Asked { kind, value }: &Asked) -> Result<Self, Problem> {
        if kind != "dns" && kind != "ip" {
            let detail = format!(
                "identifiers are of the type dns or ip, not {}",
                quoted(kind)
            );
            return Err(UnsupportedIdentifier.because(detail));
        }
        if kind == "dns" && value.parse::<IpAddr>().is_ok() {
            return Err(RejectedIdentifier.because(format!(
                "{value} is an address; use a client that sends it with the type ip (RFC 8738)"
            )));
        }
        let name = format!("{kind}:{value}").parse::<Name>();
        let name = name.map_err(|error| RejectedIdentifier.because(error))?;
        match Self::of(&name) {
            Some(Self::Ip(address)) if address != address.to_canonical() => Err(RejectedIdentifier
                .because(format!("write {address} as {}", address.to_canonical()))),
            Some(normal) if normal.to_string().eq_ignore_ascii_case(value) => Ok(normal),
            _ => Err(RejectedIdentifier.because(format!("write {} as in {name}", quoted(value)))),
        }
    }

    /// Returns `None` for a kind of name that ACME does not validate.
    pub(super) fn of(name: &Name) -> Option<Self> {
        match name {
            Name::Dns(host) => Some(Self::Dns(host.to_ascii_lowercase())),
            Name::Ip(address) => Some(Self::Ip(*address)),
            _ => None,
        }
    }

    pub(super) fn name(&self) -> Name {
        match self {
            Self::Dns(host) => Name::Dns(host.clone()),
            Self::Ip(address) => Name::Ip(*address),
        }
    }

    /// Returns the domain of a wildcard.
    pub fn wildcard_domain(&self) -> Option<&str> {
        match self {
            Self::Dns(host) => host.strip_prefix("*."),
            Self::Ip(_) => None,
        }
    }
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dns(host) => host.fmt(f),
            Self::Ip(address) => address.fmt(f),
        }
    }
}
