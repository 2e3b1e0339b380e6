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
    /// Getting the wrapping key.
    Import,
    ExportKey,
    ViewCa,
    Issue,
    SignTbs,
    /// What the caller itself asked for. Anything else takes `ManageCa` too.
    Revoke,
    ManageCa,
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
    Issuer,
    TbsSigner,
    CaManager,
    Admin,
    Operator,
    Auditor,
}

impl Role {
    pub const ALL: [Self; 10] = [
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
    ];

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
        }
    }

    pub fn has(self, permission: Permission) -> bool {
        use Permission::*;
        let permissions: &[_] = match self {
            Self::Signer => &[ViewKey, Verify, Sign],
            Self::Verifier => &[ViewKey, Verify],
            Self::KeyManager => &[ViewKey, Verify, ManageKey, Import],
            Self::Exporter => &[ViewKey, ExportKey],
            Self::Issuer => &[ViewCa, Issue, Revoke],
            Self::TbsSigner => &[ViewCa, SignTbs, Revoke],
            Self::CaManager => &[ViewCa, Issue, Revoke, ManageCa, Import],
            // An administrator must grant these, and the log shows it.
            Self::Admin => return !matches!(permission, Sign | SignTbs | ExportKey),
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
                    "{name} is a role on keys or CAs; give a name, a prefix and *, or * alone"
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
