//! Further certificates for CAs that exist.

use picnic_audit::sha256;
use picnic_x509::Template;

use super::cas::Cas;
use super::describe::CaInfo;
use super::ledger::Origin;
use super::records::{Credential, Der};
use super::state::Ca;
use crate::access::Authorized;
use crate::actions::ManageCa;
use crate::error::ApiError;

impl Cas {
    /// Gives a CA a new certificate for the same key, by default for as long again. A CA that has a
    /// parent here needs [`ManageCa`] on that too.
    ///
    /// # Errors
    /// Fails if the CA is missing, pending or revoked, or its issuer is elsewhere or cannot issue.
    pub async fn renew(
        &self,
        proof: &Authorized<ManageCa>,
        days: Option<u32>,
    ) -> Result<CaInfo, ApiError> {
        let ca = Ca::of(proof)?;
        ca.require_unrevoked()?;
        let old = ca.certificate()?.clone();
        let template = Template::renewing(&old, days);
        let der = match &ca.settings.parent {
Some(parent) => {
let parent = proof.also::<ManageCa>(parent)?;
self.certify(&parent, template, Origin::default()).await?.der
}
None if old.is_root() => {
let key = ca.signing_key(&*proof.records()?)?;
self.self_sign(proof, &ca.settings, key, &template).await?
}
None => return Err(ca.unusable("has its parent elsewhere; take `picnic ca csr` there, and then run `picnic ca install`")),
};
        proof
            .change(move |draft, event, proof| {
                let ca = Ca::load(draft, proof.name(), draft.now())?;
                if ca.certificate()?.der() != old.der() {
                    return Err(
                        ca.unusable("was given another certificate meanwhile; look at that first")
                    );
                }
                event.note("certificate_sha256", sha256(&der));
                draft.put(ca.name.as_str(), &Credential::Chain(vec![Der(der)]));
                Ok(())
            })
            .await?;
        CaInfo::of(proof)
    }

    /// Returns the DER of a request for the CA's next certificate, to take to an issuer elsewhere.
    ///
    /// # Errors
    /// Fails if the CA is missing, or its key is elsewhere or not enabled.
    pub async fn create_csr(&self, proof: &Authorized<ManageCa>) -> Result<Vec<u8>, ApiError> {
        let ca = Ca::of(proof)?;
        if let Some(first) = &ca.request {
            return Ok(first.der().to_vec());
        }
        let key = ca.signing_key(&*proof.records()?)?;
        self.sign_request(proof, key, Template::renewing(ca.certificate()?, None))
            .await
    }
}
