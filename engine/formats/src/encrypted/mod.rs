//! Files under a password: PKCS#12, encrypted PKCS#8, and OpenSSL's traditional encrypted PEM.
//!
//! They are only read, so the weak ciphers of old files do no further harm. The libraries that read
//! whole files lack BER or those ciphers, and wipe nothing, so this module joins their parts.

mod cipher;
mod error;
mod hash;
mod password;
mod pfx;
mod scheme;
mod traditional;

use der::asn1::OctetStringRef;
use der::{Decode, Sequence};
use picnic_algorithms::{ber_to_der, pem_blocks};
use picnic_simd::Cpu;
use x509_cert::AlgorithmIdentifier;
use zeroize::Zeroizing;

pub use error::{Error, Result};
use password::Attempt;
pub use password::{MAX_ITERATIONS, MAX_SCRYPT_BYTES};
use traditional::Traditional;

type Secret = Zeroizing<Vec<u8>>;

/// A file that takes a password, though that may be an empty one.
pub struct Encrypted(Form);

enum Form {
    Pkcs12(Secret),
    Pkcs8(Secret),
    Traditional(Traditional),
}

/// What to take from a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// Its certificates and CRLs. Its keys are not decrypted.
    Public,
    /// Its private keys too.
    All,
}

/// What a file holds, each in DER.
#[derive(Default)]
pub struct Contents {
    /// Its private keys, as PKCS#8, PKCS#1 or SEC 1.
    pub keys: Vec<Secret>,
    /// Its certificates, in the order of a chain.
    pub certificates: Vec<Vec<u8>>,
    /// Its CRLs.
    pub crls: Vec<Vec<u8>>,
}

/// RFC 5958, section 3.
#[derive(Sequence)]
struct EncryptedKey<'a> {
    scheme: AlgorithmIdentifier,
    ciphertext: &'a OctetStringRef,
}

impl Encrypted {
    /// Returns `None` if no password stands between the caller and what is wanted of this file.
    /// That includes any file that is not of these formats.
    ///
    /// # Errors
    /// Fails if the file starts as PKCS#12 but is damaged, or has several encrypted keys.
    pub fn find(file: &[u8], wanted: Wanted) -> Result<Option<Self>> {
        if pfx::starts_as_one(file) {
            return Ok(Some(Self(Form::Pkcs12(to_der(file, "the PKCS#12 file")?))));
        } else if wanted == Wanted::Public {
            return Ok(None);
        }
        let Ok(Some(blocks)) = pem_blocks(file) else {
            return Ok(Self::pkcs8(file));
        };
        let mut keys: Vec<_> = blocks
            .into_iter()
            .filter(|(label, _)| label.ends_with("PRIVATE KEY"))
            .collect();
        keys.dedup();
        let mut encrypted = Vec::new();
        for (_, contents) in &keys {
            encrypted.extend(match Self::pkcs8(contents) {
                None => Traditional::find(file, contents)?.map(|key| Self(Form::Traditional(key))),
                pkcs8 => pkcs8,
            });
        }
        if !encrypted.is_empty() && keys.len() > 1 {
            return Err(Error::SeveralKeys);
        }
        Ok(encrypted.pop())
    }

    fn pkcs8(ber: &[u8]) -> Option<Self> {
        let der = to_der(ber, "the key").ok()?;
        EncryptedKey::from_der(&der).ok()?;
        Some(Self(Form::Pkcs8(der)))
    }

    /// Decrypts it. A password that is text is given in UTF-8.
    ///
    /// # Errors
    /// Fails if the password is wrong, or the file is damaged, has an unknown cipher, or asks for
    /// more work than the limits allow.
    pub fn open(&self, password: &[u8], wanted: Wanted) -> Result<Contents> {
        let only = |key| Contents {
            keys: vec![key],
            ..Contents::default()
        };
        Cpu::scrubbed(|| {
            Attempt::each_spelling(password, |attempt| match &self.0 {
                Form::Pkcs12(der) => pfx::open(der, attempt, wanted),
                Form::Pkcs8(der) => decrypt_key(der, attempt).map(only),
                Form::Traditional(key) => key.decrypt(attempt).map(only),
            })
        })
    }
}

fn decrypt_key(der: &[u8], attempt: &mut Attempt) -> Result<Secret> {
    let EncryptedKey { scheme, ciphertext } = EncryptedKey::from_der(der)?;
    scheme::decrypt(&scheme, ciphertext.as_bytes(), attempt)
}

fn to_der(ber: &[u8], what: &str) -> Result<Secret> {
    ber_to_der(ber, what).map_err(Error::Damaged)
}
