//! New keys and versions, generated or imported.

use hmac::Mac;
use jiff::Timestamp;
use picnic_algorithms::{Algorithm, KeyTerms, Prehash, PrivateKey, UnwrappingKey};
use picnic_audit::{Event, sha256};
use picnic_proto::v1::ErrorReason;
use picnic_simd::Cpu;
use picnic_store::{Draft, Records, Secret, StoreError};

use super::Found;
use super::records::{FingerprintKey, Key, Labels, SecretUse, Version};
use crate::error::ApiError;
use crate::names::KeyName;

/// A private key on its way into the store.
pub struct Material {
    key: PrivateKey,
    terms: KeyTerms,
    imported: bool,
}

impl Material {
    pub fn generate(algorithm: Algorithm, prehash: Option<Prehash>) -> Result<Self, ApiError> {
        let key = PrivateKey::generate(algorithm).map_err(|error| match error {
            picnic_algorithms::Error::LeaksKey(_) => {
                ApiError::new(ErrorReason::InsecureAlgorithm, error)
            }
            failure => ApiError::internal(failure),
        })?;
        Self::new(key, KeyTerms::new(prehash, true), false)
    }

    pub fn unwrap(unwrapping: &UnwrappingKey, wrapped: &[u8]) -> Result<Self, ApiError> {
        use picnic_algorithms::{Error, PrivateKeyError, WrapError};
        let (key, terms) = unwrapping.open(wrapped).map_err(|error| {
            let leaks =
                matches!(error, WrapError::Contents(PrivateKeyError::Key(Error::LeaksKey(_))));
            let reason =
                if leaks { ErrorReason::InsecureAlgorithm } else { ErrorReason::InvalidWrappedKey };
            ApiError::new(reason, format!("cannot import the wrapped key: {error}"))
        })?;
        Self::new(key, terms, true)
    }

    fn new(key: PrivateKey, terms: KeyTerms, imported: bool) -> Result<Self, ApiError> {
        let algorithm = key.algorithm();
        if let Some(weak) = terms.prehash.filter(|prehash| !prehash.suits(algorithm)) {
            return Err(ApiError::invalid(format!(
                "{weak} is weaker than {algorithm}; use sha512"
            )));
        }
        Ok(Self { key, terms, imported })
    }

    pub fn private_key(&self) -> PrivateKey {
        self.key.clone()
    }

    pub fn prehash(&self) -> Option<Prehash> {
        self.terms.prehash
    }

    /// The record of a key whose first version this is to be.
    pub fn new_key(&self, exportable: bool, labels: Labels) -> Key {
        Key {
            algorithm: self.key.algorithm(),
            prehash: self.terms.prehash,
            exportable,
            created: Timestamp::now(),
            primary: 1,
            latest: 0,
            disabled: false,
            labels,
            ca_only: false,
        }
    }
}

/// What a store needs before its first key.
pub fn prepare(draft: &mut Draft) -> Result<(), StoreError> {
    draft.put_with_secret(
        FingerprintKey::NAME,
        &FingerprintKey {},
        Some(Secret::generate()?.bytes()),
    )
}

pub fn unwrapping_key(records: &Records) -> Result<UnwrappingKey, StoreError> {
    Ok(UnwrappingKey::derive(records.master()?.secret.derive("picnicd v1 import").bytes()))
}

pub fn key(
    draft: &mut Draft,
    event: &mut Event,
    name: &KeyName,
    key: Key,
    material: &Material,
) -> Result<(), ApiError> {
    if draft.get::<Key>(name.as_str())?.is_some() {
        let message = format!("a key named \"{name}\" exists; choose another name");
        return Err(ApiError::new(ErrorReason::KeyAlreadyExists, message));
    }
    event.note("exportable", key.exportable);
    event.note("prehash", key.prehash.map(Prehash::name));
    event.note("labels", &key.labels);
    version(draft, event, name, key, material, true)
}

pub fn version(
    draft: &mut Draft,
    event: &mut Event,
    name: &KeyName,
    mut key: Key,
    material: &Material,
    is_primary: bool,
) -> Result<(), ApiError> {
    let Material { key: private, terms, imported } = material;
    if (key.algorithm, key.prehash) != (private.algorithm(), terms.prehash) {
        return Err(ApiError::invalid(format!(
            "key \"{name}\" has another algorithm or prehash; import this one under a new name"
        )));
    }
    if key.exportable && !terms.exportable {
        return Err(ApiError::new(
            ErrorReason::KeyNotExportable,
            "this key was wrapped never to be exported again; import it as a key that is not exportable",
        ));
    }
    key.latest = key
        .latest
        .checked_add(1)
        .ok_or_else(|| ApiError::invalid("the key has no version numbers left; create another"))?;
    if is_primary {
        key.primary = key.latest;
    }
    // A secret that was made here and cannot leave will never come back.
    if *imported || key.exportable {
        claim_secret(draft, material, SecretUse { key: name.to_string(), version: key.latest })?;
    }
    let public = private.public_key();
    let version = Version {
        public_key: public.to_raw(),
        created: Timestamp::now(),
        imported: *imported,
        disabled: false,
        destroy_time: None,
        destroyed: false,
    };
    let found = Found { name: name.clone(), number: key.latest, key, version };
    draft.put_with_secret(&found.version_name(), &found.version, Some(&private.to_raw()))?;
    draft.put(name.as_str(), &found.key);
    found.describe(event);
    event.note("primary_version", found.key.primary);
    event.note("public_key_sha256", sha256(&public.to_der()));
    Ok(())
}

/// Signing with one secret under two sets can reveal it, so a secret comes back only after it was
/// destroyed, and only as what it was.
fn claim_secret(draft: &mut Draft, material: &Material, new: SecretUse) -> Result<(), ApiError> {
    let hashing = draft.seed::<FingerprintKey>(FingerprintKey::NAME)?;
    let fingerprint = Cpu::scrubbed(|| {
        hex::encode(
            hashing.hmac().chain_update(material.key.secret_identity()).finalize().into_bytes(),
        )
    });
    if let Some(old) = draft.get::<SecretUse>(&fingerprint)? {
        let Found { key, version, .. } = Found::new(draft, &KeyName::new(&old.key)?, old.version)?;
        let is_same = version.public_key == material.key.public_key().to_raw()
            && key.prehash == material.terms.prehash;
        if !(is_same && version.destroyed) {
            // The caller may have no grant on the other key, so it is not named.
            let message = "the server holds this secret, or has held it under another algorithm or prehash, which could reveal it; use that key, or create a new one";
            return Err(ApiError::new(ErrorReason::SecretReused, message));
        }
    }
    draft.put(&fingerprint, &new);
    Ok(())
}
