//! The public key of a subject.

use std::fmt;
use std::sync::{Arc, OnceLock};

use aws_lc_rs::signature::RsaParameters;
use const_oid::db::rfc5912::{ID_RSASSA_PSS, RSA_ENCRYPTION};
use der::Encode;
use der::asn1::UintRef;
use picnic_algorithms::{Algorithm, DecodeError, PublicKey};
use sha2::{Digest, Sha256};
use x509_cert::SubjectPublicKeyInfo;

use crate::error::{invalid, unsupported};
use crate::{Error, Result};

const RSA_BITS: std::ops::RangeInclusive<u32> = 2048..=4096;

/// Any `SubjectPublicKeyInfo`, whether or not its algorithm is supported.
#[derive(Clone)]
pub struct SubjectKey(Arc<Shared>);

struct Shared {
    info: SubjectPublicKeyInfo,
    /// Decoding checks that a point is on its curve, and issuing asks about a key many times.
    decoded: OnceLock<Result<PublicKey, DecodeError>>,
}

pub(crate) enum Usable {
    Ours(PublicKey),
    Rsa,
}

impl SubjectKey {
    pub(crate) fn new(info: SubjectPublicKeyInfo) -> Self {
        let decoded = OnceLock::new();
        Self(Arc::new(Shared { info, decoded }))
    }

    pub(crate) fn info(&self) -> &SubjectPublicKeyInfo {
        &self.0.info
    }

    /// Returns it as a key of one of our algorithms.
    pub(crate) fn decoded(&self) -> Result<&PublicKey, &DecodeError> {
        let decode = || PublicKey::from_der(&self.der());
        self.0.decoded.get_or_init(decode).as_ref()
    }

    /// Returns it as a key of one of our algorithms, which may be an insecure one.
    pub fn public_key(&self) -> Option<&PublicKey> {
        self.decoded().ok()
    }

    /// Its DER.
    pub fn der(&self) -> Vec<u8> {
        self.info().to_der().expect("it was read from DER")
    }

    /// The SHA-256 of the key's own bits, in hex.
    pub fn fingerprint(&self) -> String {
        hex::encode(self.digest())
    }

    /// Method 1 of RFC 7093.
    pub(crate) fn identifier(&self) -> Vec<u8> {
        self.digest()[..20].to_vec()
    }

    fn digest(&self) -> [u8; 32] {
        Sha256::digest(self.info().subject_public_key.raw_bytes()).into()
    }

    /// Its algorithm, if it is one of ours.
    pub fn algorithm(&self) -> Option<Algorithm> {
        self.decoded().ok().map(PublicKey::algorithm)
    }

    pub(crate) fn rsa_bits(&self) -> Option<u32> {
        [RSA_ENCRYPTION, ID_RSASSA_PSS]
            .contains(&self.info().algorithm.oid)
            .then_some(())?;
        let fields: Vec<UintRef> =
            der::Decode::from_der(self.info().subject_public_key.as_bytes()?).ok()?;
        let modulus = fields.first()?.as_bytes();
        Some(u32::try_from(modulus.len()).ok()?.checked_mul(8)? - modulus.first()?.leading_zeros())
    }

    /// Whether it may encrypt a session key.
    pub(crate) fn is_plain_rsa(&self) -> bool {
        self.info().algorithm.oid == RSA_ENCRYPTION
    }

    /// Refuses the Picnic sets that leak, in either encoding.
    pub(crate) fn require_secure(&self) -> Result<()> {
        self.ours_if_secure().map(drop)
    }

    /// Returns `None` for a key of an algorithm that is not ours.
    fn ours_if_secure(&self) -> Result<Option<&PublicKey>> {
        match self.decoded() {
            Ok(key) if key.algorithm().is_insecure() => Err(Error::Insecure(key.algorithm())),
            Ok(key) => Ok(Some(key)),
            Err(DecodeError::UnknownOid(_)) => Ok(None),
            Err(error) => Err(invalid!("its key cannot be read: {error}")),
        }
    }

    pub(crate) fn usable(&self) -> Result<Usable> {
        match (self.rsa_bits(), self.ours_if_secure()?) {
            (_, Some(key)) => Ok(Usable::Ours(key.clone())),
            (Some(bits), _) if RSA_BITS.contains(&bits) => {
                let raw = self.info().subject_public_key.raw_bytes();
                RsaParameters::public_modulus_len(raw)
                    .map_err(|_| invalid!("its RSA key is malformed"))?;
                Ok(Usable::Rsa)
            }
            (Some(bits), _) => Err(unsupported!(
                "its RSA key has {bits} bits; use 2048 to 4096"
            )),
            (None, None) => Err(unsupported!(
                "its key, {self}, is not supported; use RSA or one that `picnic algorithms` lists"
            )),
        }
    }
}

impl From<&PublicKey> for SubjectKey {
    fn from(key: &PublicKey) -> Self {
        Self::new(der::Decode::from_der(&key.to_der()).expect("our keys are well formed"))
    }
}

impl PartialEq for SubjectKey {
    fn eq(&self, other: &Self) -> bool {
        self.info() == other.info()
    }
}

impl Eq for SubjectKey {}

impl fmt::Debug for SubjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SubjectKey").field(self.info()).finish()
    }
}

impl fmt::Display for SubjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.rsa_bits(), self.decoded()) {
            (_, Ok(key)) => key.algorithm().fmt(f),
            (Some(bits), _) => write!(f, "rsa-{bits}"),
            (_, Err(DecodeError::UnknownOid(oid))) => write!(f, "OID {oid}"),
            _ => write!(f, "OID {}", self.info().algorithm.oid),
        }
    }
}
