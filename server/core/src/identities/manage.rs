//! Managing identities and their grants.

use picnic_audit::Event;
use picnic_store::{Draft, Records};

use super::certificates::{ClientCertificateRequest, certify};
use crate::access::{Authorized, Grant, Identity, RateLimit};
use crate::actions::ManageIdentities;
use crate::error::ApiError;
use crate::names::check_identity;
use crate::pages::{Listed, Page, PageRequest};
use crate::reason::ErrorReason;

/// An identity, with its name.
pub struct NamedIdentity {
    /// Its name, which its certificates have as their common name.
    pub name: String,
    /// Its record.
    pub identity: Identity,
}

impl Listed for NamedIdentity {
    fn text_bytes(&self) -> usize {
        let bytes = |grant: &Grant| {
            let texts = grant
                .profiles
                .iter()
                .chain(&grant.permit)
                .chain([&grant.keys]);
            grant.role.name().len() + texts.map(|text| text.len() + 2).sum::<usize>()
        };
        self.identity.grants.iter().map(bytes).sum()
    }
}

/// Creates an identity. Returns it, with its first certificate in PEM if one was asked for.
///
/// # Errors
/// Fails if the name is malformed or has ever been used, there are too many grants, or the
/// certificate's key or life is not allowed.
pub async fn create(
    proof: &Authorized<ManageIdentities>,
    name: String,
    grants: Vec<Grant>,
    certificate: Option<ClientCertificateRequest>,
) -> Result<(NamedIdentity, Option<String>), ApiError> {
    proof
        .change(move |draft, event, _| {
            let mut identity = insert_identity(draft, event, &name, grants)?;
            let pem = certificate
                .map(|request| certify(draft, event, &name, &mut identity, &request))
                .transpose()?;
            Ok((NamedIdentity { name, identity }, pem))
        })
        .await
}

/// Reads an identity.
///
/// # Errors
/// Fails if none has this name.
pub fn get(proof: &Authorized<ManageIdentities>, name: String) -> Result<NamedIdentity, ApiError> {
    Ok(NamedIdentity {
        identity: find(&*proof.records()?, &name)?,
        name,
    })
}

/// Lists the identities, revoked ones too.
///
/// # Errors
/// Fails if the page token is malformed.
pub fn list(
    proof: &Authorized<ManageIdentities>,
    page: &PageRequest,
) -> Result<Page<NamedIdentity>, ApiError> {
    let records = proof.records()?;
    page.fill(records.names::<Identity>("", &page.cursor()?), |name| {
        Ok(Some(NamedIdentity {
            name: name.to_owned(),
            identity: records.require(name)?,
        }))
    })
}

/// Gives an identity another certificate, and returns that in PEM. Its earlier ones stay valid.
///
/// # Errors
/// Fails if the identity is missing or revoked, or the certificate's key or life is not allowed.
pub async fn renew(
    proof: &Authorized<ManageIdentities>,
    name: String,
    request: ClientCertificateRequest,
) -> Result<(NamedIdentity, String), ApiError> {
    proof
        .change(move |draft, event, _| {
            let mut identity = find_unrevoked(draft, &name)?;
            let pem = certify(draft, event, &name, &mut identity, &request)?;
            Ok((save(draft, event, name, identity), pem))
        })
        .await
}

/// Revokes an identity for good, on the connections that it has open too.
///
/// # Errors
/// Fails if none has this name.
pub async fn revoke(
    proof: &Authorized<ManageIdentities>,
    name: String,
) -> Result<NamedIdentity, ApiError> {
    proof
        .change(move |draft, event, _| {
            let mut identity = find(draft, &name)?;
            identity.revoked.get_or_insert(draft.now());
            Ok(save(draft, event, name, identity))
        })
        .await
}

/// Adds a grant, unless the identity has it.
///
/// # Errors
/// Fails if the identity is missing or revoked, or has too many grants.
pub async fn add_grant(
    proof: &Authorized<ManageIdentities>,
    name: String,
    grant: Grant,
) -> Result<NamedIdentity, ApiError> {
    proof
        .change(move |draft, event, _| {
            let mut identity = find_unrevoked(draft, &name)?;
            event.note("grant", &grant);
            identity.add_grant(grant)?;
            Ok(save(draft, event, name, identity))
        })
        .await
}

/// Removes a grant.
///
/// # Errors
/// Fails if the identity is missing or revoked, or does not have exactly this grant. Succeeding
/// then would leave the caller believing that access is gone.
pub async fn remove_grant(
    proof: &Authorized<ManageIdentities>,
    name: String,
    grant: Grant,
) -> Result<NamedIdentity, ApiError> {
    proof
        .change(move |draft, event, _| {
            let mut identity = find_unrevoked(draft, &name)?;
            if !identity.grants.contains(&grant) {
                return Err(ApiError::invalid(format!(
                    "\"{name}\" has no such grant; show the identity, and name one exactly"
                )));
            }
            identity.grants.retain(|held| *held != grant);
            event.note("grant", &grant);
            Ok(save(draft, event, name, identity))
        })
        .await
}

/// Gives an identity a rate limit of its own, or with `None`, the server's default.
///
/// # Errors
/// Fails if the identity is missing or revoked.
pub async fn set_rate_limit(
    proof: &Authorized<ManageIdentities>,
    name: String,
    rate_limit: Option<RateLimit>,
) -> Result<NamedIdentity, ApiError> {
    proof
        .change(move |draft, event, _| {
            let identity = Identity {
                rate_limit,
                ..find_unrevoked(draft, &name)?
            };
            event.note("rate_limit", rate_limit);
            Ok(save(draft, event, name, identity))
        })
        .await
}

pub(crate) fn insert_identity(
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
    let mut identity = Identity {
        created: draft.now(),
        ..Identity::unrecorded(Vec::new())
    };
    grants
        .into_iter()
        .try_for_each(|grant| identity.add_grant(grant))?;
    event.note("identity", name);
    event.note("grants", &identity.grants);
    draft.put(name, &identity);
    Ok(identity)
}

fn find(records: &Records, name: &str) -> Result<Identity, ApiError> {
    check_identity(name)?;
    records.get(name)?.ok_or_else(|| {
        ApiError::new(
            ErrorReason::IdentityNotFound,
            format!("no identity is named \"{name}\"; list the identities, or create it"),
        )
    })
}

pub(crate) fn find_unrevoked(records: &Records, name: &str) -> Result<Identity, ApiError> {
    let identity = find(records, name)?;
    if identity.revoked.is_some() {
        let message =
            format!("the identity \"{name}\" is revoked, which is for good; create another");
        return Err(ApiError::new(ErrorReason::IdentityRevoked, message));
    }
    Ok(identity)
}

fn save(draft: &mut Draft, event: &mut Event, name: String, identity: Identity) -> NamedIdentity {
    event.note("identity", &name);
    draft.put(&name, &identity);
    NamedIdentity { name, identity }
}
