//! Revoking certificates.

use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use picnic_x509::{Certificate, Reason, Serial, TypedSerial};

use super::cas::Cas;
use super::chain::has_key;
use super::ledger::Summary;
use super::records::{CompromisedKey, CrlState, Revocation, apply_revocation, scoped};
use super::state::Ca;
use super::x509::x509_error;
use crate::access::{Authorization, Authorized};
use crate::actions::{ManageCa, Revoke};
use crate::error::ApiError;
use crate::reason::ErrorReason;
use crate::tasks::detached;

/// About 50 MB of CRL.
pub(super) const MAX_REVOCATIONS: u64 = 1_000_000;

pub(super) fn fits_in_crl(revocations: u64) -> bool {
    revocations <= MAX_REVOCATIONS
}

/// A request to revoke a certificate, for good.
pub struct RevokeRequest {
    /// The certificate.
    pub target: RevokeTarget,
    /// The name of an RFC 5280 reason, or `None` for unspecified.
    pub reason: Option<String>,
    /// Whether to revoke a serial number that the ledger does not have.
    pub unrecorded: bool,
}

/// How a request names a certificate.
pub enum RevokeTarget {
    /// By its serial number, as any tool prints it.
    Serial(String),
    /// By a file that holds it.
    Certificate(Bytes),
}

/// The certificate that a request means.
struct Target {
    serial: Serial,
    /// The fingerprint of its key, if the request shows it.
    given_key: Option<String>,
    /// Why it is not to be revoked. That tells what is on record, so only a manager hears it.
    objection: Option<ApiError>,
}

impl Cas {
    /// Revokes a certificate, and returns its serial number with the revocation.
    ///
    /// A caller may revoke what it asked for itself, unless it chose the serial number and the CA
    /// may have signed certificates that are not in the ledger. Anything else needs [`ManageCa`].
    /// When a manager gives compromise as the reason, the CA also revokes the key's other
    /// certificates, and never certifies it again.
    ///
    /// # Errors
    /// Fails if the CA is missing, pending or lacks its key, if the certificate is not the
    /// CA's or is its own root certificate, or if the reason is unknown or is a hold.
    pub async fn revoke(
        &self,
        proof: &Authorized<Revoke>,
        request: RevokeRequest,
    ) -> Result<(String, Revocation), ApiError> {
        let ca = Ca::of(proof)?;
        let own = ca.certificate()?.clone();
        let reason = read_reason(request.reason.as_deref())?;
        if ca.settings.key.is_none() {
            return Err(
                ca.unusable("has its key elsewhere; revoke there, and publish the CRL here")
            );
        }
        if !has_key(&*proof.records()?, &ca.settings)? {
            return Err(ca.unusable(
                "has had its key destroyed, so it can sign no CRL; have its parent revoke it",
            ));
        }
        let Target {
            serial,
            given_key,
            objection,
        } = match request.target {
            RevokeTarget::Serial(text) => {
                self.find_serial(proof, &ca, &text, request.unrecorded)
                    .await?
            }
            RevokeTarget::Certificate(file) => {
                self.read_certificate(proof, file, own.clone()).await?
            }
        };
        if own.is_root() && own.serial == serial {
            let message =
                "a root cannot revoke itself; disable its key, and have clients stop trusting it";
            return Err(ApiError::new(ErrorReason::NotAllowed, message));
        }

        let entry = self
            .ledger
            .by_serial(proof, &ca.settings, &serial.to_string())
            .await?;
        let is_callers = match &entry {
            Some(entry) => is_callers_own(proof, &ca, &entry.summary)?,
            None => false,
        };
        let as_manager = match proof.also::<ManageCa>(ca.name.as_str()) {
            Ok(as_manager) => Some(as_manager),
            Err(_) if is_callers => None,
            Err(denial) => return Err(denial),
        };
        if let Some(objection) = objection {
            return Err(objection);
        }
        let issued = (entry.as_ref()).map_or(ca.settings.created, |entry| entry.summary.not_before);
        let key = given_key.or(entry.map(|entry| entry.subject_key));
        // Anyone can have a stranger's key certified, so only a manager's word condemns a key.
        let compromised_key = key.filter(|key| {
            reason.is_compromise() && as_manager.is_some() && *key != own.key.fingerprint()
        });
        let proof = as_manager.as_deref().unwrap_or(proof).clone();
        let cas = self.clone();
        detached(async move {
            let revocation = cas
                .store_revocation(
                    &proof,
                    ca,
                    serial.clone(),
                    issued,
                    reason,
                    compromised_key.clone(),
                )
                .await?;
            cas.observer.revoked();
            if let Some(key) = compromised_key {
                cas.revoke_if_compromised(proof.name(), &key).await?;
            }
            Ok((serial.printed(), revocation))
        })
        .await
    }

    /// Decides which number a text means. A revocation is for good, so another reading than the
    /// usual one is taken only if it is on record, and the text looks like it.
    async fn find_serial(
        &self,
        proof: &Authorization,
        ca: &Ca,
        text: &str,
        may_be_unrecorded: bool,
    ) -> Result<Target, ApiError> {
        let typed: TypedSerial = text.parse().map_err(ApiError::invalid)?;
        let mut on_record = None;
        for serial in typed.readings() {
            if self.is_on_record(proof, ca, serial).await? {
                on_record = Some(serial);
                break;
            }
        }
        let taken = on_record.filter(|&serial| *serial == typed.usual || typed.is_doubtful);
        let objection = match taken {
            Some(_) => None,
            None if may_be_unrecorded => {
                (typed.is_doubtful || on_record.is_some()).then(|| ambiguous(&typed, on_record))
            }
            None => Some(not_on_record(ca, &typed.usual, on_record)),
        };
        Ok(Target {
            serial: taken.unwrap_or(&typed.usual).clone(),
            given_key: None,
            objection,
        })
    }

    async fn is_on_record(
        &self,
        proof: &Authorization,
        ca: &Ca,
        serial: &Serial,
    ) -> Result<bool, ApiError> {
        let serial = serial.to_string();
        let entry = self.ledger.by_serial(proof, &ca.settings, &serial).await?;
        Ok(entry.is_some()
            || proof
                .records()?
                .has::<Revocation>(&scoped(&ca.name, &serial)))
    }

    async fn read_certificate(
        &self,
        proof: &Authorization,
        file: Bytes,
        issuer: Arc<Certificate>,
    ) -> Result<Target, ApiError> {
        self.compute
            .run(proof.caller(), move || {
                let certificate = Certificate::read(&file)
                    .map_err(x509_error("cannot read the certificate"))?
                    .remove(0);
                certificate
                    .verify_issued_by(&issuer)
                    .map_err(x509_error("this CA did not issue the certificate"))?;
                Ok(Target {
                    serial: certificate.serial.clone(),
                    given_key: Some(certificate.key.fingerprint()),
                    objection: None,
                })
            })
            .await
    }

    async fn store_revocation(
        &self,
        proof: &Authorization,
        ca: Ca,
        serial: Serial,
        issued: Timestamp,
        reason: Reason,
        compromised_key: Option<String>,
    ) -> Result<Revocation, ApiError> {
        let siblings = match &compromised_key {
            Some(key) => {
                self.unexpired_certificates(proof, &ca.settings, key)
                    .await?
            }
            None => Vec::new(),
        };
        proof
            .change(move |draft, event, proof| {
                let record_name = scoped(&ca.name, &serial);
                let state: CrlState = draft.require(ca.name.as_str())?;
                if !fits_in_crl(state.revocations + 1) && !draft.has::<Revocation>(&record_name) {
                    return Err(ca.unusable(
                        "has as many revocations as a CRL can take; have its parent revoke it",
                    ));
                }
                let time = proof.watched_time();
                let new = |not_before| Revocation {
                    time: time.earliest_after(not_before),
                    reason,
                    invalid_since: None,
                };
                let (revocation, mut state) =
                    apply_revocation(draft, &record_name, new(issued), state)?;
                let stored = serial.to_string();
                for sibling in siblings.iter().filter(|sibling| sibling.serial != stored) {
                    let record_name = scoped(&ca.name, &sibling.serial);
                    (_, state) =
                        apply_revocation(draft, &record_name, new(sibling.not_before), state)?;
                }
                draft.put(ca.name.as_str(), &state);
                if let Some(key) = compromised_key {
                    draft.put(&scoped(&ca.name, &key), &CompromisedKey {});
                    event.note("compromised_key", key);
                    event.note("certificates_of_key", siblings.len());
                }
                event.note("serial", serial.printed());
                event.note("reason", revocation.reason.to_string());
                Ok(revocation)
            })
            .await
    }
}

/// `other` is another reading than the usual one, which is on record.
fn ambiguous(typed: &TypedSerial, other: Option<&Serial>) -> ApiError {
    let record = match other {
        Some(other) => format!("is on record as {}", other.unmistakable()),
        None => "is not on record".to_owned(),
    };
    let all: Vec<_> = typed.readings().map(Serial::unmistakable).collect();
    ApiError::invalid(format!(
        "the serial number {record}, and can be read in more than one way; pass the one that you \
         mean: {}",
        all.join(" or ")
    ))
}

/// `other` is another reading of the same text, which is on record.
fn not_on_record(ca: &Ca, serial: &Serial, other: Option<&Serial>) -> ApiError {
    let advice = match other.map(Serial::unmistakable) {
        Some(other) => format!(
            "it has {other}, which some tools print with the same digits, so pass that if you \
             mean it"
        ),
        None => {
            "check it, or pass --unrecorded if it was issued before the CA came here".to_owned()
        }
    };
    let message = format!(
        "the CA \"{}\" has no record of the serial number {}; {advice}",
        ca.name,
        serial.printed()
    );
    ApiError::new(ErrorReason::CertificateNotFound, message)
}

/// Returns whether the caller asked for this certificate, and revoking it can touch no other.
fn is_callers_own(proof: &Authorization, ca: &Ca, summary: &Summary) -> Result<bool, ApiError> {
    if summary.is_ca || *summary.requester != **proof.caller() {
        return Ok(false);
    }
    // Under a profile the CA draws the serial number. Otherwise the caller chose it, and may have
    // chosen that of a certificate which the ledger lacks.
    if summary.profile.is_some() {
        return Ok(true);
    }
    let records = proof.records()?;
    let state: CrlState = records.require(ca.name.as_str())?;
    let may_sign_elsewhere = ca.key(&records)?.is_some_and(|key| key.key.exportable);
    Ok(ca.generated_its_key(&records)? && !may_sign_elsewhere && !state.was_restored())
}

fn read_reason(text: Option<&str>) -> Result<Reason, ApiError> {
    let Some(text) = text else {
        return Ok(Reason::UNSPECIFIED);
    };
    match text.parse().map_err(ApiError::invalid)? {
        Reason::HOLD => Err(ApiError::invalid(
            "a revocation here is for good, so it cannot be a hold",
        )),
        reason => Ok(reason),
    }
}
