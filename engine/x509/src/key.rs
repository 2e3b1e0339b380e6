//! The public key of a subject.

mod curve;
mod rsa;

use std::fmt;
use std::sync::{Arc, OnceLock};

use const_oid::db::rfc5912::{ID_RSASSA_PSS, RSA_ENCRYPTION};
use der::Encode;
use picnic_algorithms::{Algorithm, DecodeError, Prehash, PssParameters, PublicKey, RsaPadding};
use sha2::{Digest, Sha256};
use x509_cert::SubjectPublicKeyInfo;

use crate::error::{invalid, unsupported};
use crate::{Error, Result};

/// Any `SubjectPublicKeyInfo`, whether or not its algorithm is supported.
#[derive(Clone)]
pub struct SubjectKey(Arc<Shared>);

struct Shared {
    info: SubjectPublicKeyInfo,
    /// Decoding checks that a point is on its curve, and issuing asks about a key many times.
    decoded: OnceLock<Result<PublicKey, DecodeError>>,
    /// The one padding of an RSA key, if its identifier or its algorithm tells that.
    padding: Option<RsaPadding>,
    /// The one hash of an RSA key, if whoever gave the key has said that.
    hash: Option<Prehash>,
}

/// What checks a key's signatures.
pub(crate) enum Verifier<'a> {
    /// The engine.
    Ours(&'a PublicKey),
    /// With the limits of a key for PSS.
    Rsa(Option<PssParameters>),
    P521,
}

impl SubjectKey {
    pub(crate) fn new(mut info: SubjectPublicKeyInfo) -> Self {
        rsa::mend_parameters(&mut info);
        Self(Arc::new(Shared {
            padding: (info.algorithm.oid == ID_RSASSA_PSS).then_some(RsaPadding::Pss),
            hash: None,
            decoded: OnceLock::new(),
            info,
        }))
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

    /// Its algorithm, if it is one of ours. An RSA key has none, since a certificate does not tie
    /// it to one padding.
    pub fn algorithm(&self) -> Option<Algorithm> {
        let key = self.public_key().filter(|_| !self.is_rsa());
        key.map(PublicKey::algorithm)
    }

    /// Whether it is an RSA key, of any size.
    pub fn is_rsa(&self) -> bool {
        rsa::is_rsa(self.info())
    }

    /// Whether it can verify signatures of `algorithm`.
    pub fn suits(&self, algorithm: Algorithm) -> bool {
        let is_same_kind = |key: &PublicKey| key.algorithm().has_keys_of(algorithm);
        self.public_key().is_some_and(is_same_kind)
            && (algorithm.rsa_padding()).is_none_or(|padding| self.allows(padding))
    }

    /// Whether it is `key`, in a form that verifies that key's signatures.
    pub fn is_for(&self, key: &PublicKey) -> bool {
        self.suits(key.algorithm())
            && (self.public_key()).is_some_and(|own| own.to_raw() == key.to_raw())
    }

    /// Returns `key`. If it is an RSA key, it verifies only signatures with `hash`, if that is given.
    pub fn limited_to(key: &PublicKey, hash: Option<Prehash>) -> Self {
        Self(Arc::new(Shared {
            info: der::Decode::from_der(&key.to_der()).expect("our keys are well formed"),
            decoded: OnceLock::new(),
            padding: key.algorithm().rsa_padding(),
            hash,
        }))
    }

    /// Returns the one hash that an RSA key is for, if it is limited to one.
    pub fn only_hash(&self) -> Option<Prehash> {
        let parameters = self.info().algorithm.parameters.as_ref();
        let limits = parameters.and_then(|any| PssParameters::decode(any.into()));
        (self.0.hash.or(limits.map(|limits| limits.hash))).filter(|_| self.is_rsa())
    }

    pub(crate) fn allows(&self, padding: RsaPadding) -> bool {
        self.0.padding.is_none_or(|only| only == padding)
    }

    pub(crate) fn rsa_bits(&self) -> Option<u32> {
        rsa::bits(self.info())
    }

    /// Whether it may encrypt a session key.
    pub(crate) fn is_plain_rsa(&self) -> bool {
        self.info().algorithm.oid == RSA_ENCRYPTION
    }

    /// Refuses the Picnic sets that leak, in either encoding, and a malformed key of ours.
    pub(crate) fn require_secure(&self) -> Result<()> {
        self.ours_if_secure().map(drop)
    }

    /// Returns `None` for a key of an algorithm that is not ours, and for RSA.
    fn ours_if_secure(&self) -> Result<Option<&PublicKey>> {
        match self.decoded() {
            _ if self.is_rsa() => Ok(None),
            Ok(key) if key.algorithm().is_insecure() => Err(Error::Insecure(key.algorithm())),
            Ok(key) => Ok(Some(key)),
            Err(DecodeError::UnknownOid(_)) => Ok(None),
            Err(error) => {
                curve::check_form(self.info())?;
                Err(invalid!("its key cannot be read: {error}"))
            }
        }
    }

    /// Checks that it is a key that may get a certificate.
    pub(crate) fn usable(&self) -> Result<()> {
        match self.is_rsa() {
            true => rsa::check(self.info(), rsa::CERTIFIED_BITS)
                .and_then(|_| rsa::check_factors(self.info())),
            false => self.verifier().map(drop),
        }
    }

    pub(crate) fn verifier(&self) -> Result<Verifier<'_>> {
        let info = self.info();
        if let Some(key) = self.ours_if_secure()? {
            return Ok(Verifier::Ours(key));
        } else if self.is_rsa() {
            return rsa::check(info, rsa::VERIFIED_BITS).map(Verifier::Rsa);
        }
        curve::check_form(info)?;
        let has_oid = |ours: &Algorithm| ours.key_oid() == info.algorithm.oid;
        match Algorithm::all().find(has_oid) {
            _ if curve::is_p521(info) => Ok(Verifier::P521),
            None | Some(Algorithm::EcdsaP256) => Err(unsupported!(
                "its key, {self}, is not supported; use one that `picnic algorithms` lists"
            )),
            Some(ours) => Err(invalid!(
                "its {ours} key has algorithm parameters, which must be absent and not even NULL; \
                 write it with another tool"
            )),
        }
    }
}

impl From<&PublicKey> for SubjectKey {
    fn from(key: &PublicKey) -> Self {
        Self::limited_to(key, None)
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
            (Some(bits), _) => write!(f, "rsa-{bits}"),
            (_, Ok(key)) => key.algorithm().fmt(f),
            _ if curve::is_p521(self.info()) => f.write_str("ecdsa-p521"),
            (_, Err(DecodeError::UnknownOid(oid))) => write!(f, "OID {oid}"),
            _ => write!(f, "OID {}", self.info().algorithm.oid),
        }
    }
}
