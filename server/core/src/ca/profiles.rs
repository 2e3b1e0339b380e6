//! Each CA's certificate profiles.

use std::sync::Arc;

use picnic_audit::sha256;
use picnic_store::{Record, Records, StoreError};
use picnic_x509::{BUILT_IN_PROFILES, Profile};

use super::approval::approve_managing;
use super::records::{ProfileText, scoped};
use super::state::Ca;
use super::x509::x509_error;
use crate::access::Authorized;
use crate::actions::{ManageCa, ViewCa};
use crate::approvals::Details;
use crate::error::ApiError;
use crate::names::{KeyName, check_profile, normal_profile_name};
use crate::pages::{Listed, Page, PageRequest};
use crate::reason::ErrorReason;

const MAX_PROFILES: usize = 256;

/// A certificate profile, as it was written.
pub struct ProfileInfo {
    /// Its name.
    pub name: String,
    /// Its definition, in TOML.
    pub definition: String,
}

impl Listed for ProfileInfo {
    fn text_bytes(&self) -> usize {
        self.definition.len()
    }
}

/// Adds a certificate profile, or replaces the one of this name.
///
/// # Errors
/// Fails if there is no such CA, the name or the definition is malformed, or the CA has too many.
pub async fn set_profile(
    proof: &Authorized<ManageCa>,
    profile: ProfileInfo,
) -> Result<(), ApiError> {
    let ProfileInfo { name, definition } = profile;
    let stored = record_name(proof.name(), &name)?;
    definition
        .parse::<Profile>()
        .map_err(x509_error("cannot use the profile"))?;
    let details = Details::of("set-profile").with("profile", normal_profile_name(&name));
    approve_managing(proof, details.with_each("line", definition.split('\n'))).await?;
    proof
        .change(move |draft, event, proof| {
            let ca = Ca::load(draft, proof.name(), draft.now())?;
            let all = draft.names::<ProfileText>(&scoped(&ca.name, ""), "");
            if all.filter(|&other| other != stored).count() >= MAX_PROFILES {
                return Err(ApiError::invalid(format!(
                    "a CA has at most {MAX_PROFILES} profiles; delete one"
                )));
            }
            event.note("profile", normal_profile_name(&name));
            event.note(
                "definition",
                definition.chars().take(4000).collect::<String>(),
            );
            event.note("definition_sha256", sha256(definition.as_bytes()));
            draft.put(&stored, &ProfileText(definition));
            Ok(())
        })
        .await
}

/// Deletes a certificate profile.
///
/// # Errors
/// Fails if there is no such CA or profile.
pub async fn delete_profile(proof: &Authorized<ManageCa>, name: String) -> Result<(), ApiError> {
    record_name(proof.name(), &name)?;
    let details = Details::of("delete-profile").with("profile", normal_profile_name(&name));
    approve_managing(proof, details).await?;
    proof
        .change(move |draft, event, proof| {
            let ca = Ca::load(draft, proof.name(), draft.now())?;
            find_profile(draft, &ca.name, &name)?;
            event.note("profile", normal_profile_name(&name));
            draft.remove::<ProfileText>(&record_name(&ca.name, &name)?);
            Ok(())
        })
        .await
}

/// Lists a CA's certificate profiles.
///
/// # Errors
/// Fails if there is no such CA, or the page token is malformed.
pub fn list_profiles(
    proof: &Authorized<ViewCa>,
    page: &PageRequest,
) -> Result<Page<ProfileInfo>, ApiError> {
    let prefix = scoped(Ca::of(proof)?.name, "");
    let records = proof.records()?;
    page.fill(
        records.names::<ProfileText>(&prefix, &page.cursor()?),
        |name| {
            let ProfileText(definition) = records.require(name)?;
            Ok(Some(ProfileInfo {
                name: name[prefix.len()..].to_owned(),
                definition,
            }))
        },
    )
}

fn record_name(ca: &KeyName, name: &str) -> Result<String, ApiError> {
    check_profile(name.trim()).map(|()| scoped(ca, normal_profile_name(name)))
}

pub(crate) fn find_profile(
    records: &Records,
    ca: &KeyName,
    name: &str,
) -> Result<Arc<Profile>, ApiError> {
    let stored = record_name(ca, name)?;
    let parse = || {
        let damaged = |_| StoreError::in_record(&ProfileText::path(&stored), "is malformed");
        Profile::from_stored(&records.require::<ProfileText>(&stored)?.0).map_err(damaged)
    };
    records
        .cached::<ProfileText, _>(&stored, parse)?
        .ok_or_else(|| {
            let prefix = scoped(ca, "");
            let known: Vec<_> = records
                .names::<ProfileText>(&prefix, "")
                .take(20)
                .map(|name| &name[prefix.len()..])
                .collect();
            let message = format!(
                "the CA \"{ca}\" has no profile \"{}\"; it has: {}{}",
                normal_profile_name(name),
                known.join(", "),
                how_to_add(ca, &normal_profile_name(name))
            );
            ApiError::new(ErrorReason::ProfileNotFound, message)
        })
}

/// A CA gets the built-in profiles only when it is made, since a later one would widen what its
/// issuers may do. So it may lack one that a refusal names.
fn how_to_add(ca: &KeyName, name: &str) -> String {
    let built_in = BUILT_IN_PROFILES.iter().find(|(own, _)| *own == name);
    built_in.map_or_else(String::new, |(_, text)| {
        format!(
            "; to add the built-in one, run `picnic ca profile set {ca} {name} FILE` with these \
             lines in the file: {}",
            text.trim_end().replace('\n', "; ")
        )
    })
}
