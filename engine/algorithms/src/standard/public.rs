//! Public keys of the standard algorithms.

use std::sync::Arc;

use aws_lc_rs::digest::SHA256;
use aws_lc_rs::signature::{
    ED25519, ParsedPublicKey, RsaParameters, UnparsedPublicKey, VerificationAlgorithm,
};
use slh_dsa::{Shake128f, Shake128s};

use super::{Scheme, Standard, ecdsa, rsa, signed_digest};
use crate::Algorithm;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Public {
    pub(crate) algorithm: Algorithm,
    pub(crate) raw: Arc<[u8]>,
    /// Only ever set for ECDSA and RSA.
    pub(crate) is_prehashed: bool,
}

impl Public {
    pub(crate) fn new(standard: &Standard, raw: &[u8]) -> Result<Self, String> {
        let name = standard.name;
        let expected = standard.public_key_bytes;
        if let Scheme::Rsa(padding, _) = standard.scheme {
            let found = rsa::of_public_key(raw, padding)?;
            if found != standard.algorithm {
                return Err(format!("it is a key of {found}, not of {name}"));
            }
            RsaParameters::public_modulus_len(raw)
                .map_err(|_| "the RSA key's modulus or exponent is not valid")?;
        } else if standard.is_ecdsa()
            && matches!(raw, [2 | 3, ..])
            && raw.len() == expected.div_ceil(2)
        {
            return Err("the point is compressed; write the key with an uncompressed one".into());
        } else if raw.len() != expected {
            return Err(format!(
                "a public {name} key has {expected} bytes, not {}",
                raw.len()
            ));
        }
        if let Scheme::Ecdsa(curve, hash) = standard.scheme {
            let parsed = ParsedPublicKey::new(ecdsa(curve, hash).verification_algorithm(), raw);
            parsed
                .ok()
                .filter(|_| raw[0] == 4)
                .ok_or("the point is not on its curve")?;
        }
        Ok(Self {
            algorithm: standard.algorithm,
            raw: raw.into(),
            is_prehashed: false,
        })
    }

    pub(crate) fn verifies(&self, standard: &Standard, input: &[u8], signature: &[u8]) -> bool {
        let key = |algorithm: &'static dyn VerificationAlgorithm| {
            UnparsedPublicKey::new(algorithm, &self.raw)
        };
        let algorithm: &dyn VerificationAlgorithm = match standard.scheme {
            Scheme::SlhDsaSmall => return self.verifies_slh_dsa::<Shake128s>(input, signature),
            Scheme::SlhDsaFast => return self.verifies_slh_dsa::<Shake128f>(input, signature),
            Scheme::Ecdsa(curve, hash) => {
                return signed_digest(hash, input, self.is_prehashed).is_some_and(|digest| {
                    let algorithm = ecdsa(curve, digest.algorithm()).verification_algorithm();
                    key(algorithm).verify_digest(&digest, signature).is_ok()
                });
            }
            Scheme::Rsa(padding, _) => {
                return signed_digest(&SHA256, input, self.is_prehashed)
                    .is_some_and(|digest| rsa::verifies(&self.raw, padding, &digest, signature));
            }
            Scheme::Ed25519 => &ED25519,
            Scheme::MlDsa(_, verification) => verification,
        };
        key(algorithm).verify(input, signature).is_ok()
    }

    fn verifies_slh_dsa<P: slh_dsa::ParameterSet>(&self, message: &[u8], signature: &[u8]) -> bool {
        let verify = || {
            let key = slh_dsa::VerifyingKey::<P>::try_from(&*self.raw)?;
            key.try_verify_with_context(message, &[], &signature.try_into()?)
        };
        verify().is_ok()
    }
}
