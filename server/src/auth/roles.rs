//! Roles, and grants of them.

use serde::{Deserialize, Serialize};

use crate::error::ApiError;
use crate::names::KeyName;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    ViewKey,
    Verify,
    Sign,
    ManageKey,
    ExportKey,
    ManageIdentities,
    Operate,
    ReadAudit,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Signer,
    Verifier,
    KeyManager,
    Exporter,
    Admin,
    Operator,
    Auditor,
}

impl Role {
    pub const ALL: [Self; 7] = [
        Self::Signer,
        Self::Verifier,
        Self::KeyManager,
        Self::Exporter,
        Self::Admin,
        Self::Operator,
        Self::Auditor,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Signer => "signer",
            Self::Verifier => "verifier",
            Self::KeyManager => "key-manager",
            Self::Exporter => "exporter",
            Self::Admin => "admin",
            Self::Operator => "operator",
            Self::Auditor => "auditor",
        }
    }

    pub fn has(self, permission: Permission) -> bool {
        use Permission::*;
        let permissions: &[_] = match self {
            Self::Signer => &[ViewKey, Verify, Sign],
            Self::Verifier => &[ViewKey, Verify],
            Self::KeyManager => &[ViewKey, Verify, ManageKey],
            Self::Exporter => &[ViewKey, ExportKey],
            // Not Sign or ExportKey: an administrator must grant those, and the log shows it.
            Self::Admin => &[ViewKey, Verify, ManageKey, ManageIdentities, Operate, ReadAudit],
            Self::Operator => &[Operate],
            Self::Auditor => &[ReadAudit],
        };
        permissions.contains(&permission)
    }

    pub fn is_on_keys(self) -> bool {
        !matches!(self, Self::Admin | Self::Operator | Self::Auditor)
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub role: Role,
    /// A name, or a prefix and `*`. Empty for a role on the server.
    pub keys: String,
}

impl Grant {
    pub fn new(role: &str, keys: &str) -> Result<Self, ApiError> {
        let wanted =
            role.trim().chars().take(40).collect::<String>().to_ascii_lowercase().replace('_', "-");
        let role = Role::ALL.into_iter().find(|role| role.name() == wanted).ok_or_else(|| {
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
                    "{name} is a role on keys; give a key's name, a prefix and *, or * alone"
                )));
            }
            (true, _) => drop(KeyName::new(keys.strip_suffix('*').unwrap_or(keys))?),
        }
        Ok(Self { role, keys: keys.to_owned() })
    }

    pub fn covers(&self, key: &str) -> bool {
        !self.role.is_on_keys()
            || self
                .keys
                .strip_suffix('*')
                .map_or(self.keys == key, |prefix| key.starts_with(prefix))
    }
}
