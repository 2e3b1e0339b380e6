//! Private keys of the standard algorithms.

use std::fmt;
use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest;
use aws_lc_rs::encoding::{AsBigEndian, AsDer, AsRawBytes};
use aws_lc_rs::signature::{
    EcdsaCurve, EcdsaKeyPair, Ed25519KeyPair, KeyPair, PqdsaKeyPair, RsaKeyPair,
};
use picnic_simd::Cpu;
use slh_dsa::{Shake128f, Shake128s};
use spki::der::asn1::{AnyRef, OctetStringRef};
use spki::der::{Encode, Tag, TagNumber};
use zeroize::Zeroizing;

use super::{Public, Scheme, Standard, ecdsa, rsa, signed_digest};
use crate::{Error, RsaPadding};

type Secret = Zeroizing<Vec<u8>>;
type SlhDsaSigner = fn(&[u8], &[u8]) -> Result<Option<Vec<u8>>, Error>;

/// FIPS 205's `n`. A private key is `SK.seed ‖ SK.prf ‖ PK.seed ‖ PK.root`, each this long.
pub(super) const SLH_DSA_FIELD: usize = 16;

#[derive(Clone)]
pub(crate) struct Private {
    pub(crate) standard: &'static Standard,
    pub(crate) public: Public,
    pub(crate) is_verified_by_caller: bool,
    secret: Arc<(Secret, Pair)>,
}

enum Pair {
    MlDsa(PqdsaKeyPair),
    /// The signing function of its parameter set, which takes the raw key.
    SlhDsa(SlhDsaSigner),
    Ecdsa(EcdsaKeyPair, EcdsaCurve, &'static digest::Algorithm),
    /// Two copies, each derived from the seed by itself, so that one can check the other.
    Ed25519([Ed25519KeyPair; 2]),
    Rsa(RsaKeyPair, RsaPadding),
}

impl Private {
    pub(crate) fn generate(standard: &'static Standard) -> Result<Self, Error> {
        let no_key = || Error::Randomness("it gives no usable key".to_owned());
        if let Scheme::Rsa(_, size) = standard.scheme {
            let raw = Cpu::scrubbed(|| rsa::generate(size)).ok_or_else(no_key)?;
            return Self::from_raw(standard, &raw);
        }
        let mut raw = Zeroizing::new(vec![0; standard.private_key_bytes]);
        // A scalar is out of range once in 2^32 draws, so several in a row are no chance.
        for _ in 0..4 {
            getrandom::fill(&mut raw)?;
            if let Some(root) = slh_dsa_root(standard, &raw) {
                raw[3 * SLH_DSA_FIELD..].copy_from_slice(&root);
            }
            if let Ok(key) = Self::from_raw(standard, &raw) {
                return Ok(key);
            }
        }
        Err(no_key())
    }

    /// An SLH-DSA key's root takes too long to check here; a wrong one fails every signature.
    pub(crate) fn from_raw(standard: &'static Standard, raw: &[u8]) -> Result<Self, Error> {
        let has_other_length = raw.len() != standard.private_key_bytes;
        let read = || match standard.scheme {
            Scheme::Rsa(padding, _) => {
                // The library would pass over bytes that follow the key.
                rsa::of_private_key(raw, padding).ok()?;
                Some(Pair::Rsa(RsaKeyPair::from_der(raw).ok()?, padding))
            }
            // Only ML-DSA has a second form: the expanded key.
            Scheme::MlDsa(set, _) if has_other_length => {
                PqdsaKeyPair::from_raw_private_key(set, raw)
                    .ok()
                    .map(Pair::MlDsa)
            }
            _ if has_other_length => None,
            Scheme::MlDsa(set, _) => PqdsaKeyPair::from_seed(set, raw).ok().map(Pair::MlDsa),
            Scheme::SlhDsaSmall => Some(Pair::SlhDsa(sign_slh_dsa::<Shake128s>)),
            Scheme::SlhDsaFast => Some(Pair::SlhDsa(sign_slh_dsa::<Shake128f>)),
            Scheme::Ecdsa(curve, hash) => {
                EcdsaKeyPair::from_private_key_der(ecdsa(curve, hash), &bare_sec1(raw).ok()?)
                    .ok()
                    .map(|pair| Pair::Ecdsa(pair, curve, hash))
            }
            Scheme::Ed25519 => {
                let derive = || Ed25519KeyPair::from_seed_unchecked(raw).ok();
                Some(Pair::Ed25519([derive()?, derive()?]))
            }
        };
        let pair = Cpu::scrubbed(read).ok_or_else(|| invalid(standard))?;
        let public = match &pair {
            Pair::MlDsa(pair) => pair.public_key().as_ref(),
            Pair::SlhDsa(_) => &raw[2 * SLH_DSA_FIELD..],
            Pair::Ecdsa(pair, ..) => pair.public_key().as_ref(),
            Pair::Ed25519([pair, _]) => pair.public_key().as_ref(),
            Pair::Rsa(pair, _) => pair.public_key().as_ref(),
        };
        let public = Public::new(standard, public).map_err(Error::Key)?;
        Ok(Self {
            standard,
            public,
            is_verified_by_caller: false,
            secret: Arc::new((raw.to_vec().into(), pair)),
        })
    }

    /// `der` is a whole PKCS#8 key, or SEC 1 for ECDSA, and `inner` is PKCS#8's `privateKey`. A
    /// public key in it must be the secret's.
    pub(crate) fn from_der(
        standard: &'static Standard,
        der: &[u8],
        inner: &[u8],
    ) -> Result<Self, Error> {
        let copy = |bytes: &[u8]| Secret::new(bytes.to_vec());
        let raw = Cpu::scrubbed(|| match standard.scheme {
            Scheme::MlDsa(set, _) => {
                let pair = PqdsaKeyPair::from_pkcs8(set, der).ok()?;
                match pair.seed() {
                    Ok(seed) => Some(copy(seed.as_ref())),
                    Err(_) => Some(copy(pair.private_key().as_raw_bytes().ok()?.as_ref())),
                }
            }
            Scheme::SlhDsaSmall | Scheme::SlhDsaFast => {
                let root = slh_dsa_root(standard, inner)?;
                inner.ends_with(&root).then(|| copy(inner))
            }
            Scheme::Ecdsa(curve, hash) => {
                let pair = EcdsaKeyPair::from_private_key_der(ecdsa(curve, hash), der).ok()?;
                Some(copy(pair.private_key().as_be_bytes().ok()?.as_ref()))
            }
            Scheme::Ed25519 => {
                let pair = Ed25519KeyPair::from_pkcs8(der).ok()?;
                Some(copy(pair.seed().ok()?.as_be_bytes().ok()?.as_ref()))
            }
            Scheme::Rsa(..) => Some(copy(inner)),
        });
        Self::from_raw(standard, &raw.ok_or_else(|| invalid(standard))?)
    }

    pub(crate) fn raw(&self) -> &Secret {
        &self.secret.0
    }

    /// The `privateKey` of PKCS#8.
    pub(crate) fn inner_der(&self) -> Option<Secret> {
        let (raw, pair) = &*self.secret;
        let tag = match pair {
            Pair::SlhDsa(_) | Pair::Rsa(..) => return Some(raw.clone()),
            Pair::Ecdsa(pair, ..) => {
                return Some(pair.private_key().as_der().ok()?.as_ref().to_vec().into());
            }
            // RFC 9881's choice of a seed. The other is the expanded key.
            Pair::MlDsa(_) if raw.len() == self.standard.private_key_bytes => {
                Tag::ContextSpecific {
                    constructed: false,
                    number: TagNumber(0),
                }
            }
            Pair::MlDsa(_) | Pair::Ed25519(_) => Tag::OctetString,
        };
        Some(AnyRef::new(tag, raw).ok()?.to_der().ok()?.into())
    }

    /// Hedged, except for Ed25519 and PKCS#1 v1.5, which have no such form.
    pub(crate) fn sign(&self, input: &[u8]) -> Result<Vec<u8>, Error> {
        self.standard.self_test()?;
        if self.is_verified_by_caller {
            return Cpu::scrubbed(|| self.sign_unchecked(input))?.ok_or(Error::Fault);
        }
        self.sign_and_check(input)
    }

    /// The signature is checked before it is returned, since a faulty one can reveal the key.
    /// Ed25519 is deterministic, so signing again checks it, in a third of the time of verifying.
    pub(super) fn sign_and_check(&self, input: &[u8]) -> Result<Vec<u8>, Error> {
        let is_right = |made: &Vec<u8>| match &self.secret.1 {
            Pair::Ed25519([_, second]) => (second.try_sign(input))
                .is_ok_and(|again| verify_slices_are_equal(again.as_ref(), made).is_ok()),
            Pair::MlDsa(_) | Pair::SlhDsa(_) | Pair::Ecdsa(..) | Pair::Rsa(..) => {
                self.public.verifies(self.standard, input, made)
            }
        };
        Cpu::scrubbed(|| {
            self.sign_unchecked(input)?
                .filter(is_right)
                .ok_or(Error::Fault)
        })
    }

    fn sign_unchecked(&self, input: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        let (raw, pair) = &*self.secret;
        let digest = |hash| {
            signed_digest(hash, input, self.public.is_prehashed).ok_or_else(|| {
                Error::Key("this key signs SHA-256, SHA-384 or SHA-512 digests".to_owned())
            })
        };
        Ok(match pair {
            Pair::MlDsa(pair) => {
                let mut signature = vec![0; self.standard.max_signature_bytes];
                pair.sign(input, &mut signature).ok().map(|_| signature)
            }
            Pair::Ecdsa(pair, curve, hash) => {
                let digest = digest(hash)?;
                let pair = pair.with_algorithm(ecdsa(*curve, digest.algorithm())).ok();
                pair.and_then(|pair| pair.sign_digest(&digest).ok())
                    .map(|made| made.as_ref().into())
            }
            Pair::Ed25519([pair, _]) => pair.try_sign(input).ok().map(|made| made.as_ref().into()),
            Pair::SlhDsa(sign) => sign(raw, input)?,
            Pair::Rsa(pair, padding) => rsa::sign(pair, *padding, &digest(&digest::SHA256)?),
        })
    }
}

impl fmt::Debug for Private {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Private")
            .field("algorithm", &self.standard.name)
            .finish_non_exhaustive()
    }
}

fn invalid(standard: &Standard) -> Error {
    Error::Key(format!(
        "it is not a valid {} key, or its halves do not match",
        standard.name
    ))
}

/// SEC 1's `ECPrivateKey`, with neither curve nor public key.
fn bare_sec1(scalar: &[u8]) -> spki::der::Result<Secret> {
    let scalar = Secret::new(OctetStringRef::new(scalar)?.to_der()?);
    let fields = Secret::new([&1u8.to_der()?[..], &scalar].concat());
    Ok(AnyRef::new(Tag::Sequence, &fields)?.to_der()?.into())
}

/// Computes the root from the seeds of a raw SLH-DSA key. Returns `None` for any other key.
pub(super) fn slh_dsa_root(standard: &Standard, raw: &[u8]) -> Option<Vec<u8>> {
    let ([seed, prf, public_seed, _], []) = raw.as_chunks::<SLH_DSA_FIELD>() else {
        return None;
    };
    fn root<P: slh_dsa::ParameterSet>(seed: &[u8], prf: &[u8], public_seed: &[u8]) -> Vec<u8> {
        let key = slh_dsa::SigningKey::<P>::slh_keygen_internal(seed, prf, public_seed);
        key.as_ref().to_bytes()[SLH_DSA_FIELD..].to_vec()
    }
    Cpu::scrubbed(|| match standard.scheme {
        Scheme::SlhDsaSmall => Some(root::<Shake128s>(seed, prf, public_seed)),
        Scheme::SlhDsaFast => Some(root::<Shake128f>(seed, prf, public_seed)),
        Scheme::MlDsa(..) | Scheme::Ecdsa(..) | Scheme::Ed25519 | Scheme::Rsa(..) => None,
    })
}

fn sign_slh_dsa<P: slh_dsa::ParameterSet>(
    raw: &[u8],
    message: &[u8],
) -> Result<Option<Vec<u8>>, Error> {
    let mut hedge = [0; SLH_DSA_FIELD];
    getrandom::fill(&mut hedge)?;
    let signature = slh_dsa::SigningKey::<P>::try_from(raw)
        .and_then(|key| key.try_sign_with_context(message, &[], Some(&hedge)));
    Ok(signature.ok().map(|signature| signature.to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Algorithm;
    use crate::standard::STANDARDS;

    fn key(algorithm: Algorithm, fill: u8) -> Private {
        let standard = STANDARDS
            .iter()
            .find(|row| row.algorithm == algorithm)
            .unwrap();
        Private::from_raw(standard, &vec![fill; standard.private_key_bytes]).unwrap()
    }

    #[test]
    fn ed25519_signs_nothing_if_either_copy_of_its_key_is_damaged() {
        for (fills, is_whole) in [([1, 1], true), ([2, 1], false), ([1, 2], false)] {
            let pairs = fills.map(|fill| Ed25519KeyPair::from_seed_unchecked(&[fill; 32]).unwrap());
            let key = Private {
                secret: Arc::new((vec![1; 32].into(), Pair::Ed25519(pairs))),
                ..key(Algorithm::Ed25519, 1)
            };
            let verifies = |made: Vec<u8>| key.public.verifies(key.standard, b"m", &made);
            let expected = if is_whole {
                Ok(true)
            } else {
                Err(Error::Fault)
            };
            assert_eq!(key.sign(b"m").map(verifies), expected);
        }
    }

    #[test]
    fn a_signature_that_does_not_verify_goes_only_to_a_caller_that_verifies() {
        let mut damaged = Private {
            secret: key(Algorithm::EcdsaP256, 2).secret,
            ..key(Algorithm::EcdsaP256, 1)
        };
        assert_eq!(damaged.sign(b"m"), Err(Error::Fault));
        damaged.is_verified_by_caller = true;
        assert!(damaged.sign(b"m").is_ok());
    }
}
