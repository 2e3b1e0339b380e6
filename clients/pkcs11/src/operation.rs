//! One signature or verification, from its start to its end.

use std::sync::Arc;

use cryptoki_sys::*;
use picnic_algorithms::Hasher;
use picnic_client::KeyRef;
use x509_cert::der::asn1::UintRef;
use x509_cert::der::{Decode, Encode};

use crate::error::{Result, report, require};
use crate::objects::{Key, Object};
use crate::remote::Remote;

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
        key.token.mechanism_info(mechanism)?;
        require(object.class == class, CKR_KEY_FUNCTION_NOT_PERMITTED)?;
        if let Some(hash) = key
            .ecdsa_hash()
            .filter(|_| !key.mechanisms().contains(&mechanism))
        {
            let advice = match mechanism {
                CKM_ECDSA => {
                    format!("signs messages; for CKM_ECDSA, create a key with --prehash {hash}")
                }
                _ => format!("signs only with {hash}"),
            };
            return Err(report(
                CKR_MECHANISM_INVALID,
                format!("key {:?} {advice}", key.name),
            ));
        }
        let input = match key
            .prehash
            .filter(|_| key.token.key_type == CKK_EC && mechanism != CKM_ECDSA)
        {
            Some(prehash) => Input::Hashed(prehash.hasher().into()),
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
        let scalar_bytes = self.scalar_bytes();
        let (key, input) = self.finish();
        let signature = remote
            .call(async |client| client.sign(key, input).await)?
            .signature;
        match scalar_bytes {
            Some(bytes) => from_der(&signature, bytes).ok_or(CKR_DEVICE_ERROR),
            None => Ok(signature),
        }
    }

    pub fn verify(self, remote: &Remote, signature: &[u8]) -> Result {
        require(
            signature.len() <= self.max_signature_bytes(),
            CKR_SIGNATURE_LEN_RANGE,
        )?;
        let signature = match self.scalar_bytes() {
            Some(bytes) if signature.len() != 2 * bytes => return Err(CKR_SIGNATURE_LEN_RANGE),
            Some(bytes) => to_der(signature.split_at(bytes)).ok_or(CKR_SIGNATURE_INVALID)?,
            None => signature.to_vec(),
        };
        let (key, input) = self.finish();
        remote
            .call(async |client| client.verify(key, input, signature).await)
            .map(drop)
    }

    /// Of ECDSA, whose signature here is `r ‖ s`, and DER on the server.
    fn scalar_bytes(&self) -> Option<usize> {
        (self.key.token.key_type == CKK_EC).then(|| self.key.algorithm.private_key_bytes())
    }

    fn finish(self) -> (KeyRef, Vec<u8>) {
        let key = KeyRef::version(&self.key.name, self.key.public.key_version);
        let input = match self.input {
            Input::Whole(whole) => whole,
            Input::Hashed(hasher) => hasher.finish(),
        };
        (
            if self.key.prehash.is_some() {
                key.prehashed()
            } else {
                key
            },
            input,
        )
    }
}

fn from_der(signature: &[u8], bytes: usize) -> Option<Vec<u8>> {
    let padded = |number: UintRef| {
        Some(
            [
                &vec![0; bytes.checked_sub(number.as_bytes().len())?],
                number.as_bytes(),
            ]
            .concat(),
        )
    };
    let [r, s] = Vec::<UintRef>::from_der(signature).ok()?.try_into().ok()?;
    Some([padded(r)?, padded(s)?].concat())
}

fn to_der((r, s): (&[u8], &[u8])) -> Option<Vec<u8>> {
    [UintRef::new(r).ok()?, UintRef::new(s).ok()?].to_der().ok()
}
