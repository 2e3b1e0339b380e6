//! The one path of every signature and verification, alone or in a batch:
//! policy, key, limits, admission, backend, audit, reply.

use bytes::Bytes;
use picnic_algorithms::{Algorithm, PublicKey};
use picnic_proto::v1::verify_request::Signer;
use picnic_proto::v1::{ErrorReason, SignRequest, SignResponse, VerifyRequest, VerifyResponse};
use picnic_scheduler::{SignWork, VerifyWork};
use sha2::{Digest, Sha256};

use crate::audit::Unwritable;
use crate::call::Call;
use crate::error::ApiError;
use crate::keys::Found;
use crate::service::off_thread;

/// Hashing or searching more than this would hold up a network thread.
const QUICK_BYTES: usize = 32 << 10;

pub async fn sign(call: Call, request: SignRequest) -> Result<SignResponse, ApiError> {
    let (service, name) = (&call.service, call.key(&request.key)?);
    let (found, key) = {
        let records = call.records()?;
        let found = Found::new(&records, &name, request.key_version)?.enabled()?;
        let key = found.private_key(&records)?;
        (found, key)
    };
    let message = input(&call, Some(&found), request.message, request.digest)?;
    if !service.vault.audit.is_writable() {
        return Err(Unwritable.into());
    }

    // The scheduler keeps deadlines only in its queue, and a card or a disk can hang.
    let work = service.scheduler.sign(SignWork { key, message: message.clone() }, call.deadline);
    let signed = call.in_time(work).await??;
    let mut event = call.event();
    found.describe(&mut event);
    event.message_sha256 = Some(on_bytes(message, sha256).await?);
    event.signature_sha256 = Some(sha256(&signed.signature));
    // A key that was disabled meanwhile, a revoked caller or a seal stops work that was waiting.
    Found::new(&*call.records()?, &name, found.number)?.enabled()?;
    call.in_time(call.record(event)).await??;

    service.metrics.signed(found.key.algorithm, signed.backend);
    Ok(SignResponse {
        signature: signed.signature.into(),
        key_version: found.number,
        algorithm: found.key.algorithm.to_string(),
    })
}

pub async fn verify(call: Call, request: VerifyRequest) -> Result<VerifyResponse, ApiError> {
    let (key, found) = public_key(&call, &request).await?;
    let message = input(&call, found.as_ref(), request.message, request.digest)?;
    let (algorithm, signature) = (key.algorithm(), request.signature);
    if !request.allow_insecure {
        algorithm
            .require_secure()
            .map_err(|error| ApiError::new(ErrorReason::InsecureAlgorithm, error))?;
    }
    // An overlong signature would take room in the queue only to be rejected.
    let valid = signature.len() <= algorithm.max_signature_bytes()
        && call
            .service
            .scheduler
            .verify(VerifyWork { key, message, signature }, call.deadline)
            .await?;
    call.service.metrics.verified(algorithm, valid);
    Ok(VerifyResponse {
        valid,
        key_version: found.map_or(0, |found| found.number),
        algorithm: algorithm.to_string(),
    })
}

/// The key that a request carries, or the one that it names.
async fn public_key(
    call: &Call,
    request: &VerifyRequest,
) -> Result<(PublicKey, Option<Found>), ApiError> {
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
            Ok((found.public_key()?, Some(found)))
        }
        Some(Signer::PublicKey(_)) if request.key_version != 0 => {
            Err(ApiError::invalid("a public_key has no versions; leave key_version out"))
        }
        Some(Signer::PublicKey(bytes)) => {
            let key =
                on_bytes(bytes.clone(), move |bytes| PublicKey::decode(bytes, expected)).await?;
            let unreadable = |error| {
                ApiError::new(
                    ErrorReason::InvalidPublicKey,
                    format!("cannot read the public key: {error}"),
                )
            };
            Ok((key.map_err(unreadable)?, None))
        }
    }
}

/// The bytes that the algorithm takes. A key never takes both kinds, or a digest could pass for a
/// message.
fn input(
    call: &Call,
    found: Option<&Found>,
    message: Bytes,
    digest: Bytes,
) -> Result<Bytes, ApiError> {
    let wrong = |message: String| Err(ApiError::new(ErrorReason::WrongInput, message));
    match found.map(|found| (&found.name, found.key.prehash)) {
        Some((name, Some(prehash)))
            if !message.is_empty() || digest.len() != prehash.digest_bytes() =>
        {
            let len = prehash.digest_bytes();
            return wrong(format!(
                "key \"{name}\" signs digests; send the {len} bytes of the message's {prehash} as digest, and no message"
            ));
        }
        Some((name, None)) if !digest.is_empty() => {
            return wrong(format!(
                "key \"{name}\" signs messages; send the message, and no digest"
            ));
        }
        None if !message.is_empty() && !digest.is_empty() => {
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

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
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
