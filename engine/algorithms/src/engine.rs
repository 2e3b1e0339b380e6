//! Signing and verifying with any algorithm.

use aws_lc_rs::digest::{SHA256, digest};
use picnic_scheme::offload::{self, Accelerator};
use picnic_simd::Cpu;

use crate::algorithm::Family;
use crate::keys::{Private, Public};
use crate::{Algorithm, Error, Executor, PrivateKey, PublicKey, Tier, TierError};

/// Signs and verifies on one CPU tier. No algorithm signs until it has passed its self-test.
#[derive(Clone, Debug)]
pub struct Engine(picnic_scheme::Engine);

impl Engine {
    /// The engine for the fastest tier of this CPU.
    pub fn best() -> Self {
        Self(picnic_scheme::Engine::best().clone())
    }

    /// Returns an engine for `tier`.
    ///
    /// # Errors
    /// Fails if this CPU lacks the tier.
    pub fn new(tier: Tier) -> Result<Self, TierError> {
        picnic_scheme::Engine::new(tier).map(Self)
    }

    /// The tier in use.
    pub fn tier(&self) -> Tier {
        self.0.tier()
    }

    /// Runs the known-answer test of every algorithm that signs, ahead of its first signature.
    ///
    /// # Errors
    /// Fails if an algorithm does not give the known answer.
    pub fn self_test(&self) -> Result<(), Error> {
        let mut signing = Algorithm::all().filter(|algorithm| !algorithm.is_insecure());
        signing.try_for_each(|algorithm| match algorithm.family() {
            Family::Picnic(set) => Ok(self.0.self_test(set)?),
            Family::Standard(standard) => standard.self_test(),
        })
    }

    /// Signs with fresh randomness, except under Ed25519 and PKCS#1 v1.5, which use none.
    ///
    /// # Errors
    /// Fails if the random source fails, the algorithm has failed its self-test, or the check of
    /// the new signature fails. A prehashed ECDSA or RSA key also refuses what is not a digest.
    pub fn sign(&self, key: &PrivateKey, message: &[u8]) -> Result<Vec<u8>, Error> {
        match &key.0 {
            Private::Picnic(key) => Ok(self.0.sign(key, message)?.into()),
            Private::Standard(key) => key.sign(message),
        }
    }

    /// Signs through an accelerator, for picnicd's FPGA driver. Not a stable interface.
    ///
    /// # Errors
    /// Fails as [`Engine::sign`] does, or if the accelerator fails.
    #[doc(hidden)]
    pub fn sign_on(
        &self,
        accelerator: &dyn Accelerator,
        key: &PrivateKey,
        message: &[u8],
    ) -> Result<Vec<u8>, Error> {
        let key =
            picnic_private(key).ok_or_else(|| Error::Key("a card takes Picnic keys".into()))?;
        Ok(offload::sign(&self.0, accelerator, key, message)?.into())
    }

    /// The known-answer test, for picnicd's FPGA driver. Not a stable interface.
    #[doc(hidden)]
    pub fn self_test_on(&self, accelerator: &dyn Accelerator, algorithm: Algorithm) -> bool {
        match algorithm.family() {
            Family::Picnic(set) => offload::passes_self_test(&self.0, accelerator, set),
            Family::Standard(_) => false,
        }
    }

    /// Signs each `(key, message)`. An item that fails, fails alone.
    ///
    /// # Errors
    /// An item fails as [`Engine::sign`] does.
    pub fn sign_batch(
        &self,
        items: &[(&PrivateKey, &[u8])],
        executor: &dyn Executor,
    ) -> Vec<Result<Vec<u8>, Error>> {
        let picnic = items
            .iter()
            .filter_map(|&(key, message)| Some((picnic_private(key)?, message)));
        let mut in_lanes = self
            .0
            .sign_batch(&picnic.collect::<Vec<_>>(), executor)
            .into_iter();
        let result = |&(key, message): &(&PrivateKey, _)| match &key.0 {
            Private::Picnic(_) => Ok(in_lanes.next().ok_or(Error::Fault)??.into()),
            Private::Standard(key) => key.sign(message),
        };
        items.iter().map(result).collect()
    }

    /// The SHA-256 of each of a batch's signatures, for picnicd's audit log. Not a stable interface.
    #[doc(hidden)]
    pub fn sha256(&self, signatures: &[&[u8]]) -> Vec<[u8; 32]> {
        match Cpu::new(self.tier()) {
            Ok(cpu) if cpu.sha256_pays(signatures.len()) => cpu.sha256(signatures),
            _ => (signatures.iter())
                .map(|bytes| {
                    digest(&SHA256, bytes)
                        .as_ref()
                        .try_into()
                        .expect("32 bytes")
                })
                .collect(),
        }
    }

    /// Whether the signature is valid, even under an [insecure](Algorithm::is_insecure) algorithm.
    #[must_use]
    pub fn verify(&self, key: &PublicKey, message: &[u8], signature: &[u8]) -> bool {
        match (&key.0, key.algorithm().family()) {
            (Public::Picnic(key), _) => self.0.verify(key, message, signature).is_ok(),
            (Public::Standard(key), Family::Standard(facts)) => {
                key.verifies(facts, message, signature)
            }
            (Public::Standard(_), Family::Picnic(_)) => false,
        }
    }

    /// Whether each `(key, message, signature)` is valid.
    #[must_use]
    pub fn verify_batch(
        &self,
        items: &[(&PublicKey, &[u8], &[u8])],
        executor: &dyn Executor,
    ) -> Vec<bool> {
        let picnic = items
            .iter()
            .filter_map(|&(key, message, signature)| match &key.0 {
                Public::Picnic(key) => Some((key, message, signature)),
                Public::Standard(_) => None,
            });
        let mut in_lanes = self
            .0
            .verify_batch(&picnic.collect::<Vec<_>>(), executor)
            .into_iter();
        let verdict = |&(key, message, signature): &(&PublicKey, _, _)| match &key.0 {
            Public::Picnic(_) => in_lanes.next().is_some_and(|result| result.is_ok()),
            Public::Standard(_) => self.verify(key, message, signature),
        };
        items.iter().map(verdict).collect()
    }
}

fn picnic_private(key: &PrivateKey) -> Option<&picnic_scheme::SigningKey> {
    match &key.0 {
        Private::Picnic(key) => Some(key),
        Private::Standard(_) => None,
    }
}
