//! Issuing certificates for callers.

use std::future::ready;
use std::sync::Arc;

use bytes::Bytes;
use picnic_audit::sha256;
use picnic_x509::{Certificate, Dn, Fields, IssuanceRequest, Kind, Name, Request, Template};

use super::approval::{with_fields, with_issuer, with_template, with_urls};
use super::cas::Cas;
use super::certificates::CertificateInfo;
use super::certify::{Prepared, reserve_reply};
use super::issuer_limits::{IssuerLimits, rely_on};
use super::ledger::{IdempotencyKey, LedgerEntry, Origin, serial_taken};
use super::profiles::find_profile;
use super::records::{Revocation, scoped};
use super::state::Ca;
use super::x509::x509_error;
use crate::access::{Authorization, Authorized};
use crate::actions::{Issue, ManageCa, SignTbs};
use crate::approvals::{Details, Guard, guarded_by, require, require_lazily};
use crate::error::ApiError;
use crate::names::normal_profile_name;

const MAX_REQUEST_ID_BYTES: usize = 128;
/// A request this short, as those for RSA and ECDSA keys are, is read sooner than a thread wakes.
const QUICK_REQUEST_BYTES: usize = 2 << 10;

/// A request for a certificate under a profile.
#[derive(Default)]
pub struct IssueRequest {
    /// A PKCS#10 request, in PEM or DER.
    pub csr: Bytes,
    /// The name of one of the CA's certificate profiles.
    pub profile: String,
    /// Subject alternative names, beside those of the CSR.
    pub names: Vec<String>,
    /// Whether to leave out the names of the CSR.
    pub replace_names: bool,
    /// A subject in place of that of the CSR. Empty text is the empty subject.
    pub subject: Option<String>,
    /// The certificate's life, in place of the profile's default.
    pub days: Option<u32>,
    /// What makes the request safe to retry.
    pub idempotency: Option<Idempotency>,
}

/// Lets a caller retry a request, and get the same certificate.
pub struct Idempotency {
    /// The caller's own ID for the request.
    pub request_id: String,
    /// Encodes the whole request, given the DER of its CSR. The ledger keeps a hash of the result,
    /// so a front end must never change its encoding.
    pub encode: Box<dyn FnOnce(Vec<u8>) -> Vec<u8> + Send>,
}

/// A certificate that has just been issued, or that an earlier try of the request got.
pub struct IssuedCertificate {
    /// The certificate.
    pub certificate: CertificateInfo,
    /// Its issuer's certificate, and then those above it.
    pub chain: Vec<Arc<Certificate>>,
}

impl Cas {
    /// Issues a certificate for a CSR, under a profile. A profile for CAs needs [`ManageCa`] too.
    ///
    /// # Errors
    /// Fails if the CA or the profile is missing, the CA cannot issue, the request is malformed, or
    /// the profile, the caller's grant or the CA's own certificate does not allow it. It also fails
    /// if the key was revoked as compromised, or the request ID was used for another request.
    pub async fn issue(
        &self,
        proof: &Authorized<Issue>,
        mut request: IssueRequest,
    ) -> Result<IssuedCertificate, ApiError> {
        let ca = Ca::of(proof)?;
        ca.certificate()?;
        let (csr, idempotency_key) = self
            .read_csr(proof, request.csr.clone(), request.idempotency.take())
            .await?;
        if let Some(earlier) = self
            .ledger
            .by_idempotency_key(proof, &ca.settings, idempotency_key.as_ref())
            .await?
        {
            return self.release_again(proof, ca, earlier).await;
        }

        let profile = find_profile(&*proof.records()?, &ca.name, &request.profile)?;
        let as_manager = profile
            .is_ca()
            .then(|| proof.also::<ManageCa>(ca.name.as_str()))
            .transpose()?;
        let issuer = as_manager.as_deref().unwrap_or(proof);
        let profile_name = normal_profile_name(&request.profile);
        let limits = IssuerLimits::of(proof, &profile_name)?;
        let keeps_subject = limits
            .as_ref()
            .is_none_or(IssuerLimits::allows_whole_subjects);
        let apply_profile = move || {
            csr.verify().map_err(x509_error("the request is refused"))?;
            profile
                .apply(requested_fields(csr, &request, keeps_subject)?)
                .map_err(x509_error("the request is refused"))
        };
        let (prepared, template) = self.prepare(issuer, apply_profile).await?;
        if let Some(limits) = limits {
            let fields = prepared.fields.clone();
            let check = move || limits.grant_for(&fields);
            rely_on(proof, self.compute.run(proof.caller(), check).await?);
        }
        let describe = || {
            let details = Details::of("issue").with("profile", &profile_name);
            let details = with_template(details.with("days", template.days), &template);
            ready(details.map(|details| with_urls(details, &prepared.fields.extensions)))
        };
        let cleared = require_lazily(proof, [guard(&ca, &prepared.fields)], describe).await?;
        let origin = Origin {
            profile: Some(profile_name),
            idempotency_key,
        };
        let entry = self
            .sign_certificate(issuer, prepared, origin, cleared)
            .await?;
        self.release(proof, ca, entry).await
    }

    /// Signs a DER `TBSCertificate` that the caller has built. Sending it again gives the same
    /// certificate. A self-issued CA certificate needs [`ManageCa`] too.
    ///
    /// # Errors
    /// Fails if the CA is missing or cannot issue, the body is malformed or goes beyond the CA's
    /// own certificate, its serial number is taken, or its key was revoked as compromised.
    pub async fn sign_tbs(
        &self,
        proof: &Authorized<SignTbs>,
        body: Bytes,
    ) -> Result<IssuedCertificate, ApiError> {
        let ca = Ca::of(proof)?;
        let limit = Kind::Certificate.max_file_bytes() / 4;
        if body.len() > limit {
            return Err(ApiError::invalid(format!(
                "a certificate's body has at most {limit} bytes"
            )));
        }
        // No identity's name has brackets.
        let idempotency_key = IdempotencyKey::new(&format!("(body)/{}", sha256(&body)), b"");
        if let Some(earlier) = self
            .ledger
            .by_idempotency_key(proof, &ca.settings, Some(&idempotency_key))
            .await?
        {
            return self.release_again(proof, ca, earlier).await;
        }

        let key = ca.issuing_key(&*proof.records()?)?;
        let issuer = ca.clone();
        let check_body = move || {
            issuer
                .issuer()
                .adopt(body.into())
                .map_err(x509_error("the body is refused"))
        };
        let (unsigned, fields) = self.compute.run(proof.caller(), check_body).await?;
        reserve_reply(proof, &ca.chain, key.signed_bytes(&unsigned.body))?;
        let own = ca.certificate()?;
        let serial = fields.serial.to_string();
        let recorded = self.ledger.by_serial(proof, &ca.settings, &serial).await?;
        if recorded.is_some_and(|entry| !entry.answers(&idempotency_key))
            || proof
                .records()?
                .has::<Revocation>(&scoped(&ca.name, &serial))
            || own.is_root() && own.serial == fields.serial
        {
            return Err(serial_taken());
        }
        let describe = || {
            ready(Ok(with_fields(
                Details::of("sign-tbs"),
                &fields,
                &unsigned.body,
            )))
        };
        let cleared = require_lazily(proof, [guard(&ca, &fields)], describe).await?;
        let origin = Origin {
            profile: None,
            idempotency_key: Some(idempotency_key),
        };
        let prepared = Prepared {
            settings: ca.settings.clone(),
            key,
            unsigned,
            fields,
        };
        let entry = self
            .sign_certificate(proof, prepared, origin, cleared)
            .await?;
        self.release(proof, ca, entry).await
    }

    /// Certifies the subject and key of another CA's certificate, by default until that expires.
    ///
    /// # Errors
    /// Fails if the CA is missing or cannot issue, or the certificate is malformed, expired, no
    /// CA's, or beyond what this CA's own allows.
    pub async fn cross_sign(
        &self,
        proof: &Authorized<ManageCa>,
        certificate: Bytes,
        days: Option<u32>,
    ) -> Result<IssuedCertificate, ApiError> {
        let ca = Ca::of(proof)?;
        ca.certificate()?;
        let issuer = ca.clone();
        let now = proof.now();
        let read = move || {
            let other = Certificate::read(&certificate)
                .map_err(x509_error("cannot read the certificate"))?;
            let template = Template::cross_signing(&other[0], days, &issuer.issuer(), now);
            Ok((
                template.map_err(x509_error("cannot cross-sign"))?,
                other[0].not_after,
            ))
        };
        let (template, other_end) = self.compute.run(proof.caller(), read).await?;
        // The default life shrinks from day to day, so the approval is for the end that it leads to.
        let details = with_issuer(Details::of("cross-sign"), proof)?.with_each("days", days);
        let details = with_template(details, &template)?.with("other_not_after", other_end);
        let guard = Guard::ca(&ca.name, guarded_by::SIGNING_OR_MANAGING);
        let cleared = require(proof, [guard], details).await?;
        let entry = self.certify(proof, template, cleared).await?;
        self.release(proof, ca, entry).await
    }

    async fn read_csr(
        &self,
        proof: &Authorization,
        file: Bytes,
        idempotency: Option<Idempotency>,
    ) -> Result<(Request, Option<IdempotencyKey>), ApiError> {
        if idempotency
            .as_ref()
            .is_some_and(|given| given.request_id.len() > MAX_REQUEST_ID_BYTES)
        {
            return Err(ApiError::invalid(format!(
                "a request ID has at most {MAX_REQUEST_ID_BYTES} bytes"
            )));
        }
        let caller = proof.caller().clone();
        // An idempotency key covers the rest of the request too, however long that is.
        let is_quick = file.len() <= QUICK_REQUEST_BYTES && idempotency.is_none();
        let read = move || {
            let csr = Request::read(&file).map_err(x509_error("cannot read the request"))?;
            let key = idempotency.map(|Idempotency { request_id, encode }| {
                IdempotencyKey::new(
                    &format!("{caller}/{request_id}"),
                    &encode(csr.der().to_vec()),
                )
            });
            Ok((csr, key))
        };
        if is_quick {
            read()
        } else {
            self.compute.run(proof.caller(), read).await
        }
    }

    /// The first try may have been cut off before it could notice a compromise.
    async fn release_again(
        &self,
        proof: &Authorization,
        ca: Ca,
        entry: LedgerEntry,
    ) -> Result<IssuedCertificate, ApiError> {
        reserve_reply(proof, &ca.chain, entry.der.len())?;
        self.revoke_if_compromised(&ca.name, &entry.subject_key)
            .await?;
        self.release(proof, ca, entry).await
    }

    async fn release(
        &self,
        proof: &Authorization,
        ca: Ca,
        entry: LedgerEntry,
    ) -> Result<IssuedCertificate, ApiError> {
        let certificate = CertificateInfo::load(&*proof.records()?, &ca.name, entry)?;
        Ok(IssuedCertificate {
            certificate,
            chain: ca.chain,
        })
    }
}

fn guard(ca: &Ca, new: &Fields) -> Guard {
    match new.extensions.is_ca() {
        true => Guard::ca(&ca.name, guarded_by::SIGNING_OR_MANAGING),
        false => Guard::ca(&ca.name, guarded_by::SIGNING),
    }
}

/// Without `keeps_subject`, the CSR's subject loses all but its names, as it does in ACME: stock
/// requests have a country and an organization, which some software takes for a group.
fn requested_fields(
    csr: Request,
    request: &IssueRequest,
    keeps_subject: bool,
) -> Result<IssuanceRequest, ApiError> {
    let Request {
        mut subject,
        key,
        mut extensions,
        ..
    } = csr;
    if request.replace_names {
        extensions.names.clear();
    }
    for name in &request.names {
        extensions.names.push(
            name.parse::<Name>()
                .map_err(x509_error("cannot use a name"))?,
        );
    }
    match request.subject.as_deref() {
        None if keeps_subject => (),
        None => subject = subject.with_only_names(),
        Some("") => subject = Dn::default(),
        Some(text) => subject = text.parse().map_err(x509_error("cannot use the subject"))?,
    }
    Ok(IssuanceRequest {
        subject,
        key,
        extensions,
        days: request.days,
    })
}
