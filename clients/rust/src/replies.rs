//! What signing and verifying return. These types can gain fields without breaking programs.

use std::time::{Duration, SystemTime};

use picnic_proto::v1;

use crate::{Error, ErrorKind};

/// A signature.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signed {
    /// The bare signature.
    pub signature: Vec<u8>,
    /// The version of the key that signed.
    pub key_version: u32,
    /// The key's algorithm.
    pub algorithm: String,
}

impl Signed {
    pub(crate) fn new(reply: v1::SignResponse) -> Self {
        Self {
            signature: reply.signature.into(),
            key_version: reply.key_version,
            algorithm: reply.algorithm,
        }
    }
}

/// The key under which a signature is valid.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verified {
    /// Its version; none for a public key that came with the request.
    pub key_version: Option<u32>,
    /// Its algorithm.
    pub algorithm: String,
}

impl Verified {
    pub(crate) fn new(reply: v1::VerifyResponse) -> Result<Self, Error> {
        if !reply.valid {
            return Err(Error::new(
                ErrorKind::InvalidSignature,
                "the signature is not valid for this key and message",
            ));
        }
        Ok(Self {
            key_version: Some(reply.key_version).filter(|&version| version != 0),
            algorithm: reply.algorithm,
        })
    }
}

/// One public key in three forms.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PublicKey {
    /// The DER form in a `PUBLIC KEY` block.
    pub pem: String,
    /// An X.509 `SubjectPublicKeyInfo`.
    pub der: Vec<u8>,
    /// The algorithm's own encoding.
    pub raw: Vec<u8>,
    /// The version of the key.
    pub key_version: u32,
    /// Its algorithm.
    pub algorithm: String,
    /// The hash whose digests it signs, if it does not sign messages.
    pub prehash: Option<String>,
    /// Whether an approval rule applies to anything that is done with the key.
    pub guarded: bool,
}

impl PublicKey {
    pub(crate) fn new(reply: v1::GetPublicKeyResponse) -> Self {
        let v1::GetPublicKeyResponse {
            pem,
            der,
            raw,
            key_version,
            algorithm,
            prehash,
            guarded,
        } = reply;
        Self {
            pem,
            der: der.into(),
            raw: raw.into(),
            key_version,
            algorithm,
            prehash: present(prehash),
            guarded,
        }
    }
}

/// What a server supports.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// The algorithms, those that sign first.
    pub algorithms: Vec<AlgorithmInfo>,
    /// The longest message to sign or verify.
    pub max_message_bytes: usize,
    /// The most items in one batch.
    pub max_batch_items: usize,
    /// The longest encoded request, which bounds the sum of a batch's items.
    pub max_request_bytes: usize,
}

impl Capabilities {
    pub(crate) fn new(reply: v1::ListAlgorithmsResponse) -> Result<Self, Error> {
        let limits = reply.limits.ok_or_else(Error::malformed_reply)?;
        Ok(Self {
            algorithms: reply
                .algorithms
                .into_iter()
                .map(AlgorithmInfo::new)
                .collect(),
            max_message_bytes: limits.max_message_bytes as usize,
            max_batch_items: limits.max_batch_items as usize,
            max_request_bytes: limits.max_request_bytes as usize,
        })
    }
}

/// A signature algorithm.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AlgorithmInfo {
    /// Its name.
    pub name: String,
    /// Whether the server makes keys of it and signs with them.
    pub can_sign: bool,
    /// Whether its signatures reveal the private key.
    pub insecure: bool,
    /// The length of a raw public key.
    pub public_key_bytes: usize,
    /// The length of a raw private key.
    pub private_key_bytes: usize,
    /// The length of the longest signature.
    pub max_signature_bytes: usize,
    /// The bits of security that its designers claim against a classical computer.
    pub classical_security_bits: u32,
    /// The same against a quantum computer.
    pub quantum_security_bits: u32,
}

impl AlgorithmInfo {
    fn new(reply: v1::Algorithm) -> Self {
        Self {
            name: reply.name,
            can_sign: reply.can_sign,
            insecure: reply.insecure,
            public_key_bytes: reply.public_key_bytes as usize,
            private_key_bytes: reply.private_key_bytes as usize,
            max_signature_bytes: reply.max_signature_bytes as usize,
            classical_security_bits: reply.classical_security_bits,
            quantum_security_bits: reply.quantum_security_bits,
        }
    }
}

pub(crate) fn time(time: Option<impl TryInto<SystemTime>>) -> Result<SystemTime, Error> {
    time.and_then(|time| time.try_into().ok())
        .ok_or_else(Error::malformed_reply)
}

/// Protobuf sends an absent string as an empty one.
pub(crate) fn present(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

pub(crate) fn period(reply: Option<prost_types::Duration>) -> Result<Duration, Error> {
    (reply.and_then(|period| period.try_into().ok())).ok_or_else(Error::malformed_reply)
}
