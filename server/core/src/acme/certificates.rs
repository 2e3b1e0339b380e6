//! Finding and revoking the certificates that ACME has issued, and saying when to renew them.

use jiff::{SignedDuration, Timestamp};
use picnic_x509::{Certificate, Kind};
use serde::Deserialize;

use super::identifier::Identifier;
use super::jws::from_base64;
use super::problem::Problem;
use super::problem::ProblemType::*;
use super::request::Request;
use super::service::{Acme, CALLER_PREFIX, Visit};
use crate::access::{Call, Role};
use crate::ca::records::{CompromisedKey, CrlState, scoped};
use crate::ca::{Ca, CertificateInfo, RevokeRequest, RevokeTarget};
use crate::error::ApiError;
use crate::reason::ErrorReason;

/// The codes of RFC 5280, section 5.3.1, that a subscriber may give.
const REASONS: [(u32, &str); 5] = [
    (0, "unspecified"),
    (KEY_COMPROMISE, "key-compromise"),
    (3, "affiliation-changed"),
    (4, "superseded"),
    (5, "cessation-of-operation"),
];
const KEY_COMPROMISE: u32 = 1;
/// Half of what a CRL takes. The rest is kept for callers that have an identity.
const MAX_REVOCATIONS_OF_CA: u64 = 500_000;

/// When a certificate should be renewed (RFC 9773, section 4.2).
pub struct RenewalWindow {
    /// The earliest time.
    pub start: Timestamp,
    /// The latest time.
    pub end: Timestamp,
    /// When the client should ask again.
    pub ask_again_in: SignedDuration,
}

#[derive(Deserialize)]
struct Revocation {
    certificate: String,
    reason: Option<u32>,
}

impl Acme {
    /// Returns a certificate and then its issuers', in PEM.
    ///
    /// # Errors
    /// Fails unless the account that signed ordered it.
    pub async fn certificate_chain(
        &self,
        request: &Request,
        serial: &str,
    ) -> Result<String, Problem> {
        request.account(None)?;
        request.require_only_reading()?;
        let info = self.issued(&request.visit, serial).await?;
        if !is_own(request, &info) {
            return Err(Unauthorized.because("this belongs to another account"));
        }
        let chain = Ca::of(&request.visit.proof)?.chain;
        // Clients have the root, but certbot refuses a certificate that comes alone.
        let issuers =
            (chain.iter().enumerate()).filter(|(place, issuer)| *place == 0 || !issuer.is_root());
        let all = [&info.entry.der[..]]
            .into_iter()
            .chain(issuers.map(|(_, issuer)| issuer.der()));
        Ok(all.map(|der| Kind::Certificate.pem(der)).collect())
    }

    /// Revokes a certificate (RFC 8555, section 7.6).
    ///
    /// Only a request that the certificate's own key has signed shows that key to be compromised. The
    /// CA then revokes the key's other certificates too, and never certifies it again.
    ///
    /// # Errors
    /// Fails unless it is signed by the certificate's key, by the account that ordered it, or by one
    /// that has proved each of its names.
    pub async fn revoke(&self, request: &Request) -> Result<(), Problem> {
        let asked: Revocation = request.payload()?;
        let code = asked.reason.unwrap_or(0);
        let Some((_, reason)) = REASONS.iter().find(|(known, _)| *known == code) else {
            return Err(BadRevocationReason.because("the reason must be 0, 1, 3, 4 or 5"));
        };
        let certificate =
            Certificate::from_der(from_base64(&asked.certificate, "the certificate")?).map_err(
                |error| Malformed.because(format!("cannot read the certificate: {error}")),
            )?;
        let info = self
            .issued(&request.visit, &certificate.serial.to_string())
            .await?;
        if info.entry.der != certificate.der() {
            return Err(not_issued());
        }
        let revoker = self.revoker(request, &certificate, &info, code).await?;
        // Proof of a compromise still counts after a revocation that had none.
        let key = scoped(revoker.ca(), &info.entry.subject_key);
        let is_news = request.account.is_none()
            && code == KEY_COMPROMISE
            && !revoker.proof.records()?.has::<CompromisedKey>(&key);
        if info.revocation.is_some() && !is_news {
            return Err(AlreadyRevoked.because("the certificate is revoked already"));
        }
        self.admit_revocations(
            request,
            &revoker,
            is_news.then_some(&info.entry.subject_key),
        )
        .await?;
        let revocation = RevokeRequest {
            target: RevokeTarget::Serial(certificate.serial.unmistakable()),
            reason: Some((*reason).to_owned()),
            unrecorded: false,
        };
        self.cas
            .revoke(&revoker.proof.also(revoker.ca().as_str())?, revocation)
            .await?;
        Ok(())
    }

    /// Returns when to renew the certificate `id`. Anyone may ask.
    ///
    /// # Errors
    /// Fails if the ID is malformed, or ACME did not issue that certificate.
    pub async fn renewal_window(&self, visit: &Visit, id: &str) -> Result<RenewalWindow, Problem> {
        let info = self.identified(visit, id).await?;
        let (not_before, not_after) = (info.entry.summary.not_before, info.entry.summary.not_after);
        let life = not_after.duration_since(not_before);
        let hour = SignedDuration::from_hours(1);
        let (start, end) = match info.revocation {
            // A window that is over has the client renew at once.
            Some(revocation) => (revocation.time - 2 * hour, revocation.time - hour),
            None => (not_before + life * 2 / 3, not_before + life * 3 / 4),
        };
        Ok(RenewalWindow {
            start,
            end,
            ask_again_in: (life / 24).clamp(hour / 60, 6 * hour),
        })
    }

    /// Finds a certificate by its issuer's key identifier and its serial number (RFC 9773, section 4.1).
    pub(super) async fn identified(
        &self,
        visit: &Visit,
        id: &str,
    ) -> Result<CertificateInfo, Problem> {
        let what = "each half of a certificate's ID";
        let (key_id, serial) = id.split_once('.').ok_or_else(|| {
            Malformed.because(
                "a certificate's ID is its authority key identifier, a dot, and its serial number",
            )
        })?;
        let (key_id, serial) = (from_base64(key_id, what)?, from_base64(serial, what)?);
        let info = self.issued(visit, &hex::encode(serial)).await?;
        let certificate = Certificate::from_der(info.entry.der.clone()).map_err(ApiError::from)?;
        (certificate.extensions.authority_key_id == Some(key_id))
            .then_some(info)
            .ok_or_else(not_issued)
    }

    /// ACME knows nothing of the CA's other certificates.
    async fn issued(&self, visit: &Visit, serial: &str) -> Result<CertificateInfo, Problem> {
        let reader = Call::of_server(&self.access, "AcmeLookUp").authorize(visit.ca().as_str())?;
        let _turn = self.ledger_lookups.acquire().await;
        // With `0x` it has no decimal reading.
        match self.cas.certificate(&reader, &format!("0x{serial}")).await {
            Ok(info) if info.entry.summary.requester.starts_with(CALLER_PREFIX) => Ok(info),
            Ok(_) => Err(not_issued()),
            Err(error)
                if [
                    ErrorReason::CertificateNotFound,
                    ErrorReason::InvalidRequest,
                ]
                .contains(&error.reason) =>
            {
                Err(not_issued())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Revocations never leave a CRL, so ACME's clients must not be able to fill it. With a
    /// `compromised_key`, each of that key's certificates counts.
    async fn admit_revocations(
        &self,
        request: &Request,
        revoker: &Visit,
        compromised_key: Option<&String>,
    ) -> Result<(), Problem> {
        let proof = &revoker.proof;
        let count = match compromised_key {
            Some(key) => self.cas.count_certificates(proof, key).await?,
            None => Some(1),
        };
        let earlier = proof
            .records()?
            .require::<CrlState>(proof.name().as_str())?
            .revocations;
        let count = count.filter(|_| earlier < MAX_REVOCATIONS_OF_CA).ok_or_else(|| {
            RateLimited.because("this would be more revocations than ACME may add to the CRL; ask the CA's manager")
        })?;
        let holder = request.account.as_ref().unwrap_or(&request.key.fingerprint);
        let mut limits = self.limits.revocations.iter();
        limits.try_for_each(|limit| limit.take(revoker.address, holder, count))
    }

    /// Returns the visit of one who may revoke this certificate. A manager's grant lasts for this
    /// revocation alone.
    async fn revoker(
        &self,
        request: &Request,
        certificate: &Certificate,
        info: &CertificateInfo,
        code: u32,
    ) -> Result<Visit, Problem> {
        let visit = &request.visit;
        let Some(account) = &request.account else {
            if request.key.fingerprint != info.entry.subject_key {
                return Err(Unauthorized
                    .because("the request is signed by another key than the certificate's"));
            }
            return Ok(self.continue_as(visit, "key-holder", Role::CaManager, |_, _| Ok(()))?);
        };
        if is_own(request, info) {
            return Ok(visit.clone());
        }
        for name in &certificate.extensions.names {
            let identifier = Identifier::of(name).ok_or_else(not_issued)?;
            if !self.has_proved(request, &identifier).await? {
                return Err(Unauthorized.because(format!(
                    "another account ordered this certificate; prove {identifier} in an order, or \
                     sign with the certificate's key"
                )));
            }
        }
        if code == KEY_COMPROMISE {
            return Err(BadRevocationReason.because(
                "control of a name does not show that a key is compromised; give another reason, or \
                 sign with that key",
            ));
        }
        Ok(self.as_account(visit, account, &request.key, Role::CaManager)?)
    }
}

/// Returns whether the account that signed ordered this certificate.
pub(super) fn is_own(request: &Request, info: &CertificateInfo) -> bool {
    request.account.is_some() && *info.entry.summary.requester == **request.visit.proof.caller()
}

fn not_issued() -> Problem {
    Problem::not_found("this CA has issued no such certificate through ACME")
}
