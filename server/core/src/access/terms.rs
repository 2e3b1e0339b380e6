//! What a client certificate says beyond its identity's name.
//!
//! It says that in an alternative name. An extension would need an OID of our own, whose long arc
//! Go's parser refuses. Another CA that the server trusts can write such a name too, but gains
//! nothing by it: a login only limits, and a renewal checks the issuer.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64URL;
use jiff::Timestamp;
use picnic_x509::Name;
use serde::{Deserialize, Serialize};

const PREFIX: &str = "urn:picnicd:terms:";

/// The terms on which a client certificate was given.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Terms {
    /// It can be replaced until it expires.
    #[default]
    Plain,
    /// It, and those that replace it, can be replaced until then.
    RenewableUntil(Timestamp),
    /// It was traded for a token.
    Login(Login),
}

/// Which trust rule gave a certificate, and to whom.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Login {
    pub rule: String,
    pub rule_id: String,
    /// The claims that say which job this is.
    pub claims: BTreeMap<String, String>,
}

impl Terms {
    /// Returns `None` if the names have terms that this release does not understand.
    pub fn read(names: &[Name]) -> Option<Self> {
        let encoded = names.iter().find_map(|name| match name {
            Name::Uri(uri) => uri.strip_prefix(PREFIX),
            _ => None,
        });
        match encoded {
            Some(encoded) => serde_json::from_slice(&BASE64URL.decode(encoded).ok()?).ok(),
            None => Some(Self::Plain),
        }
    }

    pub fn to_names(&self) -> Vec<Name> {
        if let Self::Plain = self {
            return Vec::new();
        }
        let json = serde_json::to_vec(self).expect("these are plain values");
        vec![Name::Uri(format!("{PREFIX}{}", BASE64URL.encode(json)))]
    }
}
