//! When the next issued certificate expires, for monitoring.

use jiff::Timestamp;

use super::cas::Cas;
use super::records::{Revocation, Settings, scoped};
use super::state::{Ca, CaState};
use crate::access::Call;
use crate::actions::ViewCa;
use crate::error::ApiError;
use crate::names::KeyName;

impl Cas {
    /// Returns when the first of all valid certificates expires. It reads the whole ledger.
    ///
    /// # Errors
    /// Fails if the store is sealed, or the ledger is unavailable or damaged.
    pub async fn next_certificate_expiry(&self) -> Result<Option<Timestamp>, ApiError> {
        let names: Vec<_> = (self.vault.store.read()?.names::<Settings>("", ""))
            .flat_map(KeyName::new)
            .collect();
        let mut expiries = Vec::new();
        for name in names {
            expiries.extend(self.next_expiry_of(&name).await?);
        }
        Ok(expiries.into_iter().min())
    }

    async fn next_expiry_of(&self, name: &KeyName) -> Result<Option<Timestamp>, ApiError> {
        let call = Call::of_server(&self.access, "FindNextExpiry");
        let proof = call.authorize::<ViewCa>(name.as_str())?;
        let ca = Ca::of(&proof)?;
        if ca.state == CaState::Revoked {
            return Ok(None);
        }
        let now = proof.now();
        let mut next = None;
        let mut cursor = String::new();
        loop {
            let page = self
                .ledger
                .summaries(&proof, &ca.settings, None, &cursor)
                .await?;
            let Some(last) = page.last() else {
                return Ok(next);
            };
            cursor = last.cursor.clone();
            let records = proof.records()?;
            let valid = page.iter().filter(|entry| {
                now <= entry.summary.not_after
                    && !records.has::<Revocation>(&scoped(name, &entry.serial))
            });
            next = valid.map(|entry| entry.summary.not_after).chain(next).min();
        }
    }
}
