//! Keeping each secret to one key.

use hmac::Mac;
use picnic_simd::Cpu;
use picnic_store::{Draft, Secret, StoreError};

use super::material::KeyMaterial;
use super::records::{FingerprintKey, SecretUse};
use super::version::KeyVersion;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::reason::ErrorReason;

/// Creates what a store needs before its first key.
pub(crate) fn create_fingerprint_key(draft: &mut Draft) -> Result<(), StoreError> {
    draft.put_with_secret(
        FingerprintKey::NAME,
        &FingerprintKey {},
        Some(Secret::generate()?.bytes()),
    )
}

/// Signing with one secret under two sets can reveal it, so a secret comes back only after it was
/// destroyed, and only as what it was.
pub(super) fn claim_secret(
    draft: &mut Draft,
    material: &KeyMaterial,
    new: SecretUse,
) -> Result<(), ApiError> {
    let hashing = draft.seed::<FingerprintKey>(FingerprintKey::NAME)?;
    let fingerprint = Cpu::scrubbed(|| {
        hex::encode(
            hashing
                .hmac()
                .chain_update(material.private.secret_identity())
                .finalize()
                .into_bytes(),
        )
    });
    if let Some(old) = draft.get::<SecretUse>(&fingerprint)? {
        let KeyVersion { key, version, .. } =
            KeyVersion::load(draft, &KeyName::new(&old.key)?, Some(old.version))?;
        let is_same = version.public_key == material.private.public_key().to_raw()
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
