//! Keys as X.509 `SubjectPublicKeyInfo`. Picnic's follow Bouncy Castle's convention:
//! `SEQUENCE { SEQUENCE { OID }, BIT STRING { OCTET STRING { raw key } } }`.

use picnic_scheme::ParameterSet;
use spki::der::asn1::{BitStringRef, OctetStringRef};
use spki::der::{Decode, Encode};
use spki::{AlgorithmIdentifierRef, ObjectIdentifier, SubjectPublicKeyInfoRef};

use crate::algorithm::Family;
use crate::key_file::{decode_raw, decode_rsa};
use crate::standard::{Standard, rsa, unknown_oid};
use crate::{Algorithm, DecodeError, PublicKey};

/// A key's OID is one of these two arcs, then the key's identifier byte.
const BOUNCY_CASTLE_KEYS: ObjectIdentifier =
    ObjectIdentifier::new_unwrap("1.3.6.1.4.1.22554.2.6.1");
/// For the `-ds` sets. The arc is the UUID 899f679a-f74b-43cb-94aa-ead7854c55f4 under the root that
/// Microsoft keeps for self-assignment; under 2.25 it would be one number too large for Go and Rust.
const OUR_KEYS: ObjectIdentifier = ObjectIdentifier::new_unwrap(
    "1.2.840.113556.1.8000.2554.35231.26522.63307.17355.38058.15390597.5002740.1",
);
const OPEN_QUANTUM_SAFE_KEYS: ObjectIdentifier =
    ObjectIdentifier::new_unwrap("1.3.6.1.4.1.311.89.2.1");

pub(crate) fn oid(identifier: u8) -> ObjectIdentifier {
    let arc = if identifier < 0x80 {
        BOUNCY_CASTLE_KEYS
    } else {
        OUR_KEYS
    };
    arc.push_arc(identifier.into())
        .expect("both arcs have room for one more number")
}

/// The identifier byte of the keys that `found` names.
pub(crate) fn identifier(found: ObjectIdentifier) -> Option<u8> {
    ParameterSet::all()
        .map(ParameterSet::identifier)
        .find(|&id| oid(id) == found)
}

pub(crate) fn algorithm_identifier(algorithm: Algorithm) -> AlgorithmIdentifierRef<'static> {
    match algorithm.family() {
        Family::Picnic(set) => AlgorithmIdentifierRef {
            oid: oid(set.identifier()),
            parameters: None,
        },
        Family::Standard(facts) => facts.identifier(),
    }
}

pub(crate) fn encode(key: &PublicKey) -> Vec<u8> {
    let encode = || {
        let mut bits = key.to_raw();
        if let Algorithm::Picnic(_) = key.algorithm() {
            bits = OctetStringRef::new(&bits)?.to_der()?;
        }
        SubjectPublicKeyInfoRef {
            algorithm: algorithm_identifier(key.algorithm()),
            subject_public_key: BitStringRef::from_bytes(&bits)?,
        }
        .to_der()
    };
    encode().expect("a key is far below DER's length limit")
}

pub(crate) fn decode(der: &[u8], expected: Option<Algorithm>) -> Result<PublicKey, DecodeError> {
    let malformed = |cause: &str| DecodeError::Der(cause.to_owned());
    let info =
        SubjectPublicKeyInfoRef::from_der(der).map_err(|error| malformed(&error.to_string()))?;
    let mismatch = |expected| DecodeError::Raw(format!("it is not a key of {expected}"));
    if let Some(&Standard { algorithm, .. }) = Standard::identified_by(&info.algorithm) {
        if let Some(expected) = expected.filter(|&expected| expected != algorithm) {
            return Err(mismatch(expected));
        }
        return decode_raw(
            info.subject_public_key.as_bytes().unwrap_or_default(),
            Some(algorithm),
        );
    }
    if let Some(padding) = rsa::padding_of(&info.algorithm).map_err(DecodeError::Rsa)? {
        let raw = info.subject_public_key.as_bytes().unwrap_or_default();
        return decode_rsa(raw, padding, expected);
    }
    let found = info.algorithm.oid;
    let Some(identifier) = identifier(found) else {
        return Err(if found.parent() == Some(OPEN_QUANTUM_SAFE_KEYS) {
            DecodeError::OpenQuantumSafe
        } else {
            DecodeError::UnknownOid(unknown_oid(&info.algorithm))
        });
    };
    if info.algorithm.parameters.is_some() {
        return Err(malformed("a Picnic key has no algorithm parameters"));
    }
    let wrapped = info
        .subject_public_key
        .as_bytes()
        .and_then(|bits| <&OctetStringRef>::from_der(bits).ok());
    let raw = wrapped
        .ok_or_else(|| malformed("the key is not wrapped in an OCTET STRING"))?
        .as_bytes();
    if raw.first() != Some(&identifier) {
        return Err(malformed("the key's first byte disagrees with its OID"));
    }
    match expected {
        None | Some(Algorithm::Picnic(_)) => decode_raw(raw, expected),
        Some(expected) => Err(mismatch(expected)),
    }
}
