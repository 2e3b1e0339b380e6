//! Deleting a CA that has never had a certificate.

use picnic_store::{Draft, Records};

use super::records::{Credential, CrlState, DeletedCa, ProfileText, Settings, scoped};
use super::state::Ca;
use crate::access::{Authorization, Authorized};
use crate::actions::{ManageCa, ManageKey};
use crate::approvals::{Details, Guard, guarded_by, require};
use crate::error::ApiError;
use crate::keys::{Key, KeyReservation, KeyVersion};
use crate::names::KeyName;

/// What became of a deleted CA's key, which is always kept.
pub struct DeletionOutcome {
    /// The key's name.
    pub key: KeyName,
    /// Whether it signs messages now. It does not if it is another CA's too, or came in as one's.
    pub is_key_freed: bool,
}

/// Deletes a pending CA, and frees its key. A key that was given to the CA needs [`ManageKey`], as
/// giving it did.
///
/// # Errors
/// Fails if there is no such CA, or it has a certificate.
pub async fn delete(proof: &Authorized<ManageCa>) -> Result<DeletionOutcome, ApiError> {
    // It would free the key from the CA's rule, whatever that is for.
    let details = Details::of("delete-ca").with("created", Ca::of(proof)?.settings.created);
    require(
        proof,
        [Guard::ca(proof.name(), guarded_by::ANY_RULE)],
        details,
    )
    .await?;
    proof
        .change(|draft, event, proof| {
            let ca = Ca::load(draft, proof.name(), draft.now())?;
            // An earlier release could merge revocations into a CA, and leave it pending.
            let state: CrlState = draft.require(ca.name.as_str())?;
            let is_unused = ca.chain.is_empty() && state.revocations == 0;
            let Some(key) = ca.key(draft)?.filter(|_| is_unused) else {
                return Err(ca.unusable(
                    "has had a certificate, so its records are kept; to end it, revoke it and destroy \
                     its key",
                ));
            };
            event.note("ca", ca.name.as_str());
            key.describe(event);
            let outcome = free_key(draft, proof, &ca, key)?;
            event.note("key_freed", outcome.is_key_freed);
            remove_records(draft, &ca);
            Ok(outcome)
        })
        .await
}

fn free_key(
    draft: &mut Draft,
    proof: &Authorization,
    ca: &Ca,
    KeyVersion { name, key, .. }: KeyVersion,
) -> Result<DeletionOutcome, ApiError> {
    if !ca.generated_its_key(draft)? {
        proof.require::<ManageKey>(draft, &name)?;
    }
    let is_key_freed =
        !draft.has::<KeyReservation>(name.as_str()) && !has_other_ca(draft, &name, ca)?;
    if is_key_freed {
        draft.put(
            name.as_str(),
            &Key {
                ca_only: false,
                ..key
            },
        );
    }
    Ok(DeletionOutcome {
        key: name,
        is_key_freed,
    })
}

fn has_other_ca(records: &Records, key: &KeyName, ca: &Ca) -> Result<bool, ApiError> {
    for name in records.names::<Settings>("", "") {
        let binding = records.require::<Settings>(name)?.key;
        if name != ca.name.as_str() && binding.is_some_and(|binding| binding.name == key.as_str()) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn remove_records(draft: &mut Draft, ca: &Ca) {
    let name = ca.name.as_str();
    let profiles = draft.names::<ProfileText>(&scoped(name, ""), "");
    for profile in profiles.map(str::to_owned).collect::<Vec<_>>() {
        draft.remove::<ProfileText>(&profile);
    }
    draft.remove::<Settings>(name);
    draft.remove::<Credential>(name);
    draft.remove::<CrlState>(name);
    draft.put(&ca.settings.id, &DeletedCa {});
}
