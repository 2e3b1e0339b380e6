//! Signing. No signature is released before its audit record is durable.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use picnic_algorithms::Algorithm;
use picnic_audit::{Event, sha256};
use picnic_scheduler::{Scheduler, SignWork, VerifyWork};

use super::details::signature_details;
use super::input::{Input, scan};
use super::key::{KeyUse, SigningKey};
use crate::access::{Authorization, Authorized};
use crate::actions::Sign;
use crate::approvals::{Guard, guarded_by, require_lazily};
use crate::error::ApiError;
use crate::keys::KeyVersion;
use crate::observer::CoreObserver;

/// After an audit record that took longer than this, the right to sign is checked once more.
const QUICK_RECORD: Duration = Duration::from_millis(100);

/// A signature, and what made it.
pub struct Signature {
    /// The signature's bytes.
    pub bytes: Vec<u8>,
    /// The number of the key's version.
    pub number: u32,
    /// The key's algorithm.
    pub algorithm: Algorithm,
}

/// Which signatures are verified before they leave, beyond the checks that signing always makes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SignaturesToVerify {
    /// Those of CAs.
    Ca,
    /// Every one.
    All,
}

/// Signs and verifies, on the scheduler's workers and cards.
pub struct Signer {
    pub(super) scheduler: Arc<Scheduler>,
    pub(super) max_message_bytes: usize,
    to_verify: SignaturesToVerify,
    pub(super) observer: Arc<dyn CoreObserver>,
}

impl Signer {
    /// Returns a signer that refuses messages of over `max_message_bytes`.
    pub fn new(
        scheduler: Arc<Scheduler>,
        max_message_bytes: usize,
        to_verify: SignaturesToVerify,
        observer: Arc<dyn CoreObserver>,
    ) -> Self {
        Self {
            scheduler,
            max_message_bytes,
            to_verify,
            observer,
        }
    }

    /// Signs with a version of a key, or else with its primary.
    ///
    /// # Errors
    /// Fails if the version is missing, not enabled or a CA's, if the input is too long or of the
    /// wrong kind, if it waits for approval, or if the server is busy or the deadline passes.
    pub async fn sign(
        &self,
        proof: &Authorized<Sign>,
        number: Option<u32>,
        input: Input,
    ) -> Result<Signature, ApiError> {
        let (version, key) = {
            let records = proof.records()?;
            let version = KeyVersion::load(&records, proof.name(), number)?.enabled()?;
            let key = SigningKey::new(&records, &version, KeyUse::Plain)?;
            (version, key)
        };
        let (prehash, limit) = (version.key.prehash, self.max_message_bytes);
        let preimage = input.checked_preimage(prehash, limit).await?;
        let input = input.checked(Some(proof.name()), prehash, limit)?;
        let guard = Guard::name_alone(proof.name(), guarded_by::SIGNING);
        let describe = || signature_details(version.number, prehash, input.clone(), preimage);
        require_lazily(proof, [guard], describe).await?;
        let longest = version.key.algorithm.max_signature_bytes();
        proof.call().reserve_reply(longest)?;
        let bytes = self.sign_with(proof, &key, input, proof.event()).await?;
        Ok(Signature {
            bytes,
            number: version.number,
            algorithm: version.key.algorithm,
        })
    }

    /// Returns the signature once `event` has recorded it.
    pub(crate) async fn sign_with(
        &self,
        proof: &Authorization,
        key: &SigningKey,
        input: Bytes,
        mut event: Event,
    ) -> Result<Vec<u8>, ApiError> {
        let call = proof.call();
        let algorithm = key.private.algorithm();
        proof.check_audit_writable()?;
        let must_verify = key.is_for_ca() || self.to_verify == SignaturesToVerify::All;
        let later_cost = u64::from(must_verify) * algorithm.verification_cost();
        let options = call.job_options(algorithm.cost() + later_cost, later_cost);
        let queued = Instant::now();
        let private = key.private.clone();
        let work = SignWork {
            // The check below has the stored public key, and so is the stronger of the two.
            key: if must_verify {
                private.verified_by_caller()
            } else {
                private
            },
            message: input.clone(),
        };
        // The scheduler keeps deadlines only in its queue, and a card or a disk can hang.
        let signed = call
            .before_deadline(self.scheduler.sign(work, options))
            .await??;
        if let Some(trace) = call.trace() {
            trace.ran(algorithm, queued, &signed.batch);
        }
        let signature = Bytes::from(signed.signature);
        if must_verify {
            self.verify_own(proof, key, &input, &signature).await?;
        }

        event.key = Some(key.name.to_string());
        event.key_version = Some(key.number);
        event.algorithm = Some(algorithm.name());
        event.message_sha256 = Some(scan(input, sha256).await?);
        event.signature_sha256 = Some(hex::encode(signed.sha256));

        // A key that was disabled meanwhile, a revoked caller or a seal stops work that was
        // waiting.
        key.check_again(&*proof.records()?)?;
        let checked = Instant::now();
        call.before_deadline(proof.record(event)).await??;
        proof.check_rollback_alarm()?;
        if checked.elapsed() > QUICK_RECORD {
            key.check_again(&*proof.records()?)?;
        }
        self.observer.signed(algorithm, signed.batch.backend);
        Ok(signature.into())
    }

    async fn verify_own(
        &self,
        proof: &Authorization,
        key: &SigningKey,
        message: &Bytes,
        signature: &Bytes,
    ) -> Result<(), ApiError> {
        let call = proof.call();
        let work = VerifyWork {
            key: key.public_key(&*proof.records()?)?,
            message: message.clone(),
            signature: signature.clone(),
        };
        let verified = self.scheduler.verify(work, call.later_job_options());
        if call.before_deadline(verified).await??.valid {
            return Ok(());
        }
        Err(ApiError::internal(format_args!(
            "a new signature of key \"{}\" did not verify; suspect this host's hardware",
            key.name
        )))
    }
}
