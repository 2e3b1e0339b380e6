//! Reading and listing CAs.

use std::sync::Arc;

use jiff::Timestamp;
use picnic_store::Records;
use picnic_x509::{Certificate, Request};

use super::crl::LatestCrl;
use super::records::{CrlState, Published, Settings};
use super::state::{Ca, CaState};
use crate::access::{Action, Authorization, Authorized};
use crate::actions::{ListCas, ViewCa};
use crate::error::ApiError;
use crate::names::KeyName;
use crate::pages::{Listed, Page, PageRequest};

/// A CA, as callers see it.
pub struct CaInfo {
    /// Its name.
    pub name: KeyName,
    /// What it can do now.
    pub state: CaState,
    /// Its record.
    pub settings: Settings,
    /// Its subject.
    pub subject: String,
    /// The algorithm of its key.
    pub algorithm: String,
    /// Its certificate, and then its issuers'. It is empty while the CA is pending.
    pub chain: Vec<Arc<Certificate>>,
    /// Its request for a certificate, while it is pending.
    pub request: Option<Arc<Request>>,
    /// When the first certificate of its chain expires.
    pub not_after: Option<Timestamp>,
    /// Its latest CRL.
    pub crl: Option<Arc<Published>>,
    /// How many certificates it has revoked.
    pub revocations: u64,
}

impl CaInfo {
    pub(super) fn of(proof: &Authorization) -> Result<Self, ApiError> {
        Self::load(&*proof.records()?, proof.name(), proof.now())
    }

    fn load(records: &Records, name: &KeyName, now: Timestamp) -> Result<Self, ApiError> {
        let ca = Ca::load(records, name, now)?;
        let (subject, key) = match &ca.request {
            Some(request) => (&request.subject, &request.key),
            None => ca.certificate().map(|own| (&own.subject, &own.key))?,
        };
        Ok(Self {
            subject: subject.to_string(),
            // Only the key itself tells an RSA key's padding.
            algorithm: (ca.key_algorithm)
                .map_or_else(|| key.to_string(), |algorithm| algorithm.to_string()),
            not_after: ca.request.is_none().then(|| ca.issuer().validity().1),
            crl: LatestCrl::load(records, name)?.crl,
            revocations: records.require::<CrlState>(name.as_str())?.revocations,
            name: ca.name,
            state: ca.state,
            settings: ca.settings,
            chain: ca.chain,
            request: ca.request,
        })
    }
}

impl Listed for CaInfo {
    fn text_bytes(&self) -> usize {
        self.subject.len()
    }
}

/// Describes a CA.
///
/// # Errors
/// Fails if no CA has this name.
pub fn get(proof: &Authorized<ViewCa>) -> Result<CaInfo, ApiError> {
    CaInfo::of(proof)
}

/// Returns a CA's certificate, and then its issuers'.
///
/// # Errors
/// Fails if there is no such CA, or it is pending.
pub fn chain(proof: &Authorized<ViewCa>) -> Result<Vec<Arc<Certificate>>, ApiError> {
    let ca = Ca::of(proof)?;
    ca.certificate()?;
    Ok(ca.chain)
}

/// Lists the CAs that the caller may view.
///
/// # Errors
/// Fails if the page token is malformed.
pub fn list(proof: &Authorized<ListCas>, page: &PageRequest) -> Result<Page<CaInfo>, ApiError> {
    let records = proof.records()?;
    let caller = proof.check_in(&records)?;
    let names = records.names::<Settings>("", &page.cursor()?);
    let visible = names.filter(|name| caller.may(<ViewCa as Action>::RULE, Some(name)));
    page.fill(visible, |name| {
        CaInfo::load(&records, &KeyName::new(name)?, proof.now()).map(Some)
    })
}
