//! Roles, and grants of them.

use std::collections::BTreeSet;

use picnic_x509::{PermittedNames, Subtree};
use serde::{Deserialize, Serialize};

use crate::error::ApiError;
use crate::names::{KeyName, check_profile, normal_profile_name};

/// For each list of a grant. With 256 grants, an identity then still fits in a reply.
const MAX_LIMITS: usize = 100;
const MAX_LIMIT_BYTES: usize = 8 << 10;

/// A set of actions that can be granted. [`crate::actions`] says which role has which.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Signs and verifies with keys.
    Signer,
    /// Verifies with keys.
    Verifier,
    /// Creates, imports, rotates and destroys keys.
    KeyManager,
    /// Exports keys that are exportable.
    Exporter,
    /// Has CAs issue certificates under their profiles.
    Issuer,
    /// Has CAs sign certificate bodies that it has built.
    TbsSigner,
    /// Sets up CAs and their profiles, and revokes any of their certificates.
    CaManager,
    /// Does everything except signing and exporting, which it must first grant itself.
    Admin,
    /// Seals, unseals and backs up the server.
    Operator,
    /// Reads the audit log.
    Auditor,
    /// Approves what others ask of keys and CAs, once their rules name it.
    Approver,
}

impl Role {
    pub(crate) const ALL: [Self; 11] = [
        Self::Signer,
        Self::Verifier,
        Self::KeyManager,
        Self::Exporter,
        Self::Issuer,
        Self::TbsSigner,
        Self::CaManager,
        Self::Admin,
        Self::Operator,
        Self::Auditor,
        Self::Approver,
    ];

    /// Returns the role as people spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Signer => "signer",
            Self::Verifier => "verifier",
            Self::KeyManager => "key-manager",
            Self::Exporter => "exporter",
            Self::Issuer => "issuer",
            Self::TbsSigner => "tbs-signer",
            Self::CaManager => "ca-manager",
            Self::Admin => "admin",
            Self::Operator => "operator",
            Self::Auditor => "auditor",
            Self::Approver => "approver",
        }
    }

    fn is_on_keys(self) -> bool {
        match self {
            Self::Signer
            | Self::Verifier
            | Self::KeyManager
            | Self::Exporter
            | Self::Issuer
            | Self::TbsSigner
            | Self::CaManager
            | Self::Approver => true,
            Self::Admin | Self::Operator | Self::Auditor => false,
        }
    }
}

/// A role, and the names on which an identity has it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// The role.
    pub role: Role,
    /// A name, or a prefix and `*`. Empty for a role on the server.
    pub keys: String,
    /// For an issuer, the only certificate profiles that it may use. Empty means any.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub profiles: BTreeSet<String>,
    /// For an issuer, the only subtrees in which it may have names certified. Empty means any.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub permit: BTreeSet<String>,
}

impl Grant {
    /// Reads a grant as a caller gives it.
    ///
    /// # Errors
    /// Fails if the role is unknown, or `keys` does not suit it.
    pub fn new(role: &str, keys: &str) -> Result<Self, ApiError> {
        let wanted = role
            .trim()
            .chars()
            .take(40)
            .collect::<String>()
            .to_ascii_lowercase()
            .replace('_', "-");
        let role = Role::ALL
            .into_iter()
            .find(|role| role.name() == wanted)
            .ok_or_else(|| {
                ApiError::invalid(format!(
                    "unknown role {wanted:?}; use one of {}",
                    Role::ALL.map(Role::name).join(", ")
                ))
            })?;
        let name = role.name();
        match (role.is_on_keys(), keys) {
            (false, "") | (true, "*") => (),
            (false, _) => {
                return Err(ApiError::invalid(format!(
                    "{name} is a role on the whole server; name no keys"
                )));
            }
            (true, "") => {
                return Err(ApiError::invalid(format!(
                    "{name} is a role on keys or CAs; give a name, a prefix and *, or * alone"
                )));
            }
            (true, _) => drop(KeyName::new(keys.strip_suffix('*').unwrap_or(keys))?),
        }
        Ok(Self::unlimited(role, keys))
    }

    /// Limits an issuer's grant to certificate profiles and to names. An empty list limits nothing.
    ///
    /// # Errors
    /// Fails if the role is another, an entry is malformed, or there are too many.
    pub fn limited_to(self, profiles: &[String], permit: &[String]) -> Result<Self, ApiError> {
        if profiles.is_empty() && permit.is_empty() {
            return Ok(self);
        } else if self.role != Role::Issuer {
            return Err(ApiError::invalid(format!(
                "only the role issuer can be limited to profiles and names, and not {}",
                self.role.name()
            )));
        }
        let bytes: usize = profiles.iter().chain(permit).map(String::len).sum();
        if profiles.len().max(permit.len()) > MAX_LIMITS || bytes > MAX_LIMIT_BYTES {
            return Err(ApiError::invalid(format!(
                "a grant has at most {MAX_LIMITS} profiles and as many permitted names, in \
                 {MAX_LIMIT_BYTES} bytes; permit whole domains, or give several grants"
            )));
        }
        (profiles.iter()).try_for_each(|name| check_profile(name.trim()))?;
        let permitted = (!permit.is_empty()).then(|| PermittedNames::parse(permit));
        let permitted = permitted.transpose().map_err(ApiError::invalid)?;
        let subtrees = permitted.iter().flat_map(PermittedNames::subtrees);
        Ok(Self {
            profiles: profiles
                .iter()
                .map(|name| normal_profile_name(name))
                .collect(),
            permit: subtrees.map(Subtree::to_string).collect(),
            ..self
        })
    }

    pub(crate) fn unlimited(role: Role, keys: &str) -> Self {
        Self {
            role,
            keys: keys.to_owned(),
            profiles: BTreeSet::new(),
            permit: BTreeSet::new(),
        }
    }

    pub(crate) fn is_limited(&self) -> bool {
        !(self.profiles.is_empty() && self.permit.is_empty())
    }

    pub(crate) fn covers(&self, key: &str) -> bool {
        !self.role.is_on_keys()
            || self
                .keys
                .strip_suffix('*')
                .map_or(self.keys == key, |prefix| key.starts_with(prefix))
    }
}
