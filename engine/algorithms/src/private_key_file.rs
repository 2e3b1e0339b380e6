//! Picnic private keys as PKCS#8, in Bouncy Castle's convention:
//! `SEQUENCE { INTEGER 0, SEQUENCE { OID }, OCTET STRING { OCTET STRING { raw key } } }`.

use picnic_scheme::SigningKey;
use pkcs8::PrivateKeyInfoRef;
use spki::der::asn1::{AnyRef, OctetStringRef};
use spki::der::{Decode, Encode};
use spki::{AlgorithmIdentifierRef, SubjectPublicKeyInfoRef};
use zeroize::Zeroizing;

use crate::key_file::DER_SEQUENCE;
use crate::{Error, armor, key_info};

const LABEL: &str = "PRIVATE KEY";

/// Why bytes are not a private key that can sign.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PrivateKeyError {
    /// The file is damaged, or holds something else.
    #[error("{0}; pass a PKCS#8 private key in PEM or DER form")]
    Malformed(String),
    /// The key is under a password.
    #[error("it is encrypted with a password; decrypt it first")]
    Encrypted,
    /// The key is of an algorithm that is not supported.
    #[error("its algorithm, OID {0}, is not supported; pass a Picnic key")]
    UnknownOid(String),
    /// The key fails its check, or its set never signs.
    #[error(transparent)]
    Key(#[from] Error),
}

pub(crate) fn pem(key: &SigningKey) -> Zeroizing<String> {
    Zeroizing::new(armor::encode(LABEL, &der(key)))
}

pub(crate) fn der(key: &SigningKey) -> Zeroizing<Vec<u8>> {
    let raw = key.to_bytes();
    let encode = || {
        let wrapped = Zeroizing::new(OctetStringRef::new(&raw)?.to_der()?);
        let algorithm = AlgorithmIdentifierRef { oid: key_info::oid(raw[0]), parameters: None };
        PrivateKeyInfoRef::new(algorithm, OctetStringRef::new(&wrapped)?).to_der()
    };
    Zeroizing::new(encode().expect("a key is far below DER's length limit"))
}

pub(crate) fn decode(file: &[u8]) -> Result<SigningKey, PrivateKeyError> {
    if let Ok(raw) = SigningKey::from_bytes(file) {
        return Ok(raw);
    }
    let bytes = armor::decode(file, LABEL).map_err(|problem| match problem {
        armor::Problem::WrongLabel(label) if label.starts_with("ENCRYPTED") => {
            PrivateKeyError::Encrypted
        }
        problem => PrivateKeyError::Malformed(problem.to_string()),
    })?;
    if bytes.first() == Some(&DER_SEQUENCE) {
        decode_der(&bytes)
    } else {
        Ok(SigningKey::from_bytes(&bytes)?)
    }
}

pub(crate) fn decode_der(der: &[u8]) -> Result<SigningKey, PrivateKeyError> {
    let malformed = |cause: &str| PrivateKeyError::Malformed(cause.to_owned());
    let info = PrivateKeyInfoRef::from_der(der).map_err(|error| {
        if SubjectPublicKeyInfoRef::from_der(der).is_ok() {
            malformed("it is a public key")
        } else if is_encrypted(der) {
            PrivateKeyError::Encrypted
        } else {
            malformed(&format!("it is not well-formed PKCS#8 ({error})"))
        }
    })?;
    let oid = info.algorithm.oid;
    let identifier =
        key_info::identifier(oid).ok_or_else(|| PrivateKeyError::UnknownOid(oid.to_string()))?;
    let raw = <&OctetStringRef>::from_der(info.private_key.as_bytes())
        .map_err(|_| malformed("the key is not wrapped in an OCTET STRING"))?
        .as_bytes();
    if raw.first() != Some(&identifier) || info.algorithm.parameters.is_some() {
        return Err(malformed("the key disagrees with its algorithm identifier"));
    }
    Ok(SigningKey::from_bytes(raw)?)
}

/// `EncryptedPrivateKeyInfo` is an algorithm identifier and an octet string.
fn is_encrypted(der: &[u8]) -> bool {
    let fields = |outer: AnyRef| {
        outer.sequence(|reader| {
            AlgorithmIdentifierRef::decode(reader)?;
            <&OctetStringRef>::decode(reader).map(drop)
        })
    };
    AnyRef::from_der(der).and_then(fields).is_ok()
}
