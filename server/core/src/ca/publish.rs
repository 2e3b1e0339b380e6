//! What a CA publishes to anyone. It is signed, so it is served while the store is sealed too.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use picnic_audit::sha256;
use picnic_x509::{Certificate, Crl};

use super::cas::Cas;
use super::crl::{LatestCrl, external_crl};
use super::describe::CaInfo;
use super::records::Published;
use super::state::Ca;
use super::x509::x509_error;
use crate::access::Authorized;
use crate::actions::ManageCa;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::reason::ErrorReason;

/// After waiting this long for a new CRL, the last one is better than none.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(5);

impl Cas {
    /// Publishes a CRL that was signed elsewhere, for a CA whose key is not here.
    ///
    /// # Errors
    /// Fails if the CA is missing or has its key here, or if the CRL is malformed, another CA's,
    /// partial, expired or older than the one that is published.
    pub async fn publish_crl(
        &self,
        proof: &Authorized<ManageCa>,
        file: Bytes,
    ) -> Result<CaInfo, ApiError> {
        let ca = Ca::of(proof)?;
        if ca.settings.key.is_some() {
            return Err(ca.unusable("has its key here, and signs its own CRLs"));
        }
        let now = proof.now();
        let new = self
            .compute
            .run(proof.caller(), move || {
                let crls = Crl::read(&file).map_err(x509_error("cannot read the CRL"))?;
                let [crl] = &crls[..] else {
                    return Err(ApiError::invalid(
                        "there is more than one CRL; send the latest alone",
                    ));
                };
                let issuer = ca.certificate()?;
                crl.require_plain()
                    .and_then(|()| crl.verify_issued_by(issuer))
                    .map_err(x509_error("cannot use the CRL"))?;
                external_crl(crl, now)
            })
            .await?;
        proof
            .change(move |draft, event, proof| {
                let order = |crl: &Published| (crl.number, crl.this_update);
                let old = LatestCrl::load(draft, proof.name())?.crl;
                if old.is_some_and(|old| order(&old) >= order(&new) && old.der != new.der) {
                    let message =
                        "the CRL is not newer than the one that is published; send the latest";
                    return Err(ApiError::new(ErrorReason::NotAllowed, message));
                }
                event.note("crl_number", new.number.to_string());
                event.note("crl_sha256", sha256(&new.der));
                draft.put(proof.name().as_str(), &new);
                Ok(())
            })
            .await?;
        CaInfo::of(proof)
    }

    /// Returns a CA's certificate to anyone, or `None` if there is no such CA or it is pending.
    pub fn public_certificate(&self, name: &KeyName) -> Option<Arc<Certificate>> {
        let store = &self.vault.store;
        Ca::load(&store.read_unverified(), name, store.now())
            .ok()?
            .chain
            .into_iter()
            .next()
    }

    /// Returns a CA's CRL to anyone, or `None` if it has none. That makes the CA sign only when its
    /// CRL is out of date.
    pub async fn public_crl(&self, name: &KeyName) -> Option<Arc<Published>> {
        if let Ok(Ok(crl)) = tokio::time::timeout(RENEWAL_TIMEOUT, self.current_crl(name)).await {
            return Some(crl);
        }
        LatestCrl::load(&self.vault.store.read_unverified(), name)
            .ok()?
            .crl
    }
}
