//! The callers that the server knows.

use jiff::Timestamp;
use picnic_audit::Event;
use picnic_proto::v1::ErrorReason;
use picnic_store::{Draft, Record, RecordKind, Records};
use serde::{Deserialize, Serialize};

use super::rate_limits::RateLimit;
use super::roles::{Grant, Permission, Role};
use crate::error::ApiError;
use crate::names::check_identity;

const MAX_GRANTS: usize = 256;

/// It is never removed, so its name is never another caller's.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub grants: Vec<Grant>,
    pub rate_limit: Option<RateLimit>,
    pub created: Timestamp,
    pub revoked: Option<Timestamp>,
}

impl Record for Identity {
    const KIND: RecordKind = RecordKind::Identity;
}

impl Identity {
    pub(super) fn unrestricted() -> Self {
        let grants = [Role::Admin, Role::Signer, Role::TbsSigner, Role::Exporter]
            .map(|role| Grant { role, keys: "*".to_owned() });
        Self {
            grants: grants.into(),
            rate_limit: None,
            created: Timestamp::UNIX_EPOCH,
            revoked: None,
        }
    }

    /// With no key: whether it has the permission on anything.
    pub fn may(&self, permission: Permission, key: Option<&str>) -> bool {
        self.grants
            .iter()
            .any(|grant| grant.role.has(permission) && key.is_none_or(|key| grant.covers(key)))
    }

    pub fn grant(&mut self, grant: Grant) -> Result<(), ApiError> {
        if !self.grants.contains(&grant) {
            self.grants.push(grant);
        }
        if self.grants.len() > MAX_GRANTS {
            return Err(ApiError::invalid(format!(
                "an identity has at most {MAX_GRANTS} grants; use prefixes"
            )));
        }
        Ok(())
    }
}

pub fn find(records: &Records, name: &str) -> Result<Identity, ApiError> {
    check_identity(name)?;
    records.get(name)?.ok_or_else(|| {
        ApiError::new(
            ErrorReason::IdentityNotFound,
            format!("no identity is named \"{name}\"; list the identities, or create it"),
        )
    })
}

pub fn create(
    draft: &mut Draft,
    event: &mut Event,
    name: &str,
    grants: Vec<Grant>,
) -> Result<Identity, ApiError> {
    check_identity(name)?;
    if draft.get::<Identity>(name)?.is_some() {
        let message = format!(
            "an identity is named \"{name}\", or was until it was revoked; choose another name"
        );
        return Err(ApiError::new(ErrorReason::IdentityAlreadyExists, message));
    }
    let mut identity =
        Identity { grants: Vec::new(), rate_limit: None, created: Timestamp::now(), revoked: None };
    grants.into_iter().try_for_each(|grant| identity.grant(grant))?;
    event.note("identity", name);
    event.note("grants", &identity.grants);
    draft.put(name, &identity);
    Ok(identity)
}

/// Changes an identity that is not revoked.
pub fn update(
    draft: &mut Draft,
    event: &mut Event,
    name: &str,
    change: impl FnOnce(&mut Identity) -> Result<(), ApiError>,
) -> Result<Identity, ApiError> {
    let mut identity = find(draft, name)?;
    if identity.revoked.is_some() {
        let message =
            format!("the identity \"{name}\" is revoked, which is for good; create another");
        return Err(ApiError::new(ErrorReason::IdentityRevoked, message));
    }
    change(&mut identity)?;
    event.note("identity", name);
    draft.put(name, &identity);
    Ok(identity)
}

pub fn revoke(draft: &mut Draft, event: &mut Event, name: &str) -> Result<Identity, ApiError> {
    let mut identity = find(draft, name)?;
    identity.revoked.get_or_insert_with(Timestamp::now);
    event.note("identity", name);
    draft.put(name, &identity);
    Ok(identity)
}
