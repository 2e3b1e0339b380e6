//! Keeping each secret to one key.

use hmac::Mac;
use picnic_simd::Cpu;
use picnic_store::{Draft, Secret, StoreError};
use zeroize::Zeroizing;

use super::material::KeyMaterial;
use super::records::{FingerprintKey, SecretUse};
use super::version::KeyVersion;
use crate::approvals::{Guard, guarded_by};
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

/// Notes that a version has the secret of `material`, and returns whether that was a CA's before.
///
/// Signing with one secret under two algorithms can reveal it, so a secret comes back only after it
/// was destroyed, and only as what it was.
pub(super) fn claim_secret(
    draft: &mut Draft,
    material: &KeyMaterial,
    new: SecretUse,
) -> Result<bool, ApiError> {
    let hashing = draft.seed::<FingerprintKey>(FingerprintKey::NAME)?;
    let fingerprint = |identity: &Zeroizing<Vec<u8>>| {
        Cpu::scrubbed(|| {
            hex::encode(
                hashing
                    .hmac()
                    .chain_update(identity)
                    .finalize()
                    .into_bytes(),
            )
        })
    };
    let private = &material.private;
    let identities = [Some(private.secret_identity()), private.secret_prefix()];
    let own: Vec<_> = identities.iter().flatten().map(fingerprint).collect();
    // Earlier releases noted a standard key only by its public key, which the aliases find.
    let aliases: Vec<_> = material.aliases.iter().map(fingerprint).collect();

    let mut was_ca_only = false;
    for name in own.iter().chain(&aliases) {
        let Some(old) = draft.get::<SecretUse>(name)? else {
            continue;
        };
        let old_name = KeyName::new(&old.key)?;
        let KeyVersion { key, version, .. } =
            KeyVersion::load(draft, &old_name, Some(old.version))?;
        let is_same = key.algorithm == private.algorithm()
            && version.public_key == private.public_key().to_raw()
            && key.prehash == material.terms.prehash;
        if !(is_same && version.destroyed) {
            // The caller may have no grant on the other key, so it is not named.
            let message = "the server holds this secret, or has held it under another algorithm \
                           or prehash, which could reveal it; use that key, or create a new one";
            return Err(ApiError::new(ErrorReason::SecretReused, message));
        }
        if old.key != new.key && Guard::key(&old_name, guarded_by::ANY_RULE).has_rule(draft)? {
            let message = "this secret was that of a key with an approval rule; import it as a \
                           version of that key";
            return Err(ApiError::new(ErrorReason::SecretReused, message));
        }
        was_ca_only |= key.ca_only;
    }
    for name in &own {
        draft.put(name, &new);
    }
    Ok(was_ca_only)
}
