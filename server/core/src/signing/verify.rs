//! Verifying, with a stored key or with one that the caller sends.

use std::time::Instant;

use bytes::Bytes;
use picnic_algorithms::{Algorithm, Prehash, PublicKey};
use picnic_scheduler::{JobOptions, Verified, VerifyWork};

use super::input::{Input, scan};
use super::signer::Signer;
use crate::access::{Authorized, Call};
use crate::actions::{Verify, VerifyWithPublicKey};
use crate::error::ApiError;
use crate::keys::{Key, KeyState, KeyVersion};
use crate::names::KeyName;
use crate::reason::ErrorReason;

/// A signature to check.
#[derive(Clone, Default)]
pub struct VerifyRequest {
    /// What was signed.
    pub input: Input,
    /// The signature.
    pub signature: Bytes,
    /// The algorithm that the key must have. A raw public key needs it.
    pub algorithm: Option<Algorithm>,
    /// Whether to accept an algorithm whose signatures reveal the private key.
    pub allow_insecure: bool,
}

/// The answer to a [`VerifyRequest`].
pub struct Verification {
    /// Whether the signature is valid.
    pub is_valid: bool,
    /// The number of the stored key's version, if one was named or found.
    pub number: Option<u32>,
    /// The key's algorithm.
    pub algorithm: Algorithm,
}

impl Signer {
    /// Verifies with a version of a stored key, or else with its primary. A wrong signature is no
    /// error.
    ///
    /// # Errors
    /// Fails if the version is missing, not enabled or of another algorithm, if the input is too
    /// long or of the wrong kind, or if the queue is full or the deadline passes.
    pub async fn verify(
        &self,
        proof: &Authorized<Verify>,
        number: Option<u32>,
        request: VerifyRequest,
    ) -> Result<Verification, ApiError> {
        let version = KeyVersion::load(&*proof.records()?, proof.name(), number)?.enabled()?;
        let cost = version.key.algorithm.verification_cost();
        let options = proof.call().job_options(cost, 0);
        let verified = self.check_version(proof, &version, request, options);
        Ok(self.counted(verified.await?))
    }

    /// Verifies with each enabled version of a stored key until one fits: the primary, and then the
    /// others from the newest. A signature that none fits is no error, and names no version.
    ///
    /// # Errors
    /// Fails as [`Signer::verify`] does for the primary, except that any enabled version will do.
    pub async fn verify_any_version(
        &self,
        proof: &Authorized<Verify>,
        request: VerifyRequest,
    ) -> Result<Verification, ApiError> {
        let primary = KeyVersion::load(&*proof.records()?, proof.name(), None)?;
        let Key {
            algorithm, latest, ..
        } = primary.key;
        let others = (1..=latest)
            .rev()
            .filter(|&number| number != primary.number);
        let mut is_tried = false;
        for number in [primary.number].into_iter().chain(others) {
            let version = KeyVersion::load(&*proof.records()?, proof.name(), Some(number))?;
            if version.state() != KeyState::Enabled {
                // Thousands of destroyed versions must not hold up a network thread.
                tokio::task::consume_budget().await;
                continue;
            }
            let options = match std::mem::replace(&mut is_tried, true) {
                false => proof.call().job_options(algorithm.verification_cost(), 0),
                true => proof.call().later_job_options(),
            };
            let verified = self
                .check_version(proof, &version, request.clone(), options)
                .await?;
            if verified.is_valid {
                return Ok(self.counted(verified));
            }
        }
        if !is_tried {
            primary.enabled()?;
        }
        Ok(self.counted(Verification {
            is_valid: false,
            number: None,
            algorithm,
        }))
    }

    /// Counts one verdict for a request, however many versions it tried.
    fn counted(&self, verdict: Verification) -> Verification {
        self.observer.verified(verdict.algorithm, verdict.is_valid);
        verdict
    }

    async fn check_version(
        &self,
        proof: &Authorized<Verify>,
        version: &KeyVersion,
        request: VerifyRequest,
        options: JobOptions,
    ) -> Result<Verification, ApiError> {
        let name = proof.name();
        let actual = version.key.algorithm;
        if let Some(expected) = request.algorithm.filter(|&expected| expected != actual) {
            return Err(ApiError::invalid(format!(
                "key \"{name}\" is {actual}, not {expected}; check the key's name"
            )));
        }
        let verified = self
            .check_signature(
                proof.call(),
                Some(name),
                version.public_key()?,
                version.key.prehash,
                request,
                options,
            )
            .await?;
        Ok(Verification {
            number: Some(version.number),
            ..verified
        })
    }

    /// Verifies with a public key in PEM, DER or raw form. A wrong signature is no error. An RSA
    /// key is tried with both paddings, unless the request or the key names one.
    ///
    /// # Errors
    /// Fails if the key is malformed, or its algorithm is insecure and that was not allowed, if the
    /// input is too long or of the wrong kind, or if the queue is full or the deadline passes.
    pub async fn verify_with_public_key(
        &self,
        proof: &Authorized<VerifyWithPublicKey>,
        key_file: Bytes,
        request: VerifyRequest,
    ) -> Result<Verification, ApiError> {
        let expected = request.algorithm;
        let read = move |bytes: &[u8]| -> Result<_, ApiError> {
            let key = PublicKey::decode(bytes, expected).map_err(unreadable)?;
            Ok((key, Prehash::of_key_file(bytes).map_err(unreadable)?))
        };
        let (key, prehash) = scan(key_file, read).await??;
        let options = proof
            .call()
            .job_options(key.algorithm().verification_cost(), 0);
        let twin = key.pss_twin().filter(|_| expected.is_none());
        let check = |key, options| {
            self.check_signature(proof.call(), None, key, prehash, request.clone(), options)
        };
        let first = check(key, options).await?;
        let second = match twin {
            Some(twin) if !first.is_valid => {
                Some(check(twin, proof.call().later_job_options()).await?)
            }
            _ => None,
        };
        Ok(self.counted(second.filter(|second| second.is_valid).unwrap_or(first)))
    }

    async fn check_signature(
        &self,
        call: &Call,
        name: Option<&KeyName>,
        key: PublicKey,
        prehash: Option<Prehash>,
        request: VerifyRequest,
        options: JobOptions,
    ) -> Result<Verification, ApiError> {
        let VerifyRequest {
            input,
            signature,
            allow_insecure,
            ..
        } = request;
        let key = if input.digest.is_empty() {
            key
        } else {
            key.prehashed()
        };
        let message = input.checked(name, prehash, self.max_message_bytes)?;
        let algorithm = key.algorithm();
        if !allow_insecure {
            algorithm
                .require_secure()
                .map_err(|error| ApiError::new(ErrorReason::InsecureAlgorithm, error))?;
        }
        // An overlong signature would take room in the queue only to be rejected.
        let is_valid = signature.len() <= algorithm.max_signature_bytes() && {
            let queued = Instant::now();
            let work = VerifyWork {
                key,
                message,
                signature,
            };
            let Verified { valid, batch } = self.scheduler.verify(work, options).await?;
            if let Some(trace) = call.trace() {
                trace.ran(algorithm, queued, &batch);
            }
            valid
        };
        Ok(Verification {
            is_valid,
            number: None,
            algorithm,
        })
    }
}

fn unreadable(error: impl std::fmt::Display) -> ApiError {
    ApiError::new(
        ErrorReason::InvalidPublicKey,
        format!("cannot read the public key: {error}"),
    )
}
