//! Leaving no valid certificate for a compromised key.
//!
//! A revocation marks the key and then reads the ledger. An issuance writes the ledger and then
//! reads the mark. However the two overlap, one of them sees the other.

use jiff::Timestamp;
use picnic_store::{Ledger, Records};
use picnic_x509::Reason;

use super::cas::Cas;
use super::records::{CompromisedKey, Revocation, Settings, apply_revocation, scoped};
use super::state::Ca;
use crate::access::{Authorization, Call};
use crate::actions::ManageCa;
use crate::error::ApiError;
use crate::names::KeyName;

/// What dating a certificate's revocation needs.
pub(super) struct Issued {
    pub serial: String,
    pub not_before: Timestamp,
}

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
        let mut left = self.unexpired_certificates(&proof, &settings, key).await?;
        {
            let records = proof.records()?;
            left.retain(|issued| !records.has::<Revocation>(&scoped(ca, &issued.serial)));
        }
        if !left.is_empty() {
            revoke_all(&proof, key.to_owned(), left).await?;
        }
        Ok(true)
    }

    /// Returns how many certificates a key has had, or `None` if they fill a page of the ledger.
    pub(crate) async fn count_certificates(
        &self,
        proof: &Authorization,
        key: &str,
    ) -> Result<Option<usize>, ApiError> {
        let settings = Ca::of(proof)?.settings;
        let count = self
            .ledger
            .summaries(proof, &settings, Some(key), "")
            .await?
            .len();
        Ok((count < Ledger::SUMMARIES_PER_PAGE).then_some(count))
    }

    /// Returns a key's certificates that have not expired.
    pub(super) async fn unexpired_certificates(
        &self,
        proof: &Authorization,
        ca: &Settings,
        key: &str,
    ) -> Result<Vec<Issued>, ApiError> {
        // A clock that has jumped ahead must not spare a certificate.
        let now = proof.watched_time().earliest();
        let mut certificates = Vec::new();
        let mut cursor = String::new();
        loop {
            let page = self.ledger.summaries(proof, ca, Some(key), &cursor).await?;
            let Some(last) = page.last() else {
                return Ok(certificates);
            };
            cursor = last.cursor.clone();
            let unexpired = page
                .into_iter()
                .filter(|entry| now <= entry.summary.not_after);
            certificates.extend(unexpired.map(|entry| Issued {
                serial: entry.serial,
                not_before: entry.summary.not_before,
            }));
        }
    }
}

async fn revoke_all(
    proof: &Authorization,
    key: String,
    certificates: Vec<Issued>,
) -> Result<(), ApiError> {
    proof
        .change(move |draft, event, proof| {
            let ca = proof.name();
            let mut state = draft.require(ca.as_str())?;
            let time = proof.watched_time();
            for Issued { serial, not_before } in &certificates {
                let revocation = Revocation {
                    time: time.earliest_after(*not_before),
                    reason: Reason::KEY_COMPROMISE,
                    invalid_since: None,
                };
                (_, state) = apply_revocation(draft, &scoped(ca, serial), revocation, state)?;
            }
            draft.put(ca.as_str(), &state);
            event.note("compromised_key", key);
            event.note("certificates_of_key", certificates.len());
            Ok(())
        })
        .await
}
