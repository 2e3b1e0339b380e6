//! The known-answer test that a standard algorithm passes before it signs.
//!
//! A hedged signature has no known answer. But each one is verified before it leaves, so it is the
//! public key and the verifier that must be right. `answers/generate` has OpenSSL make the answers.

use std::sync::OnceLock;

use super::private::{SLH_DSA_FIELD, slh_dsa_root};
use super::{Private, STANDARDS, Scheme, Standard};
use crate::{Error, RsaPadding, RsaSize};

const MESSAGE: &[u8] = b"picnicd self-test";

/// Whether each of [`STANDARDS`] passed. The libraries choose their own instructions, so the
/// outcome holds for every tier.
static PASSED: [OnceLock<bool>; STANDARDS.len()] = [const { OnceLock::new() }; _];

impl Standard {
    /// Runs the known-answer test now, unless it has run.
    pub(crate) fn self_test(&'static self) -> Result<(), Error> {
        let passed = match self.outcome().get() {
            Some(&passed) => passed,
            None => passes(self, self.answer)?,
        };
        if *self.outcome().get_or_init(|| passed) {
            return Ok(());
        }
        Err(Error::SelfTest(format!(
            "the {} self-test failed; check the binary and the hardware",
            self.name
        )))
    }

    fn outcome(&self) -> &'static OnceLock<bool> {
        let row = (STANDARDS.iter()).position(|row| row.algorithm == self.algorithm);
        &PASSED[row.expect("the table has every standard algorithm")]
    }
}

/// A failed random source is an error and not an outcome, since the next attempt may succeed.
fn passes(standard: &'static Standard, answer: &[u8]) -> Result<bool, Error> {
    let (public, signature) = answer.split_at(standard.public_key_bytes);
    let mut secret: Vec<u8> = (1..=u8::MAX).take(standard.private_key_bytes).collect();
    match standard.scheme {
        // The key ends in the root of its tree.
        Scheme::SlhDsaFast => {
            let Some(root) = slh_dsa_root(standard, &secret) else {
                return Ok(false);
            };
            secret[3 * SLH_DSA_FIELD..].copy_from_slice(&root);
        }
        // Its tree would slow every start, so only its verifier is tested.
        Scheme::SlhDsaSmall => {
            secret[3 * SLH_DSA_FIELD..].copy_from_slice(&public[SLH_DSA_FIELD..]);
        }
        Scheme::Rsa(_, size) => secret = rsa_secret(size).to_vec(),
        Scheme::MlDsa(..) | Scheme::Ecdsa(..) | Scheme::Ed25519 => (),
    }
    let Ok(key) = Private::from_raw(standard, &secret) else {
        return Ok(false);
    };
    let sign = || match key.sign_and_check(MESSAGE) {
        Err(error @ Error::Randomness(_)) => Err(error),
        result => Ok(result.ok()),
    };
    let signs = match standard.scheme {
        Scheme::Ed25519 | Scheme::Rsa(RsaPadding::Pkcs1, _) => {
            sign()?.is_some_and(|new| new == signature)
        }
        Scheme::MlDsa(..)
        | Scheme::Ecdsa(..)
        | Scheme::SlhDsaFast
        | Scheme::Rsa(RsaPadding::Pss, _) => sign()?.is_some(),
        // One signature takes most of a second. The fast set runs the same signing code.
        Scheme::SlhDsaSmall => true,
    };
    Ok(signs
        && *key.public.raw == *public
        && key.public.verifies(standard, MESSAGE, signature)
        && !key.public.verifies(standard, b"", signature))
}

/// No simple pattern of bytes is an RSA key, and generating one takes too long.
fn rsa_secret(size: RsaSize) -> &'static [u8] {
    match size {
        RsaSize::Bits2048 => include_bytes!("answers/rsa-2048.der"),
        RsaSize::Bits3072 => include_bytes!("answers/rsa-3072.der"),
        RsaSize::Bits4096 => include_bytes!("answers/rsa-4096.der"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Algorithm, Engine, Inline, PrivateKey};

    #[test]
    fn each_passes_with_its_answer_and_fails_with_another_key_or_signature() {
        for standard in &STANDARDS {
            let name = standard.name;
            assert_eq!(passes(standard, standard.answer), Ok(true), "{name}");
            let key_bytes = standard.public_key_bytes;
            for byte in [0, key_bytes - 1, key_bytes + 9, standard.answer.len() - 1] {
                let mut wrong = standard.answer.to_vec();
                wrong[byte] ^= 1;
                assert_eq!(passes(standard, &wrong), Ok(false), "{name}, {byte}");
            }
        }
    }

    /// The outcome is for the whole process, so no other unit test may sign with this algorithm.
    #[test]
    fn an_algorithm_that_failed_stops_the_start_and_signs_nothing() {
        let failed = Algorithm::MlDsa65;
        let standard = STANDARDS.iter().find(|row| row.algorithm == failed);
        standard.unwrap().outcome().set(false).unwrap();
        let error = Error::SelfTest(
            "the ml-dsa-65 self-test failed; check the binary and the hardware".to_owned(),
        );

        let engine = Engine::best();
        assert_eq!(engine.self_test(), Err(error.clone()));
        let keys = [failed, Algorithm::MlDsa44].map(|one| PrivateKey::generate(one).unwrap());
        assert_eq!(engine.sign(&keys[0], b"a"), Err(error.clone()));
        let results = engine.sign_batch(&[(&keys[0], b"a"), (&keys[1], b"b")], &Inline);
        assert_eq!(results[0], Err(error));
        assert!(results[1].is_ok());
    }
}
