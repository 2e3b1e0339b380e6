//! One signature or verification, from its start to its end.

use std::sync::Arc;

use cryptoki_sys::*;
use picnic_algorithms::{Hasher, Prehash};
use picnic_client::KeyRef;
use picnic_x509::{ecdsa_from_der, ecdsa_to_der};

use crate::error::{Result, report, require};
use crate::objects::{Key, Object};
use crate::remote::Remote;

/// The standard's limit for `CKM_ECDSA`. Anything longer is surely a message, of which only the
/// start would be signed.
const MAX_ECDSA_DIGEST_BYTES: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Sign,
    Verify,
}

pub struct Operation {
    key: Arc<Key>,
    input: Input,
    pub is_in_parts: bool,
}

enum Input {
    Whole(Vec<u8>),
    Hashed(Box<Hasher>),
}

impl Operation {
    pub fn new(purpose: Purpose, object: &Object, mechanism: CK_MECHANISM_TYPE) -> Result<Self> {
        let key = object.key.clone();
        let class = if purpose == Purpose::Sign {
            CKO_PRIVATE_KEY
        } else {
            CKO_PUBLIC_KEY
        };
        require(object.class != CKO_CERTIFICATE, CKR_KEY_HANDLE_INVALID)?;
        require(
            key.token.mechanisms.contains(&mechanism),
            CKR_MECHANISM_INVALID,
        )?;
        require(object.class == class, CKR_KEY_FUNCTION_NOT_PERMITTED)?;
        if !key.mechanisms().contains(&mechanism) {
            let hash = key.ecdsa_hash().map_or("", Prehash::name);
            let advice = match (key.rsa_scheme(), mechanism) {
                (Some(scheme), _) => scheme.advice(mechanism),
                (None, CKM_ECDSA) => {
                    format!("signs messages; for CKM_ECDSA, create a key with --prehash {hash}")
                }
                (None, _) => format!("signs only with {hash}"),
            };
            return Err(report(
                CKR_MECHANISM_INVALID,
                format!("key {:?} {advice}", key.name),
            ));
        }
        let hash = match mechanism {
            CKM_ECDSA_SHA256 => Some(Prehash::Sha256),
            CKM_ECDSA_SHA384 => Some(Prehash::Sha384),
            CKM_ECDSA_SHA512 => Some(Prehash::Sha512),
            _ => (key.rsa_scheme())
                .filter(|scheme| mechanism == scheme.for_messages())
                .map(|scheme| scheme.hash),
        };
        let input = match hash.filter(|_| key.prehash.is_some()) {
            Some(hash) => Input::Hashed(hash.hasher().into()),
            None => Input::Whole(Vec::new()),
        };
        Ok(Self {
            key,
            input,
            is_in_parts: false,
        })
    }

    pub fn add(&mut self, part: &[u8]) -> Result {
        let Key {
            name,
            max_message_bytes,
            ..
        } = &*self.key;
        match &mut self.input {
            Input::Hashed(hasher) => hasher.update(part),
            Input::Whole(whole) if whole.len() + part.len() <= *max_message_bytes => {
                whole.extend(part)
            }
            Input::Whole(_) => {
                let cause = format!(
                    "key {name:?} takes at most {max_message_bytes} bytes; use a key with a \
                     prehash"
                );
                return Err(report(CKR_DATA_LEN_RANGE, cause));
            }
        }
        Ok(())
    }

    pub fn max_signature_bytes(&self) -> usize {
        self.scalar_bytes()
            .map_or(self.key.algorithm.max_signature_bytes(), |bytes| 2 * bytes)
    }

    pub fn sign(self, remote: &Remote) -> Result<Vec<u8>> {
        self.key
            .placeholder_warning
            .give(&self.key.name, self.key.public.key_version);
        let scalar_bytes = self.scalar_bytes();
        let (key, input) = self.finish()?;
        let signature = remote
            .call(async |client| client.sign(key, input).await)?
            .signature;
        match scalar_bytes {
            Some(bytes) => ecdsa_from_der(&signature, bytes).ok_or(CKR_DEVICE_ERROR),
            None => Ok(signature),
        }
    }

    pub fn verify(self, remote: &Remote, signature: &[u8]) -> Result {
        require(
            signature.len() <= self.max_signature_bytes(),
            CKR_SIGNATURE_LEN_RANGE,
        )?;
        let signature = match self.scalar_bytes() {
            // The standard lets both halves leave out the same number of leading zeros.
            Some(_) => ecdsa_to_der(signature).ok_or(CKR_SIGNATURE_LEN_RANGE)?,
            None => signature.to_vec(),
        };
        let (key, input) = self.finish()?;
        remote
            .call(async |client| client.verify(key, input, signature).await)
            .map(drop)
    }

    /// Of ECDSA, whose signature here is `r ‖ s`, and DER on the server.
    fn scalar_bytes(&self) -> Option<usize> {
        (self.key.token.key_type == CKK_EC).then(|| self.key.algorithm.private_key_bytes())
    }

    fn finish(self) -> Result<(KeyRef, Vec<u8>)> {
        let key = KeyRef::version(&self.key.name, self.key.public.key_version);
        let scalar_bytes = self.scalar_bytes();
        let input = match (self.input, self.key.rsa_scheme()) {
            (Input::Whole(whole), Some(scheme)) if self.key.prehash.is_some() => {
                scheme.digest_in(&whole)?
            }
            (Input::Whole(whole), _) => whole,
            (Input::Hashed(hasher), _) => hasher.finish(),
        };
        Ok(match (self.key.prehash, scalar_bytes) {
            (None, _) => (key, input),
            (Some(_), None) => (key.prehashed(), input),
            (Some(prehash), Some(bytes)) => (key.prehashed(), fit_digest(input, prehash, bytes)?),
        })
    }
}

/// Gives a digest of any length the one length that the server takes for an ECDSA key.
///
/// ECDSA reads the first `scalar_bytes` of a digest as a number, or all of a shorter digest. A key's
/// prehash is never shorter than that, so the result stands for the same number.
fn fit_digest(digest: Vec<u8>, prehash: Prehash, scalar_bytes: usize) -> Result<Vec<u8>> {
    if !(1..=MAX_ECDSA_DIGEST_BYTES).contains(&digest.len()) {
        let cause = format!(
            "CKM_ECDSA takes a digest of 1 to {MAX_ECDSA_DIGEST_BYTES} bytes, not {}; hash the \
             message first, or use a mechanism such as CKM_ECDSA_SHA256",
            digest.len()
        );
        return Err(report(CKR_DATA_LEN_RANGE, cause));
    }
    let mut fitted = vec![0; scalar_bytes.saturating_sub(digest.len())];
    fitted.extend(digest);
    fitted.resize(prehash.digest_bytes(), 0);
    Ok(fitted)
}
