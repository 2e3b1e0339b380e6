//! The signed messages of ACME (RFC 8555, section 6.2), and the keys that sign them.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64URL;
use der::Encode;
use der::asn1::UintRef;
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, ThumbprintHash};
use jsonwebtoken::{Algorithm, DecodingKey};
use picnic_audit::sha256;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use url::Url;

use super::problem::Problem;
use super::problem::ProblemType::{BadPublicKey, BadSignatureAlgorithm, Malformed, Unauthorized};
use crate::names::quoted;

/// The algorithms with which a request may be signed.
pub const ALGORITHMS: [&str; 9] = [
    "ES256", "ES384", "EdDSA", "RS256", "RS384", "RS512", "PS256", "PS384", "PS512",
];
const MAC_ALGORITHMS: [&str; 3] = ["HS256", "HS384", "HS512"];
const RSA_MODULUS_BYTES: std::ops::RangeInclusive<usize> = 256..=1024;
/// Room for the largest key, and far below the largest payload.
const MAX_HEADER_BYTES: usize = 8 << 10;

/// The flattened JSON form. An unprotected header, or a list of signatures, is refused.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Jws {
    protected: String,
    payload: String,
    signature: String,
}

#[derive(Deserialize)]
pub(super) struct Header {
    alg: String,
    url: String,
    pub nonce: Option<String>,
    pub jwk: Option<AlgorithmParameters>,
    pub kid: Option<String>,
    crit: Option<IgnoredAny>,
}

/// A public key that signs requests.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AccountKey {
    pub jwk: AlgorithmParameters,
    /// The same for every way of writing the key, and the one that the ledger has for it.
    pub fingerprint: String,
}

impl Jws {
    /// Reads the header of a message that must have been made for `url`. Nothing is verified yet.
    pub fn header(&self, url: &Url) -> Result<Header, Problem> {
        if self.protected.len() > MAX_HEADER_BYTES {
            let detail = format!("the protected header is over {MAX_HEADER_BYTES} bytes");
            return Err(Malformed.because(detail));
        }
        let what = "the protected header";
        let header: Header = from_json(&from_base64(&self.protected, what)?, what)?;
        if header.crit.is_some() {
            return Err(Malformed.because("no critical header parameter is supported"));
        } else if Url::parse(&header.url).ok().as_ref() != Some(url) {
            return Err(Unauthorized.because(format!(
                "the request was signed for {}, but came to {url}; a proxy must pass on the Host \
                 header and the path",
                quoted(&header.url)
            )));
        }
        Ok(header)
    }

    /// Returns the payload, if `key` has signed it.
    pub fn verify(&self, header: &Header, key: &AccountKey) -> Result<Vec<u8>, Problem> {
        let key = DecodingKey::from_jwk(&key.as_jwk()).map_err(|_| unusable_key())?;
        self.verify_with(header.algorithm(&ALGORITHMS)?, &key)?
            .ok_or_else(|| Malformed.because("the signature is not that of the key; sign it again"))
    }

    /// Returns the payload, if its MAC is right for `secret`.
    pub fn verify_mac(&self, header: &Header, secret: &[u8]) -> Result<Option<Vec<u8>>, Problem> {
        let key = DecodingKey::from_secret(secret).map_err(|_| unusable_key())?;
        self.verify_with(header.algorithm(&MAC_ALGORITHMS)?, &key)
    }

    fn verify_with(
        &self,
        algorithm: Algorithm,
        key: &DecodingKey,
    ) -> Result<Option<Vec<u8>>, Problem> {
        let signed = format!("{}.{}", self.protected, self.payload);
        // The library fails for an algorithm of another family than the key's.
        let is_valid =
            jsonwebtoken::crypto::verify(&self.signature, signed.as_bytes(), key, algorithm);
        (is_valid.unwrap_or(false))
            .then(|| from_base64(&self.payload, "the payload"))
            .transpose()
    }
}

impl Header {
    /// Fails for an algorithm with which no request may be signed.
    pub fn check_algorithm(&self) -> Result<(), Problem> {
        self.algorithm(&ALGORITHMS).map(drop)
    }

    fn algorithm(&self, allowed: &[&str]) -> Result<Algorithm, Problem> {
        let algorithm = self.alg.parse().ok();
        algorithm
            .filter(|_| allowed.contains(&&*self.alg))
            .ok_or_else(|| {
                BadSignatureAlgorithm.because(format!(
                    "the algorithm {} is not accepted; use one of {}",
                    quoted(&self.alg),
                    allowed.join(", ")
                ))
            })
    }
}

impl AccountKey {
    pub(super) fn new(jwk: AlgorithmParameters) -> Result<Self, Problem> {
        let bits = subject_public_key(&jwk).ok_or_else(unusable_key)?;
        Ok(Self {
            fingerprint: sha256(&bits),
            jwk,
        })
    }

    /// Returns what proves that this key answers a challenge (section 8.1).
    pub(super) fn authorization(&self, token: &str) -> Result<String, Problem> {
        let thumbprint = self.as_jwk().thumbprint(ThumbprintHash::SHA256);
        Ok(format!(
            "{token}.{}",
            thumbprint.map_err(|_| unusable_key())?
        ))
    }

    fn as_jwk(&self) -> Jwk {
        Jwk {
            common: Default::default(),
            algorithm: self.jwk.clone(),
        }
    }
}

/// Returns the key as a certificate would have it, if it is of a kind and size that is accepted.
fn subject_public_key(jwk: &AlgorithmParameters) -> Option<Vec<u8>> {
    let sized = |text: &str, bytes| BASE64URL.decode(text).ok().filter(|all| all.len() == bytes);
    match jwk {
        AlgorithmParameters::EllipticCurve(key) => {
            let bytes = match key.curve {
                EllipticCurve::P256 => 32,
                EllipticCurve::P384 => 48,
                _ => return None,
            };
            Some([vec![4], sized(&key.x, bytes)?, sized(&key.y, bytes)?].concat())
        }
        AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => {
            sized(&key.x, 32)
        }
        AlgorithmParameters::RSA(key) => {
            let (n, e) = (
                BASE64URL.decode(&key.n).ok()?,
                BASE64URL.decode(&key.e).ok()?,
            );
            let (n, e) = (UintRef::new(&n).ok()?, UintRef::new(&e).ok()?);
            RSA_MODULUS_BYTES
                .contains(&n.as_bytes().len())
                .then_some(())?;
            vec![n, e].to_der().ok()
        }
        _ => None,
    }
}

fn unusable_key() -> Problem {
    BadPublicKey
        .because("the key is not accepted; use P-256, P-384, Ed25519, or RSA of 2048 to 8192 bits")
}

pub(super) fn from_json<T: DeserializeOwned>(json: &[u8], what: &str) -> Result<T, Problem> {
    // The parser would also fill a struct from a list.
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(Malformed.because(format!("{what} must be a JSON object")));
    }
    serde_json::from_slice(json).map_err(|error| {
        let cause: String = error.to_string().chars().take(200).collect();
        Malformed.because(format!("cannot read {what}: {cause}"))
    })
}

pub(super) fn from_base64(text: &str, what: &str) -> Result<Vec<u8>, Problem> {
    let bytes = BASE64URL.decode(text);
    bytes.map_err(|_| Malformed.because(format!("{what} must be in base64url, with no padding")))
}

pub(super) fn to_base64(bytes: &[u8]) -> String {
    BASE64URL.encode(bytes)
}
