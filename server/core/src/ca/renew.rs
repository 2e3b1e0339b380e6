//! Further certificates for CAs that exist.

use std::sync::Arc;

use picnic_audit::sha256;
use picnic_x509::{Certificate, Template};

use super::approval::{with_issuer, with_template};
use super::cas::Cas;
use super::describe::CaInfo;
use super::hierarchy::{renewing_issuer, replace_chain};
use super::state::Ca;
use crate::access::Authorized;
use crate::actions::ManageCa;
use crate::approvals::{Details, Guard, guarded_by, require};
use crate::error::ApiError;

impl Cas {
    /// Gives a CA a new certificate for the same key, by default for as long again. A CA whose issuer
    /// is here needs [`ManageCa`] on that too.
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
        let issuer = renewing_issuer(&*proof.records()?, &ca)?;
        let details = with_template(
            Details::of("renew-ca").with("days", template.days),
            &template,
        )?;
        let der = if let Some(issuer) = issuer {
            let issuer = proof.also::<ManageCa>(&issuer)?;
            let guards = [
                Guard::ca(&ca.name, guarded_by::MANAGING),
                Guard::ca(issuer.name(), guarded_by::SIGNING_OR_MANAGING),
            ];
            let cleared = require(proof, guards, with_issuer(details, &issuer)?).await?;
            self.certify(&issuer, template, cleared).await?.der
        } else if old.is_root() {
            let key = ca.signing_key(&*proof.records()?)?;
            let guard = Guard::ca(&ca.name, guarded_by::SIGNING_OR_MANAGING);
            let cleared = require(proof, [guard], details).await?;
            self.self_sign(proof, &ca.settings, key, &template, cleared)
                .await?
        } else {
            return Err(ca.unusable(
                "has its parent elsewhere; take `picnic ca csr` there, and then run `picnic ca \
                 install`",
            ));
        };
        let new = Arc::new(Certificate::from_der(der)?);
        proof
            .change(move |draft, event, proof| {
                let ca = Ca::load(draft, proof.name(), draft.now())?;
                if ca.certificate()?.der() != old.der() {
                    return Err(
                        ca.unusable("was given another certificate meanwhile; look at that first")
                    );
                }
                event.note("certificate_sha256", sha256(new.der()));
                replace_chain(draft, proof, ca, vec![new])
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
        let template = Template::renewing(ca.certificate()?, None);
        let details = with_template(Details::of("ca-csr"), &template)?;
        let guard = Guard::ca(&ca.name, guarded_by::SIGNING_OR_MANAGING);
        let cleared = require(proof, [guard], details).await?;
        self.sign_request(proof, key, template, cleared).await
    }
}
