//! Each CA's profiles.

use std::sync::Arc;

use picnic_audit::sha256;
use picnic_proto::v1::{CertificateProfile, DeleteProfileRequest, ErrorReason, SetProfileRequest};
use picnic_store::{Record, Records, StoreError};
use picnic_x509::Profile;

use super::records::{ProfileText, under};
use super::{Ca, about};
use crate::call::Call;
use crate::error::ApiError;
use crate::names::{KeyName, check_profile};

const MAX_PROFILES: usize = 256;

/// Names take any letter case, and `_` or `-`.
pub fn folded(name: &str) -> String {
    name.trim().to_ascii_lowercase().replace('_', "-")
}

fn record_name(ca: &KeyName, name: &str) -> Result<String, ApiError> {
    check_profile(name.trim()).map(|()| under(ca, folded(name)))
}

pub fn find(records: &Records, ca: &KeyName, name: &str) -> Result<Arc<Profile>, ApiError> {
    let stored = record_name(ca, name)?;
    let parse = || {
        let damaged = |_| StoreError::in_record(&ProfileText::path(&stored), "is malformed");
        records.require::<ProfileText>(&stored)?.0.parse().map_err(damaged)
    };
    records.cached::<ProfileText, _>(&stored, parse)?.ok_or_else(|| {
        let prefix = under(ca, "");
        let known: Vec<_> = records
            .names::<ProfileText>(&prefix, "")
            .take(20)
            .map(|name| &name[prefix.len()..])
            .collect();
        let message = format!(
            "the CA \"{ca}\" has no profile \"{}\"; it has: {}",
            folded(name),
            known.join(", ")
        );
        ApiError::new(ErrorReason::ProfileNotFound, message)
    })
}

pub async fn set(call: &Call, request: SetProfileRequest) -> Result<(), ApiError> {
    let ca = call.key(&request.ca)?;
    let CertificateProfile { name, definition } = request.profile.unwrap_or_default();
    let stored = record_name(&ca, &name)?;
    definition.parse::<Profile>().map_err(about("cannot use the profile"))?;
    call.change(move |draft, event| {
        Ca::load(draft, &ca)?;
        let others =
            draft.names::<ProfileText>(&under(&ca, ""), "").filter(|&other| other != stored);
        if others.count() >= MAX_PROFILES {
            return Err(ApiError::invalid(format!(
                "a CA has at most {MAX_PROFILES} profiles; delete one"
            )));
        }
        event.note("profile", folded(&name));
        event.note("definition", definition.chars().take(4000).collect::<String>());
        event.note("definition_sha256", sha256(definition.as_bytes()));
        draft.put(&stored, &ProfileText(definition));
        Ok(())
    })
    .await
}

pub async fn delete(call: &Call, request: DeleteProfileRequest) -> Result<(), ApiError> {
    let ca = call.key(&request.ca)?;
    call.change(move |draft, event| {
        Ca::load(draft, &ca)?;
        find(draft, &ca, &request.profile)?;
        event.note("profile", folded(&request.profile));
        draft.remove::<ProfileText>(&record_name(&ca, &request.profile)?);
        Ok(())
    })
    .await
}
