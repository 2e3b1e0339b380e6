//! The one path of every signature and verification, alone, in a batch or for a CA:
//! policy, key, limits, admission, backend, audit, reply.

use std::time::{Duration, Instant};

use bytes::Bytes;
use picnic_algorithms::{Algorithm, Prehash, PrivateKey, PublicKey};
use picnic_audit::{Event, Unwritable, sha256};
use picnic_proto::v1::verify_request::Signer;
use picnic_proto::v1::{ErrorReason, SignRequest, SignResponse, VerifyRequest, VerifyResponse};
use picnic_scheduler::{Operation, SignWork, Verified, VerifyWork};
use picnic_store::Records;

use crate::call::Call;
use crate::error::ApiError;
use crate::keys::Found;
use crate::names::KeyName;
use crate::service::off_thread;

/// Hashing or searching more than this would hold up a network thread.
const QUICK_BYTES: usize = 32 << 10;
/// After a record that took longer, the right to sign is checked once more.
const QUICK_RECORD: Duration = Duration::from_millis(100);

/// A key that is about to sign.
pub struct SigningKey {
    pub private: PrivateKey,
    name: KeyName,
    number: u32,
    /// Nothing for the key of a new CA, which is stored once it has signed.
    stored_for: Option<KeyUse>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyUse {
    Plain,
    Ca,
}

impl SigningKey {
    pub fn new(records: &Records, found: &Found, usage: KeyUse) -> Result<Self, ApiError> {
        check_use(found, usage)?;
        let private = found.private_key(records)?;
        let private = if found.key.prehash.is_some() { private.prehashed() } else { private };
        Ok(Self {
            private,
            name: found.name.clone(),
            number: found.number,
            stored_for: Some(usage),
        })
    }

    pub fn unstored(name: &KeyName, private: PrivateKey) -> Self {
        Self { private, name: name.clone(), number: 1, stored_for: None }
    }
}

/// Any bytes could be the body of a certificate.
fn check_use(found: &Found, usage: KeyUse) -> Result<(), ApiError> {
    if found.key.ca_only && usage == KeyUse::Plain {
        let message = format!(
            "key \"{}\" is a CA's, and signs only through `picnic ca`; use another key",
            found.name
        );
        return Err(ApiError::new(ErrorReason::KeyReservedForCa, message));
    }
    Ok(())
}

pub async fn sign(call: Call, request: SignRequest) -> Result<SignResponse, ApiError> {
    let name = call.key(&request.key)?;
    let (found, key) = {
        let records = call.records()?;
        let found = Found::new(&records, &name, request.key_version)?.enabled()?;
        let key = SigningKey::new(&records, &found, KeyUse::Plain)?;
        (found, key)
    };
    let input = input(&call, Some(&name), found.key.prehash, request.message, request.digest)?;
    Ok(SignResponse {
        signature: sign_with(&call, key, input, call.event()).await?.into(),
        key_version: found.number,
        algorithm: found.key.algorithm.to_string(),
    })
}

/// Returns the signature once `event` has recorded it.
pub async fn sign_with(
    call: &Call,
    key: SigningKey,
    input: Bytes,
    mut event: Event,
) -> Result<Vec<u8>, ApiError> {
    let (service, SigningKey { private, name, number, stored_for }) = (&call.service, key);
    if !service.vault.audit.is_writable() {
        return Err(Unwritable.into());
    }
    // The scheduler keeps deadlines only in its queue, and a card or a disk can hang.
    let algorithm = private.algorithm();
    let queued = check_room(call, algorithm, Operation::Sign)?;
    let work =
        service.scheduler.sign(SignWork { key: private, message: input.clone() }, call.deadline);
    let signed = call.in_time(work).await??;
    call.trace.ran(algorithm, queued, &signed.batch);
    (event.key, event.key_version) = (Some(name.to_string()), Some(number));
    event.algorithm = Some(algorithm.name());
    event.message_sha256 = Some(on_bytes(input, sha256).await?);
    event.signature_sha256 = Some(sha256(&signed.signature));
    // A key that was disabled meanwhile, a revoked caller or a seal stops work that was waiting.
    let check = || {
        let records = call.records()?;
        stored_for.map_or(Ok(()), |usage| {
            check_use(&Found::new(&records, &name, number)?.enabled()?, usage)
        })
    };
    let checked = check().map(|()| Instant::now())?;
    call.in_time(call.record(event)).await??;
    if checked.elapsed() > QUICK_RECORD {
        check()?;
    }
    service.metrics.signed(algorithm, signed.batch.backend);
    Ok(signed.signature)
}

pub async fn verify(call: Call, request: VerifyRequest) -> Result<VerifyResponse, ApiError> {
    let (key, prehash, found) = public_key(&call, &request).await?;
    let key = if request.digest.is_empty() { key } else { key.prehashed() };
    let name = found.as_ref().map(|found| &found.name);
    let message = input(&call, name, prehash, request.message, request.digest)?;
    let (algorithm, signature) = (key.algorithm(), request.signature);
    if !request.allow_insecure {
        algorithm
            .require_secure()
            .map_err(|error| ApiError::new(ErrorReason::InsecureAlgorithm, error))?;
    }
    // An overlong signature would take room in the queue only to be rejected.
    let valid = signature.len() <= algorithm.max_signature_bytes() && {
        let queued = check_room(&call, algorithm, Operation::Verify)?;
        let work = VerifyWork { key, message, signature };
        let Verified { valid, batch } = call.service.scheduler.verify(work, call.deadline).await?;
        call.trace.ran(algorithm, queued, &batch);
        valid
    };
    call.service.metrics.verified(algorithm, valid);
    Ok(VerifyResponse {
        valid,
        key_version: found.map_or(0, |found| found.number),
        algorithm: algorithm.to_string(),
    })
}

/// Sheds a call that would only wait for its deadline. A batch paces itself. Returns the time.
fn check_room(
    call: &Call,
    algorithm: Algorithm,
    operation: Operation,
) -> Result<Instant, ApiError> {
    if let Some(deadline) = call.deadline.filter(|_| !call.is_batch_item) {
        call.service.scheduler.check_room(algorithm, operation, deadline)?;
    }
    Ok(Instant::now())
}

/// The key that a request carries, or the one that it names, with its prehash where that is known.
async fn public_key(
    call: &Call,
    request: &VerifyRequest,
) -> Result<(PublicKey, Option<Prehash>, Option<Found>), ApiError> {
    let named = Some(&request.algorithm).filter(|name| !name.is_empty());
    let expected: Option<Algorithm> = named.map(|name| name.parse()).transpose()?;
    match &request.signer {
        None => Err(ApiError::invalid("the request names no key; set key or public_key")),
        Some(Signer::Key(name)) => {
            let name = call.key(name)?;
            let found = Found::new(&*call.records()?, &name, request.key_version)?.enabled()?;
            let actual = found.key.algorithm;
            if let Some(expected) = expected.filter(|&expected| expected != actual) {
                return Err(ApiError::invalid(format!(
                    "key \"{name}\" is {actual}, not {expected}; check the key's name"
                )));
            }
            Ok((found.public_key()?, found.key.prehash, Some(found)))
        }
        Some(Signer::PublicKey(_)) if request.key_version != 0 => {
            Err(ApiError::invalid("a public_key has no versions; leave key_version out"))
        }
        Some(Signer::PublicKey(bytes)) => {
            let read = move |bytes: &[u8]| {
                let key = PublicKey::decode(bytes, expected).map_err(unreadable)?;
                Ok((key, Prehash::of_key_file(bytes).map_err(unreadable)?, None))
            };
            on_bytes(bytes.clone(), read).await?
        }
    }
}

fn unreadable(error: impl std::fmt::Display) -> ApiError {
    ApiError::new(ErrorReason::InvalidPublicKey, format!("cannot read the public key: {error}"))
}

/// The bytes that the algorithm takes. A key never takes both kinds, or a digest could pass for a
/// message.
fn input(
    call: &Call,
    name: Option<&KeyName>,
    prehash: Option<Prehash>,
    message: Bytes,
    digest: Bytes,
) -> Result<Bytes, ApiError> {
    let wrong = |message: String| Err(ApiError::new(ErrorReason::WrongInput, message));
    match (name, prehash) {
        (_, Some(prehash)) if !message.is_empty() || digest.len() != prehash.digest_bytes() => {
            let len = prehash.digest_bytes();
            let key = name.map_or("this public key".into(), |name| format!("key \"{name}\""));
            return wrong(format!(
                "{key} signs digests; send the {len} bytes of the message's {prehash} as digest, and no message"
            ));
        }
        (Some(name), None) if !digest.is_empty() => {
            return wrong(format!(
                "key \"{name}\" signs messages; send the message, and no digest"
            ));
        }
        (None, None) if !message.is_empty() && !digest.is_empty() => {
            return wrong("send a message or a digest, not both".to_owned());
        }
        _ => (),
    }
    let input = if digest.is_empty() { message } else { digest };
    let (len, limit) = (input.len(), call.service.limits.max_message_bytes as usize);
    if len > limit {
        let message = format!(
            "the message is {len} bytes, over the limit of {limit}; use a key with a prehash, or raise the server's --max-message-bytes"
        );
        return Err(ApiError::new(ErrorReason::MessageTooLarge, message));
    }
    Ok(input)
}

async fn on_bytes<T: Send + 'static>(
    bytes: Bytes,
    work: impl FnOnce(&[u8]) -> T + Send + 'static,
) -> Result<T, ApiError> {
    if bytes.len() <= QUICK_BYTES {
        Ok(work(&bytes))
    } else {
        off_thread(move || work(&bytes)).await
    }
}
