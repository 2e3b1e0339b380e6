//! RSA, from AWS-LC. A raw key is the DER of PKCS#1's `RSAPublicKey` or `RSAPrivateKey`.

use aws_lc_rs::digest::Digest;
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{
    RsaParameters, RsaSignatureEncoding, RsaSignaturePadding, VerificationAlgorithm,
};
use const_oid::db::rfc5912::{ID_RSASSA_PSS, RSA_ENCRYPTION};
use der::asn1::{AnyRef, UintRef};
use der::{Decode, Encode};
use pkcs8::PrivateKeyInfoRef;
use spki::AlgorithmIdentifierRef;
use zeroize::Zeroizing;

use crate::{Algorithm, Prehash, PssParameters, RsaPadding, RsaSize};

/// The version, the modulus, the two exponents, the two primes and three numbers derived from them.
const PRIVATE_KEY_FIELDS: usize = 9;

/// The modulus and the public exponent, big-endian and without leading zeros.
pub(crate) type Numbers<'a> = [&'a [u8]; 2];

pub(crate) fn public_numbers(raw: &[u8]) -> Option<Numbers<'_>> {
    let [modulus, exponent] = Vec::<UintRef>::from_der(raw).ok()?.try_into().ok()?;
    Some([modulus.as_bytes(), exponent.as_bytes()])
}

pub(crate) fn raw_public_key([modulus, exponent]: Numbers<'_>) -> Option<Vec<u8>> {
    let numbers = [UintRef::new(modulus).ok()?, UintRef::new(exponent).ok()?];
    numbers.to_der().ok()
}

/// Returns the algorithm of a raw public key that is to have this padding.
pub(crate) fn of_public_key(raw: &[u8], padding: RsaPadding) -> Result<Algorithm, String> {
    let [modulus, _] = public_numbers(raw).ok_or("the RSA key is not two positive numbers")?;
    of_modulus(modulus, padding)
}

/// Whether `der` starts as a raw private key does, with three numbers.
pub(crate) fn is_private_key(der: &[u8]) -> bool {
    let is_number = |field: &AnyRef| field.decode_as::<UintRef>().is_ok();
    Vec::<AnyRef>::from_der(der)
        .is_ok_and(|fields| fields.len() >= 3 && fields[..3].iter().all(is_number))
}

/// Returns the algorithm of a raw private key that is to have this padding.
pub(crate) fn of_private_key(raw: &[u8], padding: RsaPadding) -> Result<Algorithm, String> {
    let malformed = |_| "the RSA key is not well-formed PKCS#1".to_owned();
    let fields = Vec::<AnyRef>::from_der(raw).map_err(malformed)?;
    if fields.len() != PRIVATE_KEY_FIELDS {
        return Err("the RSA key does not have exactly two primes; make a new one".to_owned());
    }
    let modulus: UintRef = fields[1].decode_as().map_err(malformed)?;
    let algorithm = of_modulus(modulus.as_bytes(), padding)?;
    // The smaller prime is what must be found. Some libraries make the two a few bytes unequal.
    let least_bytes = modulus.as_bytes().len() * 7 / 16;
    for prime in &fields[4..6] {
        if prime
            .decode_as::<UintRef>()
            .map_err(malformed)?
            .as_bytes()
            .len()
            < least_bytes
        {
            return Err("a prime of the RSA key is far too small; make a new key".to_owned());
        }
    }
    Ok(algorithm)
}

fn of_modulus(modulus: &[u8], padding: RsaPadding) -> Result<Algorithm, String> {
    let unused = modulus.first().map_or(0, |byte| byte.leading_zeros());
    let bits = 8 * modulus.len() - unused as usize;
    let size = RsaSize::from_bits(bits).ok_or_else(|| {
        format!(
            "the RSA key has {bits} bits, and not 2048, 3072 or 4096, so it cannot be a key here"
        )
    })?;
    Ok(Algorithm::Rsa(padding, size))
}

/// Returns the padding that an RSA key's identifier implies, or `None` for any other key.
pub(crate) fn padding_of(
    identifier: &AlgorithmIdentifierRef,
) -> Result<Option<RsaPadding>, String> {
    let allows_ours = |limits| {
        PssParameters::decode(limits)
            .is_some_and(|limits| limits.allow(PssParameters::usual(Prehash::Sha256)))
    };
    // Some libraries leave out the NULL of the first, and some give one to the second.
    let parameters = identifier.parameters.filter(|any| !any.is_null());
    match (identifier.oid, parameters) {
        (RSA_ENCRYPTION, None) => Ok(Some(RsaPadding::Pkcs1)),
        (RSA_ENCRYPTION, Some(_)) => Err("an RSA key has no algorithm parameters".to_owned()),
        (ID_RSASSA_PSS, limits) if limits.is_none_or(allows_ours) => Ok(Some(RsaPadding::Pss)),
        (ID_RSASSA_PSS, _) => Err(
            "the RSA-PSS key is limited to other parameters than SHA-256, \
                                   MGF1 with SHA-256 and a salt of 32 bytes"
                .to_owned(),
        ),
        _ => Ok(None),
    }
}

/// Returns a new raw private key. That takes from a tenth of a second to several.
pub(super) fn generate(size: RsaSize) -> Option<Zeroizing<Vec<u8>>> {
    let pair = KeyPair::generate(match size {
        RsaSize::Bits2048 => KeySize::Rsa2048,
        RsaSize::Bits3072 => KeySize::Rsa3072,
        RsaSize::Bits4096 => KeySize::Rsa4096,
    });
    let pkcs8 = pair.ok()?.as_der().ok()?;
    let info = PrivateKeyInfoRef::from_der(pkcs8.as_ref()).ok()?;
    Some(info.private_key.as_bytes().to_vec().into())
}

pub(super) fn sign(pair: &KeyPair, padding: RsaPadding, digest: &Digest) -> Option<Vec<u8>> {
    let encoding = RsaSignatureEncoding::get(library_padding(padding), digest.algorithm())?;
    let mut signature = vec![0; pair.public_modulus_len()];
    pair.sign_digest(encoding, digest, &mut signature).ok()?;
    Some(signature)
}

pub(super) fn verifies(raw: &[u8], padding: RsaPadding, digest: &Digest, signature: &[u8]) -> bool {
    let least = KeySize::Rsa2048;
    RsaParameters::get(library_padding(padding), digest.algorithm(), least)
        .is_some_and(|scheme| scheme.verify_digest_sig(raw, digest, signature).is_ok())
}

fn library_padding(padding: RsaPadding) -> RsaSignaturePadding {
    match padding {
        RsaPadding::Pkcs1 => RsaSignaturePadding::PKCS1,
        RsaPadding::Pss => RsaSignaturePadding::PSS,
    }
}
