//! Storing a new key or version.

use picnic_algorithms::Prehash;
use picnic_audit::{Event, sha256};
use picnic_store::{Draft, Records};

use super::material::KeyMaterial;
use super::records::{Key, KeyReservation, SecretUse, Version};
use super::secret_use::claim_secret;
use super::version::KeyVersion;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::reason::ErrorReason;

pub(super) fn check_name_free(records: &Records, name: &KeyName) -> Result<(), ApiError> {
    if records.has::<Key>(name.as_str()) {
        let message = format!("a key named \"{name}\" exists; choose another name");
        return Err(ApiError::new(ErrorReason::KeyAlreadyExists, message));
    }
    Ok(())
}

pub(crate) fn insert_key(
    draft: &mut Draft,
    event: &mut Event,
    name: &KeyName,
    key: Key,
    material: &KeyMaterial,
) -> Result<(), ApiError> {
    check_name_free(draft, name)?;
    event.note("exportable", key.exportable);
    event.note("prehash", key.prehash.map(Prehash::name));
    event.note("labels", &key.labels);
    insert_version(draft, event, name, key, material, true)
}

pub(crate) fn insert_version(
    draft: &mut Draft,
    event: &mut Event,
    name: &KeyName,
    mut key: Key,
    material: &KeyMaterial,
    is_primary: bool,
) -> Result<(), ApiError> {
    let KeyMaterial {
        private,
        terms,
        imported,
        ..
    } = material;
    if (key.algorithm, key.prehash) != (private.algorithm(), terms.prehash) {
        return Err(ApiError::invalid(format!(
            "key \"{name}\" has another algorithm or prehash; import this one under a new name"
        )));
    }
    if key.exportable && !terms.exportable {
        return Err(ApiError::new(
            ErrorReason::KeyNotExportable,
            "this key was wrapped never to be exported again; import it as a key that is not \
             exportable",
        ));
    }
    key.latest = key
        .latest
        .checked_add(1)
        .ok_or_else(|| ApiError::invalid("the key has no version numbers left; create another"))?;
    if is_primary {
        key.primary = key.latest;
    }
    let mut is_cas = terms.ca_only;
    // A secret that was made here and cannot leave will never come back.
    if *imported || key.exportable {
        let used_by = SecretUse {
            key: name.to_string(),
            version: key.latest,
        };
        is_cas |= claim_secret(draft, material, used_by)?;
    }
    if is_cas {
        reserve_for_ca(draft, name, &mut key)?;
    }
    let public = private.public_key();
    let version = Version {
        public_key: public.to_raw(),
        created: draft.now(),
        imported: *imported,
        disabled: false,
        destroy_time: None,
        destroyed: false,
    };
    let new = KeyVersion {
        name: name.clone(),
        number: key.latest,
        key,
        version,
    };
    draft.put_with_secret(&new.version_name(), &new.version, Some(&private.to_raw()))?;
    draft.put(name.as_str(), &new.key);
    new.describe(event);
    event.note("primary_version", new.key.primary);
    event.note("public_key_sha256", sha256(&public.to_der()));
    Ok(())
}

/// A CA's key stays one wherever it goes. It cannot join a key that signs messages, which would
/// either lift that limit or stop the other versions.
fn reserve_for_ca(draft: &mut Draft, name: &KeyName, key: &mut Key) -> Result<(), ApiError> {
    if draft.has::<Key>(name.as_str()) && !key.ca_only {
        let message = format!(
            "this key is a CA's, and key \"{name}\" signs messages; import it under a new name"
        );
        return Err(ApiError::new(ErrorReason::KeyReservedForCa, message));
    }
    key.ca_only = true;
    draft.put(name.as_str(), &KeyReservation {});
    Ok(())
}
