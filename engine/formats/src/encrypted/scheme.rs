//! The ways from a password to a cipher's key: PBES1 and PBES2 (RFC 8018), scrypt (RFC 7914), and
//! that of PKCS#12 (RFC 7292, appendix C).

use const_oid::ObjectIdentifier as Oid;
use der::asn1::OctetString;
use der::{DecodeOwned, Encode, Sequence};
use pkcs12::kdf::Pkcs12KeyType;
use pkcs12::pbe_params::Pbes2Params;
use x509_cert::AlgorithmIdentifier;

use super::cipher::Cipher;
use super::hash::{Hash, MD5, SHA1};
use super::password::{Attempt, MAX_SCRYPT_BYTES};
use super::{Error, Result, Secret};

const PBES2: Oid = Oid::new_unwrap("1.2.840.113549.1.5.13");
const PBKDF2: Oid = Oid::new_unwrap("1.2.840.113549.1.5.12");
const SCRYPT: Oid = Oid::new_unwrap("1.3.6.1.4.1.11591.4.11");
/// That of DES and of RC2, the only ciphers of the older schemes.
const OLD_BLOCK_BYTES: usize = 8;

/// The parameters of PBES1, and of PKCS#12's schemes.
#[derive(Sequence)]
struct Salted {
    salt: OctetString,
    iterations: u64,
}

/// The library's own lacks the default of `hmac`, which is that with SHA-1.
#[derive(Sequence)]
struct Pbkdf2 {
    salt: OctetString,
    iterations: u64,
    key_bytes: Option<u8>,
    hmac: Option<AlgorithmIdentifier>,
}

#[derive(Sequence)]
struct Scrypt {
    salt: OctetString,
    cost: u64,
    block_size: u32,
    parallelism: u32,
    key_bytes: Option<u8>,
}

/// Returns the DER of the value that was encrypted.
pub(super) fn decrypt(
    scheme: &AlgorithmIdentifier,
    ciphertext: &[u8],
    attempt: &mut Attempt,
) -> Result<Secret> {
    if scheme.oid == PBES2 {
        return pbes2(parameters(scheme)?, ciphertext, attempt);
    }
    let arcs: Vec<_> = scheme.oid.arcs().collect();
    let (pbes1_hash, cipher) = match arcs.strip_prefix(&[1, 2, 840, 113_549, 1]) {
        Some([5, 3]) => (Some(&MD5), Cipher::Des),
        Some([5, 6]) => (Some(&MD5), Cipher::Rc2(8)),
        Some([5, 10]) => (Some(&SHA1), Cipher::Des),
        Some([5, 11]) => (Some(&SHA1), Cipher::Rc2(8)),
        Some([12, 1, 1 | 2]) => return Err(Error::Unsupported("RC4".to_owned())),
        Some([12, 1, 3]) => (None, Cipher::TripleDes),
        Some([12, 1, 4]) => (None, Cipher::TwoKeyDes),
        Some([12, 1, 5]) => (None, Cipher::Rc2(16)),
        Some([12, 1, 6]) => (None, Cipher::Rc2(5)),
        _ => return Err(Error::unknown(scheme.oid)),
    };
    let Salted { salt, iterations } = parameters(scheme)?;
    let salt = salt.as_bytes();
    if let Some(hash) = pbes1_hash {
        // PBKDF1, of section 5.1.
        let first = (hash.digest)(&[attempt.bytes, salt]);
        let both = (1..attempt.spend(iterations)?).fold(first, |last, _| (hash.digest)(&[&last]));
        let (key, iv) = both.split_at(cipher.key_bytes());
        return cipher.decrypt(key, &iv[..OLD_BLOCK_BYTES], ciphertext);
    }
    let mut derive = |purpose, len| pkcs12_key(&SHA1, salt, iterations, purpose, len, attempt);
    let key = derive(Pkcs12KeyType::EncryptionKey, cipher.key_bytes())?;
    let iv = derive(Pkcs12KeyType::Iv, OLD_BLOCK_BYTES)?;
    cipher.decrypt(&key, &iv, ciphertext)
}

pub(super) fn pkcs12_key(
    hash: &Hash,
    salt: &[u8],
    iterations: u64,
    purpose: Pkcs12KeyType,
    len: usize,
    attempt: &mut Attempt,
) -> Result<Secret> {
    let iterations = attempt.spend(iterations)? as i32;
    Ok((hash.pkcs12_kdf)(attempt.wide(), salt, purpose, iterations, len)?.into())
}

fn pbes2(scheme: Pbes2Params, ciphertext: &[u8], attempt: &mut Attempt) -> Result<Secret> {
    let arcs: Vec<_> = scheme.encryption.oid.arcs().collect();
    let cipher = match arcs[..] {
        [2, 16, 840, 1, 101, 3, 4, 1, 2] => Cipher::Aes128,
        [2, 16, 840, 1, 101, 3, 4, 1, 22] => Cipher::Aes192,
        [2, 16, 840, 1, 101, 3, 4, 1, 42] => Cipher::Aes256,
        [1, 2, 840, 113_549, 3, 7] => Cipher::TripleDes,
        [1, 3, 14, 3, 2, 7] => Cipher::Des,
        _ => return Err(Error::unknown(scheme.encryption.oid)),
    };
    let iv: OctetString = parameters(&scheme.encryption)?;
    let key = pbes2_key(&scheme.kdf, Some(cipher.key_bytes()), attempt)?;
    cipher.decrypt(&key, iv.as_bytes(), ciphertext)
}

/// Derives a key of `len` bytes, or else of the length that the parameters give.
pub(super) fn pbes2_key(
    function: &AlgorithmIdentifier,
    len: Option<usize>,
    attempt: &mut Attempt,
) -> Result<Secret> {
    let empty_key = |stated: Option<u8>| {
        let len = len.or(stated.map(usize::from)).filter(|&len| len > 0);
        let len = len.ok_or_else(|| Error::damaged("it does not give its key's length"))?;
        Ok::<_, Error>(Secret::new(vec![0; len]))
    };
    match function.oid {
        PBKDF2 => {
            let given: Pbkdf2 = parameters(function)?;
            let hash = (given.hmac).map_or(Ok(&SHA1), |hmac| Hash::identified_by(hmac.oid))?;
            let mut key = empty_key(given.key_bytes)?;
            let iterations = attempt.spend(given.iterations)?;
            (hash.pbkdf2)(attempt.bytes, given.salt.as_bytes(), iterations, &mut key);
            Ok(key)
        }
        SCRYPT => {
            let given: Scrypt = parameters(function)?;
            let mut key = empty_key(given.key_bytes)?;
            let cost = scrypt_cost(&given, attempt)?;
            scrypt::scrypt(attempt.bytes, given.salt.as_bytes(), &cost, &mut key)
                .map_err(Error::damaged)?;
            Ok(key)
        }
        other => Err(Error::unknown(other)),
    }
}

fn scrypt_cost(given: &Scrypt, attempt: &mut Attempt) -> Result<scrypt::Params> {
    if !given.cost.is_power_of_two() {
        return Err(Error::damaged("the cost of scrypt is not a power of two"));
    }
    let (block_size, parallelism) = (u64::from(given.block_size), u64::from(given.parallelism));
    // It holds `cost` blocks for its table, and `parallelism` blocks of input.
    let bytes = (128 * block_size).saturating_mul(given.cost.max(parallelism));
    if bytes > MAX_SCRYPT_BYTES {
        return Err(Error::TooCostly(format!("{} MiB", MAX_SCRYPT_BYTES >> 20)));
    }
    attempt.spend((given.cost * block_size).saturating_mul(parallelism))?;
    scrypt::Params::new(
        given.cost.ilog2() as u8,
        given.block_size,
        given.parallelism,
    )
    .map_err(Error::damaged)
}

pub(super) fn parameters<T: DecodeOwned<Error = der::Error>>(
    identifier: &AlgorithmIdentifier,
) -> Result<T> {
    Ok(T::from_der(&identifier.parameters.to_der()?)?)
}
