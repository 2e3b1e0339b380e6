//! The one path of every signature and verification, alone or in a batch:
//! limits, key, admission, backend, reply.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use picnic_algorithms::{Algorithm, PublicKey};
use picnic_proto::v1::verify_request::Signer;
use picnic_proto::v1::{ErrorReason, SignRequest, SignResponse, VerifyRequest, VerifyResponse};
use picnic_scheduler::{Scheduler, SignWork, VerifyWork};

use crate::config::Limits;
use crate::error::ApiError;
use crate::keys::Keys;
use crate::telemetry::Metrics;

/// Past this, a public key is mostly other text, and searching it would hold up a network thread.
const QUICK_PUBLIC_KEY_BYTES: usize = 4096;

pub struct Signing {
    keys: Arc<Keys>,
    scheduler: Arc<Scheduler>,
    metrics: Arc<Metrics>,
    pub limits: Limits,
}

impl Signing {
    pub fn new(
        keys: Arc<Keys>,
        scheduler: Arc<Scheduler>,
        metrics: Arc<Metrics>,
        limits: Limits,
    ) -> Self {
        Self { keys, scheduler, metrics, limits }
    }

    pub async fn sign(
        &self,
        request: SignRequest,
        deadline: Option<Instant>,
    ) -> Result<SignResponse, ApiError> {
        self.check_size(&request.message)?;
        let version = self.keys.version(&request.key, request.key_version).await?;
        let algorithm = version.key.algorithm();
        let work = SignWork { key: version.key, message: request.message };
        let signed = self.scheduler.sign(work, deadline);
        // The scheduler keeps deadlines only in its queue, and a card can hang.
        let signed = match deadline {
            None => signed.await?,
            Some(at) => (tokio::time::timeout_at(at.into(), signed).await)
                .map_err(|_| ApiError::deadline_exceeded())??,
        };
        self.metrics.signed(algorithm, signed.backend);
        Ok(SignResponse {
            signature: signed.signature.into(),
            key_version: version.number,
            algorithm: algorithm.to_string(),
        })
    }

    pub async fn verify(
        &self,
        request: VerifyRequest,
        deadline: Option<Instant>,
    ) -> Result<VerifyResponse, ApiError> {
        self.check_size(&request.message)?;
        let (key, key_version) = self.public_key(&request).await?;
        let algorithm = key.algorithm();
        if !request.allow_insecure {
            algorithm
                .require_secure()
                .map_err(|error| ApiError::new(ErrorReason::InsecureAlgorithm, error))?;
        }
        // An overlong signature would take room in the queue only to be rejected.
        let VerifyRequest { message, signature, .. } = request;
        let valid = signature.len() <= algorithm.max_signature_bytes()
            && self.scheduler.verify(VerifyWork { key, message, signature }, deadline).await?;
        self.metrics.verified(algorithm, valid);
        Ok(VerifyResponse { valid, key_version, algorithm: algorithm.to_string() })
    }

    /// The key that a request names or carries, and its version.
    async fn public_key(&self, request: &VerifyRequest) -> Result<(PublicKey, u32), ApiError> {
        let named = Some(&request.algorithm).filter(|name| !name.is_empty());
        let expected: Option<Algorithm> = named.map(|name| name.parse()).transpose()?;
        let invalid = |message: &str| Err(ApiError::new(ErrorReason::InvalidRequest, message));
        match &request.signer {
            None => invalid("the request names no key; set key or public_key"),
            Some(Signer::Key(name)) => {
                let version = self.keys.version(name, request.key_version).await?;
                let actual = version.key.algorithm();
                if let Some(expected) = expected.filter(|&expected| expected != actual) {
                    return invalid(&format!(
                        "key \"{name}\" is {actual}, not {expected}; check the key's name"
                    ));
                }
                Ok((version.key.public_key(), version.number))
            }
            Some(Signer::PublicKey(_)) if request.key_version != 0 => {
                invalid("a public_key has no versions; leave key_version out")
            }
            Some(Signer::PublicKey(bytes)) => {
                Ok((decode_public_key(bytes.clone(), expected).await?, 0))
            }
        }
    }

    fn check_size(&self, message: &[u8]) -> Result<(), ApiError> {
        let (len, limit) = (message.len(), self.limits.max_message_bytes as usize);
        if len <= limit {
            return Ok(());
        }
        let message = format!(
            "the message is {len} bytes, over the limit of {limit}; sign its digest, or raise the server's --max-message-bytes"
        );
        Err(ApiError::new(ErrorReason::MessageTooLarge, message))
    }
}

async fn decode_public_key(
    bytes: Bytes,
    algorithm: Option<Algorithm>,
) -> Result<PublicKey, ApiError> {
    let is_quick = bytes.len() <= QUICK_PUBLIC_KEY_BYTES;
    let decode = move || PublicKey::decode(&bytes, algorithm);
    let key = if is_quick { decode() } else { crate::keys::off_thread(decode).await? };
    key.map_err(|error| {
        ApiError::new(ErrorReason::InvalidPublicKey, format!("cannot read the public key: {error}"))
    })
}
