//! What a caller gives to be signed or verified.

use bytes::Bytes;
use picnic_algorithms::Prehash;
use picnic_x509::Digest;

use crate::error::ApiError;
use crate::names::KeyName;
use crate::reason::ErrorReason;
use crate::tasks::off_thread;

/// Hashing or searching more than this would hold up a network thread.
const QUICK_BYTES: usize = 32 << 10;

/// A message, or its digest. The other field is empty.
#[derive(Clone, Default)]
pub struct Input {
    /// The message, for a key that has no prehash.
    pub message: Bytes,
    /// The message's digest, for a key that has a prehash.
    pub digest: Bytes,
    /// With a digest to sign, what it is of, for approvers to see. It may be left out.
    pub preimage: Bytes,
}

impl Input {
    /// Returns the preimage, which is empty or else true.
    pub(super) async fn checked_preimage(
        &self,
        prehash: Option<Prehash>,
        limit: usize,
    ) -> Result<Bytes, ApiError> {
        let preimage = self.preimage.clone();
        if preimage.is_empty() {
            return Ok(preimage);
        } else if let Some(prehash) = prehash.filter(|_| preimage.len() <= limit) {
            let hash = move |bytes: &[u8]| Digest::from(prehash).of(bytes);
            if scan(preimage.clone(), hash).await? == self.digest {
                return Ok(preimage);
            }
        }
        let message = format!(
            "the preimage must be what the digest is of, in at most {limit} bytes; leave it out"
        );
        Err(ApiError::new(ErrorReason::WrongInput, message))
    }

    /// Returns the bytes that the algorithm takes. A key never takes both kinds, or a digest could
    /// pass for a message. `name` is `None` for a public key that the caller sent.
    pub(super) fn checked(
        self,
        name: Option<&KeyName>,
        prehash: Option<Prehash>,
        limit: usize,
    ) -> Result<Bytes, ApiError> {
        let Self {
            message, digest, ..
        } = self;
        let wrong = |message: String| Err(ApiError::new(ErrorReason::WrongInput, message));
        match (name, prehash) {
            (_, Some(prehash)) if !message.is_empty() || digest.len() != prehash.digest_bytes() => {
                let len = prehash.digest_bytes();
                let key = name.map_or("this public key".into(), |name| format!("key \"{name}\""));
                return wrong(format!(
                    "{key} signs digests; send the {len} bytes of the message's {prehash} as \
                     digest, and no message"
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
        let len = input.len();
        if len > limit {
            let message = format!(
                "the message is {len} bytes, over the limit of {limit}; use a key with a prehash, \
                 or raise the server's --max-message-bytes"
            );
            return Err(ApiError::new(ErrorReason::MessageTooLarge, message));
        }
        Ok(input)
    }
}

/// Runs `work` here if there are few bytes, and on another thread if there are many.
pub(super) async fn scan<T: Send + 'static>(
    bytes: Bytes,
    work: impl FnOnce(&[u8]) -> T + Send + 'static,
) -> Result<T, ApiError> {
    if bytes.len() <= QUICK_BYTES {
        Ok(work(&bytes))
    } else {
        off_thread(move || work(&bytes)).await
    }
}
