//! Signature algorithms, and the envelope that certificates, requests and CRLs share.

use std::fmt;

use aws_lc_rs::digest::{self, SHA256, SHA384, SHA512};
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{
    EcdsaCurve, EcdsaSignatureFormat, EcdsaVerificationAlgorithm, RsaParameters, RsaPssSaltLength,
    RsaSignaturePadding, VerificationAlgorithm,
};
use const_oid::ObjectIdentifier as Oid;
use const_oid::db::rfc5912::*;
use der::asn1::{AnyRef, BitStringRef};
use der::{Any, Decode, Encode, Sequence};
use picnic_algorithms::{Algorithm, Engine, Prehash, PssParameters, PublicKey, RsaPadding};
use x509_cert::AlgorithmIdentifier;

use crate::error::{invalid, unsupported};
use crate::key::Verifier;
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
            Algorithm::Rsa(padding, _) => {
                let hash = prehash.unwrap_or(Prehash::usual_for(algorithm));
                return Ok(Self::of_rsa(padding, hash));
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

    /// Returns the algorithm of a CA whose certificate has `key`. The certificate of an RSA key
    /// does not tell its padding, so `algorithm` is that of the private key, if it is known.
    ///
    /// # Errors
    /// Fails if the key is not of an algorithm that signs here, or not of this one.
    pub fn of_issuer(key: &SubjectKey, algorithm: Option<Algorithm>) -> Result<Self> {
        let public = key.decoded().map_err(|error| invalid!("{error}"))?;
        match algorithm.unwrap_or(public.algorithm()) {
            other if !key.suits(other) => Err(invalid!("its certificate is not for {other}")),
            rsa @ Algorithm::Rsa(padding, _) => Ok(Self::of_rsa(padding, Prehash::usual_for(rsa))),
            _ => Self::of(public, None),
        }
    }

    /// Returns the algorithm of an RSA key's signatures (RFC 4055, sections 3 and 5).
    pub fn of_rsa(padding: RsaPadding, hash: Prehash) -> Self {
        let (oid, parameters) = match padding {
            RsaPadding::Pkcs1 => (hash_row(hash).2[2], Any::null()),
            RsaPadding::Pss => (ID_RSASSA_PSS, PssParameters::usual(hash).encode()),
        };
        Self(AlgorithmIdentifier {
            oid,
            parameters: Some(parameters),
        })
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
        let row = HASHES.iter().find(|row| row.2.contains(&self.0.oid));
        let hash = row.map(|row| row.0).or_else(|| Some(self.pss()?.hash));
        hash.map(Digest::from)
    }

    fn pss(&self) -> Option<PssParameters> {
        let parameters = self.0.parameters.as_ref();
        PssParameters::decode(parameters.filter(|_| self.0.oid == ID_RSASSA_PSS)?.into())
    }

    /// Returns its hash, if its OID is in this column of [`HASHES`] and it has no parameters.
    fn hash_in(&self, column: usize) -> Option<Prehash> {
        let is_null = self.0.parameters.as_ref().is_none_or(|any| any.is_null());
        let row = (HASHES.iter()).find(|row| is_null && row.2[column] == self.0.oid);
        row.map(|row| row.0)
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
        let bits = key.info().subject_public_key.raw_bytes();
        let ours = match key.verifier()? {
            Verifier::Ours(ours) => ours,
            Verifier::Rsa(limits) => {
                let scheme = self.rsa_scheme(key, limits)?.ok_or_else(unsuited)?;
                return Ok(scheme.verify_sig(bits, body, signature).is_ok());
            }
            Verifier::P521 => {
                let scheme = self.p521_scheme().ok_or_else(unsuited)?;
                return Ok(scheme.verify_sig(bits, body, signature).is_ok());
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
        if Self::of(ours, None).is_ok_and(|plain| plain == *self) {
            return Ok(Engine::best().verify(ours, body, signature));
        }
        let is_named = |prehash| Self::of(ours, Some(prehash)).is_ok_and(|named| named == *self);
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
        Ok(Engine::best().verify(&ours.clone().prehashed(), &digest, signature))
    }

    /// Returns `None` if this is no RSA algorithm that is accepted.
    fn rsa_scheme(
        &self,
        key: &SubjectKey,
        limits: Option<PssParameters>,
    ) -> Result<Option<RsaParameters>> {
        let (is_allowed, padding, hash, salt_bytes) = match (self.pss(), self.hash_in(2)) {
            (Some(pss), _) => (
                key.allows(RsaPadding::Pss) && limits.is_none_or(|limits| limits.allow(pss)),
                RsaSignaturePadding::PSS,
                pss.hash,
                pss.salt_bytes,
            ),
            (None, Some(hash)) => (
                key.allows(RsaPadding::Pkcs1),
                RsaSignaturePadding::PKCS1,
                hash,
                0,
            ),
            (None, None) => return Ok(None),
        };
        if !is_allowed || key.only_hash().is_some_and(|only| only != hash) {
            return Err(invalid!(
                "its signature, {self}, has a padding, a hash or a salt that the key is not for"
            ));
        }
        let scheme = RsaParameters::get(padding, hash_row(hash).1, KeySize::Rsa2048);
        let salt = RsaPssSaltLength::Custom(salt_bytes);
        Ok(scheme.map(|scheme| scheme.copy_with_pss_salt_length(salt)))
    }

    fn p521_scheme(&self) -> Option<&'static EcdsaVerificationAlgorithm> {
        let hash = hash_row(self.hash_in(1)?).1;
        EcdsaVerificationAlgorithm::get(EcdsaCurve::P521, hash, EcdsaSignatureFormat::ASN1)
    }
}

fn hash_row(hash: Prehash) -> (Prehash, &'static digest::Algorithm, [Oid; 3]) {
    let row = HASHES.into_iter().find(|row| row.0 == hash);
    row.expect("the table has every prehash")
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
