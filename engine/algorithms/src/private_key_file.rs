//! Private keys as PKCS#8. Picnic's follow Bouncy Castle's convention:
//! `SEQUENCE { INTEGER 0, SEQUENCE { OID }, OCTET STRING { OCTET STRING { raw key } } }`.

use picnic_scheme::SigningKey;
use pkcs8::PrivateKeyInfoRef;
use spki::der::asn1::{AnyRef, OctetStringRef};
use spki::der::{Decode, Encode};
use spki::{AlgorithmIdentifierRef, SubjectPublicKeyInfoRef};
use zeroize::Zeroizing;

use crate::key_file::DER_SEQUENCE;
use crate::keys::Private;
use crate::standard::{self, STANDARDS, Standard, unknown_oid};
use crate::{Error, PrivateKey, armor, key_info};

const LABEL: &str = "PRIVATE KEY";
const SEC1_LABEL: &str = "EC PRIVATE KEY";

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
    #[error("its algorithm, OID {0}, is not one that signs here; `picnic algorithms` lists those")]
    UnknownOid(String),
    /// The key fails its check, or its set never signs.
    #[error(transparent)]
    Key(#[from] Error),
}

impl From<picnic_scheme::Error> for PrivateKeyError {
    fn from(error: picnic_scheme::Error) -> Self {
        Self::Key(error.into())
    }
}

pub(crate) fn pem(key: &PrivateKey) -> Zeroizing<String> {
    Zeroizing::new(armor::encode(LABEL, &der(key)))
}

pub(crate) fn der(key: &PrivateKey) -> Zeroizing<Vec<u8>> {
    let encode = || {
        let inner = match &key.0 {
            Private::Picnic(_) => OctetStringRef::new(&key.to_raw())
                .ok()?
                .to_der()
                .ok()?
                .into(),
            Private::Standard(key) => key.inner_der()?,
        };
        let algorithm = key_info::algorithm_identifier(key.algorithm());
        PrivateKeyInfoRef::new(algorithm, OctetStringRef::new(&inner).ok()?)
            .to_der()
            .ok()
    };
    Zeroizing::new(encode().expect("a key is far below DER's length limit"))
}

pub(crate) fn decode(file: &[u8]) -> Result<PrivateKey, PrivateKeyError> {
    if let Ok(raw) = SigningKey::from_bytes(file) {
        return Ok(raw.into());
    }
    let contents = armor::decode(file, LABEL)
        .or_else(|problem| armor::decode(file, SEC1_LABEL).map_err(|_| problem));
    let bytes = contents.map_err(|problem| PrivateKeyError::Malformed(problem.to_string()));
    let key = bytes.and_then(|bytes| match bytes.first() {
        Some(&DER_SEQUENCE) => decode_der(&bytes),
        _ => Ok(SigningKey::from_bytes(&bytes)?.into()),
    });
    // The word is in the label of PKCS#8, and in a header of OpenSSL's older form.
    key.map_err(|error| match armor::text(file) {
        text if text.contains("ENCRYPTED") => PrivateKeyError::Encrypted,
        _ => error,
    })
}

pub(crate) fn decode_der(der: &[u8]) -> Result<PrivateKey, PrivateKeyError> {
    let malformed = |cause: &str| PrivateKeyError::Malformed(cause.to_owned());
    let read = |facts, inner| {
        standard::Private::from_der(facts, der, inner).map(|key| PrivateKey(Private::Standard(key)))
    };
    let info = match PrivateKeyInfoRef::from_der(der) {
        Ok(info) => info,
        Err(_) if SubjectPublicKeyInfoRef::from_der(der).is_ok() => {
            return Err(malformed("it is a public key"));
        }
        Err(_) if is_encrypted(der) => return Err(PrivateKeyError::Encrypted),
        Err(error) => {
            let mut curves = STANDARDS.iter().filter(|facts| facts.is_ecdsa());
            let sec1 = curves.find_map(|facts| read(facts, der).ok());
            return sec1.ok_or_else(|| {
                malformed(&format!(
                    "it is not well-formed PKCS#8 ({error}), nor SEC 1 on P-256 or P-384"
                ))
            });
        }
    };
    if let Some(facts) = Standard::identified_by(&info.algorithm) {
        return Ok(read(facts, info.private_key.as_bytes())?);
    }
    let identifier = key_info::identifier(info.algorithm.oid)
        .ok_or_else(|| PrivateKeyError::UnknownOid(unknown_oid(&info.algorithm)))?;
    let raw = <&OctetStringRef>::from_der(info.private_key.as_bytes())
        .map_err(|_| malformed("the key is not wrapped in an OCTET STRING"))?
        .as_bytes();
    if raw.first() != Some(&identifier) || info.algorithm.parameters.is_some() {
        return Err(malformed("the key disagrees with its algorithm identifier"));
    }
    Ok(SigningKey::from_bytes(raw)?.into())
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
