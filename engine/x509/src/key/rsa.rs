//! RSA keys in certificates. They come in more sizes than the keys that sign here.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use aws_lc_rs::signature::RsaParameters;
use const_oid::db::rfc5912::{ID_RSASSA_PSS, RSA_ENCRYPTION};
use der::asn1::UintRef;
use der::{Any, Decode};
use picnic_algorithms::PssParameters;
use x509_cert::SubjectPublicKeyInfo;

use crate::Result;
use crate::error::{invalid, unsupported};

/// The sizes of key that get a certificate.
pub(super) const CERTIFIED_BITS: RangeInclusive<u32> = 2048..=4096;
/// The sizes of key whose signatures are checked.
pub(super) const VERIFIED_BITS: RangeInclusive<u32> = 2048..=8192;

pub(super) fn is_rsa(info: &SubjectPublicKeyInfo) -> bool {
    [RSA_ENCRYPTION, ID_RSASSA_PSS].contains(&info.algorithm.oid)
}

pub(super) fn bits(info: &SubjectPublicKeyInfo) -> Option<u32> {
    is_rsa(info).then_some(())?;
    let fields = Vec::<UintRef>::from_der(info.subject_public_key.as_bytes()?).ok()?;
    let modulus = fields.first()?.as_bytes();
    Some(u32::try_from(modulus.len()).ok()?.checked_mul(8)? - modulus.first()?.leading_zeros())
}

/// Refuses a modulus that has a factor below 752, as the CA/Browser Forum's requirements ask.
pub(super) fn check_factors(info: &SubjectPublicKeyInfo) -> Result<()> {
    static PRIMES: LazyLock<Vec<u64>> = LazyLock::new(|| {
        let is_prime = |&number: &u64| (2..number).all(|smaller| number % smaller != 0);
        (2..752).filter(is_prime).collect()
    });
    let fields = Vec::<UintRef>::from_der(info.subject_public_key.raw_bytes())?;
    let modulus = fields.first().map_or(&[][..], UintRef::as_bytes);
    let divides = |&prime: &u64| {
        let step = |rest, bytes: &[u8]| {
            bytes
                .iter()
                .fold(rest, |rest, &byte| rest << 8 | u64::from(byte))
                % prime
        };
        modulus.chunks(6).fold(0, step) == 0
    };
    match PRIMES.iter().any(divides) {
        true => Err(invalid!(
            "its RSA key has a small factor, so anyone can break it; make a new key"
        )),
        false => Ok(()),
    }
}

/// A plain key must have a NULL for its parameters (RFC 3279, section 2.3.1), and a key for PSS
/// must not (RFC 4055, section 3.1). Libraries get both wrong, and the meaning is clear.
pub(super) fn mend_parameters(info: &mut SubjectPublicKeyInfo) {
    let parameters = &mut info.algorithm.parameters;
    match info.algorithm.oid {
        RSA_ENCRYPTION => drop(parameters.get_or_insert_with(Any::null)),
        ID_RSASSA_PSS => drop(parameters.take_if(|any| any.is_null())),
        _ => (),
    }
}

/// Checks a key, and returns the limits that it puts on its PSS signatures, if it has any.
pub(super) fn check(
    info: &SubjectPublicKeyInfo,
    sizes: RangeInclusive<u32>,
) -> Result<Option<PssParameters>> {
    let bits = bits(info).ok_or_else(|| {
        invalid!("its RSA key is not two positive numbers in DER; write it with another tool")
    })?;
    if !sizes.contains(&bits) {
        let (least, most) = sizes.into_inner();
        return Err(unsupported!(
            "its RSA key has {bits} bits; use {least} to {most}"
        ));
    }
    RsaParameters::public_modulus_len(info.subject_public_key.raw_bytes()).map_err(|_| {
        invalid!(
            "its RSA key is malformed: both numbers must be odd, and the exponent from 3 to 2^33"
        )
    })?;
    match (info.algorithm.oid, &info.algorithm.parameters) {
        (ID_RSASSA_PSS, Some(limits)) => PssParameters::decode(limits.into()).map(Some).ok_or_else(|| {
            unsupported!(
                "its RSA-PSS key is limited to SHA-1, or to two different hashes; use a key that \
                 allows SHA-256, SHA-384 or SHA-512"
            )
        }),
        (_, Some(other)) if !other.is_null() => Err(invalid!(
            "its RSA key has algorithm parameters, where a NULL belongs"
        )),
        _ => Ok(None),
    }
}
