//! Finding the certificate that a CA here has issued for a key that is here too.
//!
//! Any CA can certify any public key, and a program puts the certificate that it finds into what it
//! signs. So the caller must name the CA, or else the certificate must have been asked for by
//! someone with power over the key.

use picnic_store::{Ledger, Records};
use picnic_x509::SubjectKey;

use super::cas::Cas;
use super::ledger::LedgerEntry;
use super::records::{Revocation, Settings, scoped};
use super::state::{Ca, CaState};
use crate::access::{Action, Authorized, Identity};
use crate::actions::{ManageKey, Sign, ViewKey};
use crate::error::ApiError;
use crate::keys::public_key;
use crate::names::KeyName;

impl Cas {
    /// Returns the newest valid certificate of a key's version, or else of its primary, and then
    /// its issuers', in DER. The list is empty if there is none, whether or not `issuer` exists.
    ///
    /// # Errors
    /// Fails if there is no such key or version, or the ledger cannot be read.
    pub async fn key_certificate(
        &self,
        proof: &Authorized<ViewKey>,
        number: Option<u32>,
        issuer: Option<&str>,
    ) -> Result<Vec<Vec<u8>>, ApiError> {
        let key = SubjectKey::from(&public_key(proof, number)?.public_key).fingerprint();
        let mut candidates = Vec::new();
        for ca in standing_cas(proof, issuer)? {
            let entry = self
                .newest_entry(proof, &ca, &key, issuer.is_some())
                .await?;
            candidates.extend(entry.map(|entry| (ca, entry)));
        }
        let newest = candidates
            .iter()
            .max_by_key(|(_, entry)| entry.cursor.as_str());
        let Some((ca, entry)) = newest else {
            return Ok(Vec::new());
        };
        let whole = self.ledger.by_serial(proof, &ca.settings, &entry.serial);
        let Some(whole) = whole.await? else {
            return Ok(Vec::new());
        };
        let issuers = ca.chain.iter().map(|one| one.der().to_vec());
        Ok(std::iter::once(whole.der).chain(issuers).collect())
    }

    /// `key` is a fingerprint.
    async fn newest_entry(
        &self,
        proof: &Authorized<ViewKey>,
        ca: &Ca,
        key: &str,
        is_ca_named: bool,
    ) -> Result<Option<LedgerEntry>, ApiError> {
        let mut newest = None;
        let mut cursor = String::new();
        loop {
            let page = self
                .ledger
                .summaries(proof, &ca.settings, Some(key), &cursor)
                .await?;
            let is_last_page = page.len() < Ledger::SUMMARIES_PER_PAGE;
            let records = proof.records()?;
            for entry in page {
                cursor.clone_from(&entry.cursor);
                let summary = &entry.summary;
                let is_valid = (summary.not_before..=summary.not_after).contains(&proof.now())
                    && !records.has::<Revocation>(&scoped(&ca.name, &entry.serial));
                if is_valid && (is_ca_named || speaks_for_key(proof, &records, &summary.requester)?)
                {
                    newest = Some(entry);
                }
            }
            if is_last_page {
                return Ok(newest);
            }
        }
    }
}

/// Returns the CAs whose certificates still verify, or of those only `wanted`.
fn standing_cas(proof: &Authorized<ViewKey>, wanted: Option<&str>) -> Result<Vec<Ca>, ApiError> {
    let records = proof.records()?;
    let mut cas = Vec::new();
    let names = records.names::<Settings>("", "");
    for name in names.filter(|name| wanted.is_none_or(|wanted| wanted == *name)) {
        let ca = Ca::load(&records, &KeyName::new(name)?, proof.now())?;
        let is_standing = match ca.state {
            CaState::Active | CaState::Offline => true,
            // This state hides an expiry, and a certificate that never came.
            CaState::Retired => !ca.chain.is_empty() && proof.now() <= ca.issuer().validity().1,
            CaState::Pending | CaState::PublishOnly | CaState::Expired | CaState::Revoked => false,
        };
        if is_standing {
            cas.push(ca);
        }
    }
    Ok(cas)
}

/// Returns whether `requester` is the caller, or has a grant to sign with the key or manage it. A
/// revoked identity keeps its grants, so a certificate outlasts the person who asked for it.
fn speaks_for_key(
    proof: &Authorized<ViewKey>,
    records: &Records,
    requester: &str,
) -> Result<bool, ApiError> {
    let has_grant = |identity: Identity| {
        [Sign::RULE, ManageKey::RULE]
            .into_iter()
            .any(|rule| identity.may(rule, Some(proof.name().as_str())))
    };
    Ok(requester == &**proof.caller() || records.get(requester)?.is_some_and(has_grant))
}
