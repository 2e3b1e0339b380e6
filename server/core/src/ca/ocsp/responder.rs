//! From a request to its answer, signing at most once for all who ask at the same time.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use picnic_x509::ocsp::{CertId, Refusal, Status, read_request};
use tokio::time::timeout;

use super::answer::OcspAnswer;
use super::cache::Cache;
use super::question::{Question, Subject};
use super::recency::Recency;
use super::signing::AnswerSigner;
use crate::ca::cas::Cas;
use crate::names::KeyName;
use crate::observer::OcspResult;

const CACHE_BYTES: usize = 64 << 20;
/// The paces keep the number far lower, unless the database or the disk hangs.
const MAX_RENEWALS: usize = 2048;
/// A renewal goes on after this, so a client that tries again finds its answer.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(10);

type Outcome = Result<Arc<OcspAnswer>, Refusal>;
/// The making of one answer, for which any number of requests can wait.
type Renewal = Shared<BoxFuture<'static, Outcome>>;

/// Answers OCSP requests for every CA. Clones share their cache and their limits.
#[derive(Clone)]
pub struct OcspResponder(Arc<Parts>);

struct Parts {
    cas: Cas,
    recency: Recency,
    signer: AnswerSigner,
    answers: Mutex<Answers>,
}

/// These have one lock, so that a request finds an answer either made or in the making.
struct Answers {
    cache: Cache,
    renewals: HashMap<Subject, Renewal>,
}

impl OcspResponder {
    /// Returns a responder with an empty cache. A server should have only one.
    pub fn new(cas: Cas) -> Self {
        Self::with_cache_of(CACHE_BYTES, cas)
    }

    pub(crate) fn with_cache_of(bytes: usize, cas: Cas) -> Self {
        Self(Arc::new(Parts {
            recency: Recency::default(),
            signer: AnswerSigner::new(cas.clone()),
            answers: Mutex::new(Answers {
                cache: Cache::new(bytes),
                renewals: HashMap::new(),
            }),
            cas,
        }))
    }

    /// Answers anyone's request, in DER, to the CA `name`.
    ///
    /// # Errors
    /// Refuses a request that is malformed, or is not about a certificate that this CA answers for.
    /// Says to try later if the server is sealed, out of touch with its database or past its limits,
    /// or if the CA would have to sign and cannot.
    pub async fn answer(&self, name: &KeyName, request: &[u8]) -> Result<Arc<OcspAnswer>, Refusal> {
        let outcome = match read_request(request) {
            Ok(id) => self.answer_about(name, &id).await,
            Err(picnic_x509::Error::Unsupported(_)) => Err(Refusal::Unauthorized),
            Err(_) => Err(Refusal::MalformedRequest),
        };
        self.0.cas.observer.answered_ocsp(result_of(&outcome));
        outcome
    }

    async fn answer_about(&self, name: &KeyName, id: &CertId) -> Outcome {
        let mut question = self.ask(name, id).await?;
        // The second round is for a certificate that was revoked during the first.
        for _ in 0..2 {
            let (cached, renewal) = {
                let mut answers = self.answers();
                match answers.cache.get(&question.subject) {
                    Some(answer) if answer.is_fresh_for(&question) => return Ok(answer),
                    cached => {
                        let renewal = self.renewal(&mut answers, &question, cached.as_deref());
                        (cached, renewal)
                    }
                }
            };
            let renewed = match renewal {
                Some(renewal) => timeout(RENEWAL_TIMEOUT, renewal).await.ok(),
                None => None,
            };
            let renewed = renewed.unwrap_or(Err(Refusal::TryLater));
            question = self.ask(name, id).await?;
            match renewed {
                Ok(answer) if answer.answers(&question) => return Ok(answer),
                Ok(_) => (),
                Err(refusal) => return cached.filter(|old| old.answers(&question)).ok_or(refusal),
            }
        }
        Err(Refusal::TryLater)
    }

    async fn ask(&self, name: &KeyName, id: &CertId) -> Result<Question, Refusal> {
        let vault = &self.0.cas.vault;
        self.0.recency.ensure(&vault.store).await?;
        Question::read(vault, name, id)
    }

    /// Joins the renewal of an answer, or starts it. Returns `None` if too many are running.
    fn renewal(
        &self,
        answers: &mut Answers,
        question: &Question,
        old: Option<&OcspAnswer>,
    ) -> Option<Renewal> {
        if let Some(running) = answers.renewals.get(&question.subject) {
            return Some(running.clone());
        }
        if answers.renewals.len() >= MAX_RENEWALS {
            return None;
        }
        let (responder, asked) = (self.clone(), question.clone());
        let known_end = old.and_then(|old| old.good_until);
        // It is a task of its own, so that a client cannot waste a signature by hanging up.
        let task = tokio::spawn(async move {
            let signing = AssertUnwindSafe(responder.0.signer.answer(&asked, known_end));
            // Even after a panic, the renewal must make way for the next.
            let signed = signing.catch_unwind().await;
            let outcome = signed.unwrap_or(Err(Refusal::InternalError)).map(Arc::new);
            let mut answers = responder.answers();
            answers.renewals.remove(&asked.subject);
            if let Ok(answer) = &outcome {
                answers.cache.insert(asked.subject, answer.clone());
            }
            outcome
        });
        let outcome = task.map(|ended| ended.unwrap_or(Err(Refusal::TryLater)));
        let renewal = outcome.boxed().shared();
        let subject = question.subject.clone();
        answers.renewals.insert(subject, renewal.clone());
        Some(renewal)
    }

    fn answers(&self) -> MutexGuard<'_, Answers> {
        (self.0.answers.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}

fn result_of(outcome: &Outcome) -> OcspResult {
    match outcome.as_ref().map(|answer| answer.status) {
        Ok(Status::Good) => OcspResult::Good,
        Ok(Status::Revoked { .. }) => OcspResult::Revoked,
        Err(Refusal::Unauthorized) => OcspResult::Unauthorized,
        Err(Refusal::MalformedRequest) => OcspResult::Malformed,
        Err(Refusal::TryLater) => OcspResult::TryLater,
        Err(Refusal::InternalError) => OcspResult::InternalError,
    }
}
