//! Signing. No signature is released before its audit record is durable.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use picnic_algorithms::Algorithm;
use picnic_audit::{Event, sha256};
use picnic_scheduler::{Operation, Scheduler, SignWork};

use super::input::{Input, scan};
use super::key::{KeyUse, SigningKey};
use crate::access::{Authorization, Authorized, Call};
use crate::actions::Sign;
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

/// Signs and verifies, on the scheduler's workers and cards.
pub struct Signer {
    pub(super) scheduler: Arc<Scheduler>,
    pub(super) max_message_bytes: usize,
    pub(super) observer: Arc<dyn CoreObserver>,
}

impl Signer {
    /// Returns a signer that refuses messages of over `max_message_bytes`.
    pub fn new(
        scheduler: Arc<Scheduler>,
        max_message_bytes: usize,
        observer: Arc<dyn CoreObserver>,
    ) -> Self {
        Self {
            scheduler,
            max_message_bytes,
            observer,
        }
    }

    /// Signs with a version of a key, or else with its primary.
    ///
    /// # Errors
    /// Fails if the version is missing, not enabled or a CA's, if the input is too long or of the
    /// wrong kind, or if the queue is full or the deadline passes.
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
        let input = input.checked(
            Some(proof.name()),
            version.key.prehash,
            self.max_message_bytes,
        )?;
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
        self.shed_if_late(call, algorithm, Operation::Sign)?;
        let queued = Instant::now();
        let work = SignWork {
            key: key.private.clone(),
            message: input.clone(),
        };
        // The scheduler keeps deadlines only in its queue, and a card or a disk can hang.
        let signed = call
            .before_deadline(self.scheduler.sign(work, call.deadline()))
            .await??;
        if let Some(trace) = call.trace() {
            trace.ran(algorithm, queued, &signed.batch);
        }

        event.key = Some(key.name.to_string());
        event.key_version = Some(key.number);
        event.algorithm = Some(algorithm.name());
        event.message_sha256 = Some(scan(input, sha256).await?);
        event.signature_sha256 = Some(sha256(&signed.signature));

        // A key that was disabled meanwhile, a revoked caller or a seal stops work that was
        // waiting.
        key.check_again(&*proof.records()?)?;
        let checked = Instant::now();
        call.before_deadline(proof.record(event)).await??;
        if checked.elapsed() > QUICK_RECORD {
            key.check_again(&*proof.records()?)?;
        }
        self.observer.signed(algorithm, signed.batch.backend);
        Ok(signed.signature)
    }

    /// Refuses a call that would only wait in the queue until its deadline. A batch paces itself.
    pub(super) fn shed_if_late(
        &self,
        call: &Call,
        algorithm: Algorithm,
        operation: Operation,
    ) -> Result<(), ApiError> {
        if let Some(deadline) = call.deadline().filter(|_| !call.is_batch_item()) {
            self.scheduler.check_room(algorithm, operation, deadline)?;
        }
        Ok(())
    }
}
