//! The record of a trust rule. [`crate::login`] has what it does.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use picnic_store::{Record, RecordKind, Records, StoreError};
use serde::{Deserialize, Serialize};

/// Which OIDC tokens log in as an identity.
#[derive(Clone, Serialize, Deserialize)]
pub struct TrustRule {
    /// Its credentials have this, so that a later rule of the same name revives none.
    pub(crate) id: String,
    /// The tokens' `iss`.
    pub issuer: String,
    /// What their `aud` must be, or include.
    pub audience: String,
    /// The pattern that each of these claims must match.
    pub claims: BTreeMap<String, String>,
    /// The identity that a token's holder becomes.
    pub identity: String,
    /// Where the issuer's keys come from.
    pub keys: IssuerKeys,
    /// The life of each credential.
    pub valid_seconds: u32,
    /// When it was added.
    pub created: Timestamp,
}

/// Where a token issuer's keys come from.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IssuerKeys {
    /// A JWK set that came with the rule.
    Given(String),
    /// The server fetches them.
    Fetched {
        /// Their address, or `None` for the one in the issuer's discovery document.
        url: Option<String>,
        /// The certificates to trust, in PEM, or `None` for the system's.
        ca: Option<String>,
    },
}

impl Record for TrustRule {
    const KIND: RecordKind = RecordKind::TrustRule;

    /// An earlier release would let a credential outlast its rule.
    fn format(&self) -> u32 {
        3
    }
}

impl TrustRule {
    pub(crate) fn load(records: &Records, name: &str) -> Result<Option<Arc<Self>>, StoreError> {
        records.cached::<Self, _>(name, || records.require(name))
    }
}
