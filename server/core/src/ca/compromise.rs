//! Leaving no valid certificate for a compromised key.
//!
//! A revocation marks the key and then reads the ledger. An issuance writes the ledger and then
//! reads the mark. However the two overlap, one of them sees the other.

use picnic_store::Records;
use picnic_x509::Reason;

use super::cas::Cas;
use super::records::{CompromisedKey, Revocation, Settings, apply_revocation, scoped};
use super::state::Ca;
use crate::access::{Authorization, Call};
use crate::actions::ManageCa;
use crate::error::ApiError;
use crate::names::KeyName;

/// `key` is a fingerprint.
pub(super) fn is_compromised(records: &Records, ca: &KeyName, key: &str) -> bool {
    records.has::<CompromisedKey>(&scoped(ca, key))
}

impl Cas {
    /// Returns whether the CA has marked `key` as compromised, and if so revokes the certificates
    /// of it that are left. A manager has already decided that, so the server acts on its own.
    pub(super) async fn revoke_if_compromised(
        &self,
        ca: &KeyName,
        key: &str,
    ) -> Result<bool, ApiError> {
        let store = &self.vault.store;
        if store.is_shared() {
            store.refresh().await?;
        }
        if !is_compromised(&*store.read()?, ca, key) {
            return Ok(false);
        }
        let call = Call::of_server(&self.access, "RevokeCompromisedKey");
        let proof = call.authorize::<ManageCa>(ca.as_str())?;
        let settings = Ca::of(&proof)?.settings;
        let mut serials = self.unexpired_serials(&proof, &settings, key).await?;
        {
            let records = proof.records()?;
            serials.retain(|serial| !records.has::<Revocation>(&scoped(ca, serial)));
        }
        if !serials.is_empty() {
            revoke_all(&proof, key.to_owned(), serials).await?;
        }
        Ok(true)
    }

    /// Returns the serial numbers of a key's certificates that have not expired.
    pub(super) async fn unexpired_serials(
        &self,
        proof: &Authorization,
        ca: &Settings,
        key: &str,
    ) -> Result<Vec<String>, ApiError> {
        let now = proof.now();
        let mut serials = Vec::new();
        let mut cursor = String::new();
        loop {
            let page = self.ledger.summaries(proof, ca, Some(key), &cursor).await?;
            let Some(last) = page.last() else {
                return Ok(serials);
            };
            cursor = last.cursor.clone();
            let unexpired = page
                .into_iter()
                .filter(|entry| now <= entry.summary.not_after);
            serials.extend(unexpired.map(|entry| entry.serial));
        }
    }
}

async fn revoke_all(
    proof: &Authorization,
    key: String,
    serials: Vec<String>,
) -> Result<(), ApiError> {
    proof
        .change(move |draft, event, proof| {
            let ca = proof.name();
            let mut state = draft.require(ca.as_str())?;
            let revocation = Revocation {
                time: draft.now(),
                reason: Reason::KEY_COMPROMISE,
                invalid_since: None,
            };
            for serial in &serials {
                (_, state) =
                    apply_revocation(draft, &scoped(ca, serial), revocation.clone(), state)?;
            }
            draft.put(ca.as_str(), &state);
            event.note("compromised_key", key);
            event.note("certificates_of_key", serials.len());
            Ok(())
        })
        .await
}
