//! Signing CRLs.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use picnic_store::{Draft, Record, Row, StoreError};
use picnic_x509::{CrlEntry, CrlTemplate, Unsigned};

use super::cas::Cas;
use super::crl::{LatestCrl, RENEWAL_SHARE, allowed_skew};
use super::describe::CaInfo;
use super::records::{CrlState, Published, Revocation, Settings, scoped};
use super::state::Ca;
use crate::access::{Authorized, Call};
use crate::actions::{ManageCa, ViewCa};
use crate::error::ApiError;
use crate::names::KeyName;
use crate::tasks::{detached, off_thread};

/// The path and the row of each revocation.
type RevocationRows = Vec<(String, Arc<Row>)>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Renewal {
    Always,
    /// A CRL that another task has signed meanwhile will do.
    IfDue,
}

impl Cas {
    /// Returns a CRL with every revocation that has been acknowledged, signed now if need be.
    ///
    /// # Errors
    /// Fails if the CA is missing or pending, or has no current CRL and cannot sign one.
    pub async fn crl(&self, proof: &Authorized<ViewCa>) -> Result<Arc<Published>, ApiError> {
        let cas = self.clone();
        let name = proof.name().clone();
        detached(async move {
            // Another process may have acknowledged a revocation just now.
            cas.vault.store.refresh().await?;
            cas.current_crl(&name).await
        })
        .await
    }

    /// Signs a new CRL now.
    ///
    /// # Errors
    /// Fails if the CA is missing or pending, or its key is elsewhere or not enabled.
    pub async fn renew_crl(&self, proof: &Authorized<ManageCa>) -> Result<CaInfo, ApiError> {
        self.sign_crl_detached(proof.clone(), Renewal::Always)
            .await?;
        CaInfo::of(proof)
    }

    /// Gives a CA that has just become able to sign its first CRL, so that its key can be put away
    /// at once. If that fails, [`super::CrlUpkeep`] tries again.
    pub(super) async fn sign_first_crl(&self, name: &KeyName) {
        drop(self.current_crl(name).await);
    }

    /// Returns a CRL with every revocation that this process knows, signed now if need be.
    pub(super) async fn current_crl(&self, name: &KeyName) -> Result<Arc<Published>, ApiError> {
        let now = self.vault.store.now();
        let (ca, latest) = {
            let records = self.vault.store.read()?;
            (
                Ca::load(&records, name, now)?,
                LatestCrl::load(&records, name)?,
            )
        };
        match (latest.younger_than(1.0, now), &ca.settings.key) {
            (Some(crl), _) => Ok(crl),
            (None, None) => {
                Err(ca.unusable("has no current CRL; give it one with `picnic ca publish`"))
            }
            (None, Some(_)) => self.sign_crl_if_due(name).await,
        }
    }

    /// Signs a CRL on the server's own authority.
    pub(super) async fn sign_crl_if_due(&self, name: &KeyName) -> Result<Arc<Published>, ApiError> {
        let proof = Call::of_server(&self.access, "RenewCrl").authorize(name.as_str())?;
        self.sign_crl_detached(proof, Renewal::IfDue).await
    }

    async fn sign_crl_detached(
        &self,
        proof: Authorized<ManageCa>,
        renewal: Renewal,
    ) -> Result<Arc<Published>, ApiError> {
        let cas = self.clone();
        detached(async move { cas.sign_crl(&proof, renewal).await }).await
    }

    async fn sign_crl(
        &self,
        proof: &Authorized<ManageCa>,
        renewal: Renewal,
    ) -> Result<Arc<Published>, ApiError> {
        let name = proof.name();
        let lock = self.crl_lock(&Ca::of(proof)?)?;
        let _one_at_a_time = lock.lock().await;
        let latest = LatestCrl::load(&*proof.records()?, name)?;
        if let Some(crl) = latest.younger_than(RENEWAL_SHARE, proof.now())
            && renewal == Renewal::IfDue
        {
            return Ok(crl);
        }
        let ca = Ca::of(proof)?;
        let key = ca.signing_key(&*proof.records()?)?;
        proof.check_audit_writable()?;
        if latest.is_misdated(proof.now()) {
            tracing::warn!(ca = %name, "a CRL is dated in the future; check each replica's clock");
            self.observer.found_misdated_crl();
        }

        let (state, template, rows) = self
            .vault
            .change_unlogged(|draft| take_snapshot(draft, name))
            .await?;
        let CrlTemplate {
            number,
            this_update,
            next_update,
        } = template;
        let event = proof
            .event()
            .with("ca", name.as_str())
            .with("signed", "crl")
            .with("crl_number", number.to_string())
            .with("revocations", rows.len());
        let unsigned = off_thread(move || build(&ca, &template, &rows)).await??;
        let signature = self
            .signer
            .sign_with(proof, &key, unsigned.body.clone().into(), event)
            .await?;
        let der = unsigned
            .signed(&signature)
            .map_err(ApiError::internal)?
            .into();
        let new = Published {
            number,
            this_update,
            next_update,
            changes: state.changes,
            der,
        };

        let publish = |draft: &mut Draft| -> Result<(), StoreError> {
            // Another replica may have overtaken this one.
            if LatestCrl::load(draft, name)?
                .crl
                .is_none_or(|old| old.number < number)
            {
                draft.put(name.as_str(), &new);
            }
            Ok(())
        };
        self.vault.change_unlogged(publish).await?;
        Ok(Arc::new(new))
    }
}

/// Takes the next CRL number and the revocations in one step, so that no number is used twice and a
/// higher one never lists less.
fn take_snapshot(
    draft: &mut Draft,
    ca: &KeyName,
) -> Result<(CrlState, CrlTemplate, RevocationRows), StoreError> {
    let name = ca.as_str();
    let settings: Settings = draft.require(name)?;
    let mut state: CrlState = draft.require(name)?;
    state.number += 1;
    draft.put(name, &state);
    let life = SignedDuration::from_secs(settings.crl_life_seconds.into());
    let previous = LatestCrl::load(draft, ca)?
        .crl
        .map(|crl| crl.this_update)
        .unwrap_or_default();
    // It is backdated for clocks that run behind, but not to before the last CRL or revocation,
    // unless a wrong clock dated that.
    let now = draft.now();
    let skew = allowed_skew(life);
    let start = [previous, state.last_revocation]
        .into_iter()
        .filter(|&time| time <= now + skew)
        .fold(now - skew, Timestamp::max);
    let this_update = Timestamp::from_second(start.as_second()).unwrap_or(start);
    let template = CrlTemplate {
        number: state.number,
        this_update,
        next_update: this_update + life,
    };
    let rows = draft
        .rows_of::<Revocation>(&scoped(name, ""))
        .map(|(path, row)| (path.to_owned(), row.clone()));
    Ok((state, template, rows.collect()))
}

fn build(ca: &Ca, template: &CrlTemplate, rows: &RevocationRows) -> Result<Unsigned, ApiError> {
    let start = Revocation::path(&scoped(&ca.name, "")).len();
    let entries = rows.iter().map(|(path, row)| -> Result<_, ApiError> {
        let Revocation {
            time,
            reason,
            invalid_since,
        } = row.parse(path)?;
        // Some clients take an entry that is dated in the future as not yet revoked. The record
        // keeps its date, since it may be the present clock that is wrong.
        Ok(CrlEntry {
            serial: path[start..].parse()?,
            time: time.min(template.this_update),
            reason,
            invalid_since,
        })
    });
    template.build(ca.certificate()?, ca.issuer().algorithm()?, entries)
}
