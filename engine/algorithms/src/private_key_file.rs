//! Private keys as PKCS#8. Picnic's follow Bouncy Castle's convention:
//! `SEQUENCE { INTEGER 0, SEQUENCE { OID }, OCTET STRING { OCTET STRING { raw key } } }`.

use const_oid::db::rfc5912::{ID_EC_PUBLIC_KEY, ID_RSASSA_PSS};
use picnic_scheme::SigningKey;
use pkcs8::PrivateKeyInfoRef;
use spki::der::asn1::{AnyRef, OctetStringRef};
use spki::der::{Decode, Encode, Tagged};
use spki::{AlgorithmIdentifierRef, SubjectPublicKeyInfoRef};
use zeroize::Zeroizing;

use crate::key_file::DER_SEQUENCE;
use crate::keys::Private;
use crate::standard::{self, STANDARDS, Standard, rsa, unknown_oid};
use crate::{Algorithm, Engine, Error, PrivateKey, RsaPadding, armor, key_info};

const LABEL: &str = "PRIVATE KEY";
/// Those of PKCS#8, SEC 1 and PKCS#1.
const LABELS: [&str; 3] = [LABEL, "EC PRIVATE KEY", "RSA PRIVATE KEY"];
const ATTRIBUTES_TAG: u32 = 0;
/// Starts the line above an RSA key that says `pss`.
const PADDING_NOTE: &str = "Padding:";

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

/// Other programs get the identifier that the public key has, so a note keeps the padding.
pub(crate) fn pem(key: &PrivateKey) -> Zeroizing<String> {
    let der = encode(key, key_info::algorithm_identifier(key.algorithm()));
    let block = Zeroizing::new(armor::encode(LABEL, &der));
    match key.algorithm().rsa_padding() {
        Some(RsaPadding::Pss) => Zeroizing::new([PADDING_NOTE, " pss\n", &block].concat()),
        Some(RsaPadding::Pkcs1) | None => block,
    }
}

/// DER has no place for a note, so a key for PSS has the identifier of RFC 4055.
pub(crate) fn der(key: &PrivateKey) -> Zeroizing<Vec<u8>> {
    let identifier = match key.algorithm().rsa_padding() {
        Some(RsaPadding::Pss) => AlgorithmIdentifierRef {
            oid: ID_RSASSA_PSS,
            parameters: None,
        },
        Some(RsaPadding::Pkcs1) | None => key_info::algorithm_identifier(key.algorithm()),
    };
    encode(key, identifier)
}

fn encode(key: &PrivateKey, algorithm: AlgorithmIdentifierRef) -> Zeroizing<Vec<u8>> {
    let encode = || {
        let inner = match &key.0 {
            Private::Picnic(_) => OctetStringRef::new(&key.to_raw())
                .ok()?
                .to_der()
                .ok()?
                .into(),
            Private::Standard(key) => key.inner_der()?,
        };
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
    let contents = armor::decode_any(file, &LABELS);
    let bytes = contents.map_err(|problem| PrivateKeyError::Malformed(problem.to_string()));
    let key = bytes.and_then(|bytes| match bytes.first() {
        Some(&DER_SEQUENCE) => {
            decode_der(&bytes).or_else(|error| decode_loose(&bytes).ok_or(error))
        }
        _ => Ok(SigningKey::from_bytes(&bytes)?.into()),
    });
    // The word is in the label of PKCS#8, and in a header of OpenSSL's older form.
    let key = key.map_err(|error| match armor::text(file) {
        text if text.contains("ENCRYPTED") => PrivateKeyError::Encrypted,
        _ => error,
    })?;
    match (key.algorithm(), armor::note(file, PADDING_NOTE)) {
        (Algorithm::Rsa(..), Some(name)) if name.eq_ignore_ascii_case("pss") => {
            decode_rsa(&key.to_raw(), RsaPadding::Pss)
        }
        (Algorithm::Rsa(..), Some(_)) => Err(Error::Key(format!(
            "its {PADDING_NOTE:?} line does not say pss; remove that line for PKCS#1 v1.5"
        ))
        .into()),
        _ => Ok(key),
    }
}

/// Reads the PKCS#8 of a standard algorithm as some libraries wrongly write it: with a NULL for no
/// parameters, a version that does not go with its public key, or an explicit tag on that key.
fn decode_loose(der: &[u8]) -> Option<PrivateKey> {
    let fields = Vec::<AnyRef>::from_der(der).ok()?;
    let [version, algorithm, secret, ref others @ ..] = fields[..] else {
        return None;
    };
    let mut algorithm: AlgorithmIdentifierRef = algorithm.decode_as().ok()?;
    algorithm.parameters.take_if(|any| any.is_null());
    if version.decode_as::<u8>().ok()? > 1 || key_info::identifier(algorithm.oid).is_some() {
        return None;
    }
    let strict = PrivateKeyInfoRef::new(algorithm, secret.decode_as().ok()?).to_der();
    let key = decode_der(&Zeroizing::new(strict.ok()?)).ok()?;
    let public = key.public_key().to_raw();
    let fits = |field: &AnyRef| match field.tag().number().value() {
        _ if !field.tag().is_context_specific() => false,
        ATTRIBUTES_TAG => true,
        _ => field.value().ends_with(&public),
    };
    others.iter().all(fits).then_some(key)
}

fn decode_rsa(raw: &[u8], padding: RsaPadding) -> Result<PrivateKey, PrivateKeyError> {
    let algorithm = rsa::of_private_key(raw, padding).map_err(Error::Key)?;
    let key = PrivateKey::from_raw(algorithm, raw)?;
    // The library does not test the primes, and a wrong one would later look like a hardware fault.
    let cause = "the RSA key makes wrong signatures, so its numbers are not right; make a new one";
    Engine::best()
        .sign(&key, b"")
        .map_err(|_| Error::Key(cause.to_owned()))?;
    Ok(key)
}

pub(crate) fn decode_der(der: &[u8]) -> Result<PrivateKey, PrivateKeyError> {
    let malformed = |cause: &str| PrivateKeyError::Malformed(cause.to_owned());
    let read = |facts, inner| {
        standard::Private::from_der(facts, der, inner).map(|key| PrivateKey(Private::Standard(key)))
    };
    let on_either_curve = || {
        let mut curves = STANDARDS.iter().filter(|facts| facts.is_ecdsa());
        curves.find_map(|facts| read(facts, der).ok())
    };
    let info = match PrivateKeyInfoRef::from_der(der) {
        Ok(info) => info,
        Err(_)
            if SubjectPublicKeyInfoRef::from_der(der).is_ok()
                || rsa::public_numbers(der).is_some() =>
        {
            return Err(malformed("it is a public key"));
        }
        Err(_) if is_encrypted(der) => return Err(PrivateKeyError::Encrypted),
        Err(_) if rsa::is_private_key(der) => return decode_rsa(der, RsaPadding::Pkcs1),
        Err(error) => {
            return on_either_curve().ok_or_else(|| {
                malformed(&format!(
                    "it is not well-formed PKCS#8 ({error}), PKCS#1, or SEC 1 on P-256 or P-384"
                ))
            });
        }
    };
    if let Some(facts) = Standard::identified_by(&info.algorithm) {
        return Ok(read(facts, info.private_key.as_bytes())?);
    }
    if let Some(padding) = rsa::padding_of(&info.algorithm).map_err(Error::Key)? {
        return decode_rsa(info.private_key.as_bytes(), padding);
    }
    // The library knows a curve by its numbers too, where a file spells them out.
    if info.algorithm.oid == ID_EC_PUBLIC_KEY
        && let Some(key) = on_either_curve()
    {
        return Ok(key);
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
