//! Signature algorithms, and the envelope that certificates, requests and CRLs share.

use std::fmt;

use aws_lc_rs::digest::{self, SHA256, SHA384, SHA512};
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{
    RsaParameters, RsaPssSaltLength, RsaSignaturePadding, VerificationAlgorithm,
};
use const_oid::ObjectIdentifier as Oid;
use const_oid::db::rfc5912::*;
use der::asn1::{AnyRef, BitStringRef};
use der::{Decode, Encode, Sequence};
use picnic_algorithms::{Algorithm, Engine, Prehash, PublicKey};
use x509_cert::AlgorithmIdentifier;

use crate::error::{invalid, unsupported};
use crate::key::Usable;
use crate::{Digest, PicnicFamily, Result, SubjectKey};

/// A hash, and its OIDs alone, with ECDSA and with PKCS#1 v1.5.
const HASHES: [(Prehash, &digest::Algorithm, [Oid; 3]); 3] = [
    (
        Prehash::Sha256,
        &SHA256,
        [ID_SHA_256, ECDSA_WITH_SHA_256, SHA_256_WITH_RSA_ENCRYPTION],
    ),
    (
        Prehash::Sha384,
        &SHA384,
        [ID_SHA_384, ECDSA_WITH_SHA_384, SHA_384_WITH_RSA_ENCRYPTION],
    ),
    (
        Prehash::Sha512,
        &SHA512,
        [ID_SHA_512, ECDSA_WITH_SHA_512, SHA_512_WITH_RSA_ENCRYPTION],
    ),
];

/// How something is signed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignatureAlgorithm(pub(crate) AlgorithmIdentifier);

/// RFC 4055. The defaults name SHA-1, so the first two must be there.
#[derive(Sequence)]
struct PssParameters {
    #[asn1(context_specific = "0")]
    hash: AlgorithmIdentifier,
    #[asn1(context_specific = "1")]
    mask: AlgorithmIdentifier,
    #[asn1(context_specific = "2", optional = "true")]
    salt_bytes: Option<u16>,
    #[asn1(context_specific = "3", optional = "true")]
    trailer: Option<u8>,
}

impl SignatureAlgorithm {
    /// Returns the algorithm of the signatures that `key` makes on a body, or on its `prehash`.
    ///
    /// # Errors
    /// Fails if X.509 has no identifier for that pair.
    pub fn of(key: &PublicKey, prehash: Option<Prehash>) -> Result<Self> {
        let algorithm = key.algorithm();
        // `Algorithm` is non-exhaustive, so the lint must report a variant that has no arm.
        #[deny(clippy::wildcard_enum_match_arm)]
        let oid = match algorithm {
            Algorithm::EcdsaP256 | Algorithm::EcdsaP384 => {
                let wanted = prehash.unwrap_or(Prehash::usual_for(algorithm));
                HASHES
                    .iter()
                    .find(|row| row.0 == wanted)
                    .map(|row| row.2[1])
            }
            Algorithm::Picnic(_) => {
                PicnicFamily::of(algorithm).and_then(|family| family.oid(prehash.map(Digest::from)))
            }
            Algorithm::MlDsa44
            | Algorithm::MlDsa65
            | Algorithm::MlDsa87
            | Algorithm::SlhDsaShake128s
            | Algorithm::SlhDsaShake128f
            | Algorithm::Ed25519 => prehash
                .is_none()
                .then(|| SubjectKey::from(key).info().algorithm.oid),
            _ => None,
        };
        let oid = oid.ok_or_else(|| {
            invalid!("X.509 has no name for {algorithm} with this prehash; use a key without one")
        })?;
        Ok(Self(AlgorithmIdentifier {
            oid,
            parameters: None,
        }))
    }

    /// Reads the two identifiers of a CMS signer. For RSA and ECDSA, the first may name only the
    /// kind of key (RFC 3370, section 3.2), and must not name another hash than `digest`.
    ///
    /// # Errors
    /// Fails if the two do not go together.
    pub fn of_signer(identifier: &AlgorithmIdentifier, digest: Digest) -> Result<Self> {
        let named = Self(identifier.clone());
        let with_digest = |column: usize| {
            let row = HASHES.iter().find(|row| row.2[0] == digest.oid())?;
            Some(Self(AlgorithmIdentifier {
                oid: row.2[column],
                parameters: identifier.parameters.clone(),
            }))
        };
        let found = match identifier.oid {
            ID_EC_PUBLIC_KEY => with_digest(1),
            RSA_ENCRYPTION => with_digest(2),
            _ => Some(named.clone()).filter(|named| named.hash().is_none_or(|own| own == digest)),
        };
        found.ok_or_else(|| invalid!("its signature algorithm, {named}, does not go with {digest}"))
    }

    /// The hash that is part of an ECDSA or RSA algorithm.
    fn hash(&self) -> Option<Digest> {
        let oid = match &self.0.parameters {
            Some(pss) if self.0.oid == ID_RSASSA_PSS => {
                pss.decode_as::<PssParameters>().ok()?.hash.oid
            }
            _ => HASHES.iter().find(|row| row.2.contains(&self.0.oid))?.2[0],
        };
        Digest::identified_by(oid)
    }

    /// Its identifier.
    pub fn identifier(&self) -> &AlgorithmIdentifier {
        &self.0
    }

    /// Returns whether `signature` is that of `key` on `body`.
    ///
    /// # Errors
    /// Fails if the key is not accepted, or this algorithm is not one of that key.
    pub fn verifies(&self, key: &SubjectKey, body: &[u8], signature: &[u8]) -> Result<bool> {
        let unsuited = || {
            unsupported!(
                "its signature algorithm, {self}, is not accepted with a {key} key; sign it \
                 again, with SHA-256 or better"
            )
        };
        let ours = match key.usable()? {
            Usable::Ours(ours) => ours,
            Usable::Rsa => {
                let parameters = self.rsa_parameters().ok_or_else(unsuited)?;
                return Ok(parameters.verify_sig(&key.der(), body, signature).is_ok());
            }
        };
        // Older Java writes a NULL where ECDSA has no parameters.
        if self.0.parameters.as_ref().is_some_and(|any| any.is_null())
            && HASHES.iter().any(|row| row.2[1] == self.0.oid)
        {
            return Self(AlgorithmIdentifier {
                parameters: None,
                ..self.0
            })
            .verifies(key, body, signature);
        }
        if Self::of(&ours, None).is_ok_and(|plain| plain == *self) {
            return Ok(Engine::best().verify(&ours, body, signature));
        }
        let is_named = |prehash| Self::of(&ours, Some(prehash)).is_ok_and(|named| named == *self);
        let is_own = |family| {
            self.0.parameters.is_none() && PicnicFamily::of(ours.algorithm()) == Some(family)
        };
        let prehash = match PicnicFamily::identified_by(self.0.oid) {
            Some((family, prehash)) => prehash.filter(|_| is_own(family)),
            None => HASHES
                .iter()
                .find(|row| is_named(row.0))
                .map(|row| row.0.into()),
        };
        let digest = prehash.ok_or_else(unsuited)?.of(body);
        Ok(Engine::best().verify(&ours.prehashed(), &digest, signature))
    }

    fn rsa_parameters(&self) -> Option<RsaParameters> {
        let AlgorithmIdentifier { oid, parameters } = &self.0;
        let (hash, padding, salt_bytes) = if *oid == ID_RSASSA_PSS {
            let pss: PssParameters = parameters.as_ref()?.decode_as().ok()?;
            let mask_hash: AlgorithmIdentifier = pss.mask.parameters?.decode_as().ok()?;
            let is_usual = (pss.mask.oid, mask_hash.oid) == (ID_MGF_1, pss.hash.oid)
                && pss.trailer.unwrap_or(1) == 1;
            let hash = HASHES
                .iter()
                .find(|row| is_usual && row.2[0] == pss.hash.oid)?;
            (
                hash.1,
                RsaSignaturePadding::PSS,
                pss.salt_bytes.unwrap_or(20),
            )
        } else {
            let is_null = parameters.as_ref().is_none_or(|any| any.is_null());
            (
                HASHES.iter().find(|row| is_null && row.2[2] == *oid)?.1,
                RsaSignaturePadding::PKCS1,
                0,
            )
        };
        let parameters = RsaParameters::get(padding, hash, KeySize::Rsa2048)?;
        Some(parameters.copy_with_pss_salt_length(RsaPssSaltLength::Custom(salt_bytes)))
    }
}

impl fmt::Display for SignatureAlgorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let oid = self.0.oid;
        if let Some((family, prehash)) = PicnicFamily::identified_by(oid) {
            return f.write_str(&family.name(prehash));
        }
        match const_oid::db::DB.by_oid(&oid) {
            Some(name) => f.write_str(name.trim_start_matches("id-")),
            None => write!(f, "OID {oid}"),
        }
    }
}

pub(crate) fn wrong() -> crate::Error {
    invalid!("its signature is not valid")
}

#[derive(Sequence)]
pub(crate) struct Envelope<'a> {
    pub(crate) body: AnyRef<'a>,
    pub(crate) algorithm: AlgorithmIdentifier,
    pub(crate) signature: BitStringRef<'a>,
}

impl Envelope<'_> {
    /// Fails unless `der` is signed by `key`.
    pub(crate) fn verify(der: &[u8], key: &SubjectKey) -> Result<()> {
        let Envelope {
            body,
            algorithm,
            signature,
        } = Envelope::from_der(der)?;
        let signature = signature.as_bytes().unwrap_or_default();
        match SignatureAlgorithm(algorithm).verifies(key, &body.to_der()?, signature)? {
            true => Ok(()),
            false => Err(wrong()),
        }
    }

    /// RFC 5280 has the algorithm both inside and outside what is signed.
    pub(crate) fn require_algorithm(&self, inner: &SignatureAlgorithm) -> Result<()> {
        (self.algorithm == inner.0)
            .then_some(())
            .ok_or_else(|| invalid!("it names two different signature algorithms"))
    }
}

/// A body that waits for its signature.
pub struct Unsigned {
    /// What to sign.
    pub body: Vec<u8>,
    pub(crate) algorithm: SignatureAlgorithm,
}

impl Unsigned {
    /// Joins the body and its signature, and returns the DER.
    ///
    /// # Errors
    /// Fails if the result cannot be encoded.
    pub fn signed(&self, signature: &[u8]) -> Result<Vec<u8>> {
        let envelope = Envelope {
            body: AnyRef::from_der(&self.body)?,
            algorithm: self.algorithm.0.clone(),
            signature: BitStringRef::from_bytes(signature)?,
        };
        Ok(envelope.to_der()?)
    }
}
