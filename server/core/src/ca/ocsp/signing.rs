//! Making a new answer, within the limits on what strangers can cause.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use picnic_algorithms::Algorithm;
use picnic_audit::sha256;
use picnic_x509::ocsp::{self, Refusal, Response, Status};
use tokio::sync::Semaphore;

use super::answer::OcspAnswer;
use super::pace::Pace;
use super::question::{Question, refusal};
use crate::access::{Authorized, Call};
use crate::actions::ManageCa;
use crate::ca::cas::Cas;
use crate::ca::crl::allowed_skew;
use crate::error::ApiError;
use crate::signing::SigningKey;

/// 500 lookups a second, for all CAs together.
const LOOKUP_PRICE: Duration = Duration::from_millis(2);
const LOOKUP_BURST: Duration = Duration::from_secs(1);
/// 50 signatures a second, each of which is an audit record.
const MIN_SIGNATURE_PRICE: Duration = Duration::from_millis(20);
const SIGNATURE_BURST: Duration = Duration::from_secs(10);
/// Enough to fill a batch, and few enough to leave the queue to callers.
const MAX_SIGNATURES_AT_ONCE: usize = 8;

/// A CA's ID, and whether the pace is for its `good` answers. Anyone can read the revoked serials
/// from the CRL, so asking for them all must not use up the turns of the others.
type PaceName = (String, bool);

pub(super) struct AnswerSigner {
    cas: Cas,
    lookup_pace: Pace,
    /// One at a time, so that a caller who needs the ledger waits for at most one.
    lookups: Semaphore,
    /// Holds only CAs that have had a certificate, so strangers cannot grow it past the store.
    signature_paces: Mutex<HashMap<PaceName, Arc<Pace>>>,
    signatures: Semaphore,
}

impl AnswerSigner {
    pub fn new(cas: Cas) -> Self {
        Self {
            cas,
            lookup_pace: Pace::new(LOOKUP_BURST),
            lookups: Semaphore::new(1),
            signature_paces: Mutex::default(),
            signatures: Semaphore::new(MAX_SIGNATURES_AT_ONCE),
        }
    }

    /// Signs an answer on the server's own authority. `known_end` is the certificate's last second,
    /// if an earlier answer found it in the ledger. That spares a lookup.
    pub async fn answer(
        &self,
        question: &Question,
        known_end: Option<Timestamp>,
    ) -> Result<OcspAnswer, Refusal> {
        let call = Call::of_server(&self.cas.access, "AnswerOcsp");
        let proof = call.authorize(question.ca.name.as_str()).map_err(refusal)?;
        let good_until = match (question.status, known_end) {
            (Status::Revoked { .. }, _) => None,
            (Status::Good, Some(end)) => Some(end),
            (Status::Good, None) => Some(self.look_up_end(&proof, question).await?),
        };
        if good_until.is_some_and(|end| end < question.now) {
            return Err(Refusal::Unauthorized);
        }
        let key = signing_key(&proof, question).map_err(refusal)?;
        let price = signature_price(key.private.algorithm());
        let pace = self.signature_pace(question);
        pace.take_turn(price, self.uptime()).await?;
        let _signing = self.signatures.acquire().await;
        let signed = self.sign(&proof, &key, question, good_until).await;
        signed.map_err(refusal)
    }

    async fn look_up_end(
        &self,
        proof: &Authorized<ManageCa>,
        Question { ca, serial, .. }: &Question,
    ) -> Result<Timestamp, Refusal> {
        let uptime = self.uptime();
        self.lookup_pace.take_turn(LOOKUP_PRICE, uptime).await?;
        let _looking = self.lookups.acquire().await;
        let found = self.cas.ledger.by_serial(proof, &ca.settings, serial).await;
        let entry = found.map_err(refusal)?.ok_or(Refusal::Unauthorized)?;
        Ok(entry.summary.not_after)
    }

    async fn sign(
        &self,
        proof: &Authorized<ManageCa>,
        key: &SigningKey,
        question: &Question,
        good_until: Option<Timestamp>,
    ) -> Result<OcspAnswer, ApiError> {
        let Question { ca, serial, .. } = question;
        let response = dated_response(question);
        let unsigned = response.build(ca.certificate()?, ca.issuer().algorithm()?)?;
        let status = match question.status {
            Status::Good => "good",
            Status::Revoked { .. } => "revoked",
        };
        let event = proof
            .event()
            .with("ca", ca.name.as_str())
            .with("signed", "ocsp")
            .with("serial", serial)
            .with("status", status)
            .with("next_update", response.next_update);
        let body = unsigned.body.clone().into();
        let signature = self.cas.signer.sign_with(proof, key, body, event).await?;
        let der = ocsp::successful(&unsigned, &signature)?;
        Ok(OcspAnswer {
            sha256: sha256(&der),
            der: der.into_boxed_slice().into(),
            produced_at: response.produced_at,
            next_update: response.next_update,
            status: question.status,
            life: question.life,
            good_until,
        })
    }

    fn signature_pace(&self, question: &Question) -> Arc<Pace> {
        let name = (question.subject.ca.clone(), question.status == Status::Good);
        let mut paces = (self.signature_paces.lock()).unwrap_or_else(PoisonError::into_inner);
        let new = || Arc::new(Pace::new(SIGNATURE_BURST));
        paces.entry(name).or_insert_with(new).clone()
    }

    fn uptime(&self) -> Duration {
        self.cas.vault.store.clock().uptime()
    }
}

/// Fails if the CA cannot sign now, so that no turn is spent on finding that out.
fn signing_key(proof: &Authorized<ManageCa>, question: &Question) -> Result<SigningKey, ApiError> {
    proof.check_audit_writable()?;
    question.ca.signing_key(&*proof.records()?)
}

/// A CA's signature is verified too. A million units of cost a second are a small part of a core.
fn signature_price(algorithm: Algorithm) -> Duration {
    let cost = algorithm.cost() + algorithm.verification_cost();
    MIN_SIGNATURE_PRICE.max(Duration::from_micros(cost))
}

/// As a CRL is, it is backdated for clocks that run behind, but not to before the revocation.
fn dated_response(question: &Question) -> Response {
    let whole = |time: Timestamp| Timestamp::from_second(time.as_second()).unwrap_or(time);
    let backdated = question.now - allowed_skew(question.life);
    let (status, this_update) = match question.status {
        Status::Good => (Status::Good, whole(backdated)),
        Status::Revoked { time, reason } => {
            // Some clients take a revocation that is dated in the future as not yet in force.
            let time = time.min(question.now);
            (Status::Revoked { time, reason }, whole(backdated.max(time)))
        }
    };
    Response {
        id: question.subject.certificate.clone(),
        status,
        produced_at: whole(question.now),
        this_update,
        next_update: this_update + question.life,
    }
}
