//! Signing and verifying with any algorithm.

use picnic_scheme::offload::{self, Accelerator};

use crate::{Algorithm, Error, Executor, PrivateKey, PublicKey, Tier, TierError};

/// Signs and verifies on one CPU tier. No algorithm signs until it has passed its self-test there.
#[derive(Clone, Debug)]
pub struct Engine(picnic_scheme::Engine);

impl Engine {
    /// The engine for the fastest tier of this CPU.
    pub fn best() -> Self {
        Self(picnic_scheme::Engine::best().clone())
    }

    /// An engine for `tier`, if this CPU has it.
    pub fn new(tier: Tier) -> Result<Self, TierError> {
        picnic_scheme::Engine::new(tier).map(Self)
    }

    /// The tier in use.
    pub fn tier(&self) -> Tier {
        self.0.tier()
    }

    /// Runs the known-answer test of every algorithm that signs, ahead of its first signature.
    pub fn self_test(&self) -> Result<(), Error> {
        let mut signing = Algorithm::all().filter(|algorithm| !algorithm.is_insecure());
        signing.try_for_each(|algorithm| self.0.self_test(algorithm.set()))
    }

    /// Signs with fresh randomness.
    pub fn sign(&self, key: &PrivateKey, message: &[u8]) -> Result<Vec<u8>, Error> {
        self.0.sign(&key.0, message).map(Vec::from)
    }

    /// As [`Engine::sign`], for picnicd's FPGA driver. Not a stable interface.
    #[doc(hidden)]
    pub fn sign_on(
        &self,
        accelerator: &dyn Accelerator,
        key: &PrivateKey,
        message: &[u8],
    ) -> Result<Vec<u8>, Error> {
        offload::sign(&self.0, accelerator, &key.0, message).map(Vec::from)
    }

    /// The known-answer test, for picnicd's FPGA driver. Not a stable interface.
    #[doc(hidden)]
    pub fn self_test_on(&self, accelerator: &dyn Accelerator, algorithm: Algorithm) -> bool {
        offload::passes_self_test(&self.0, accelerator, algorithm.set())
    }

    /// Signs each `(key, message)`. An item that fails, fails alone.
    pub fn sign_batch(
        &self,
        items: &[(&PrivateKey, &[u8])],
        executor: &dyn Executor,
    ) -> Vec<Result<Vec<u8>, Error>> {
        let items: Vec<_> = items.iter().map(|&(key, message)| (&key.0, message)).collect();
        let results = self.0.sign_batch(&items, executor);
        results.into_iter().map(|result| result.map(Vec::from)).collect()
    }

    /// Whether the signature is valid, even under an [insecure](Algorithm::is_insecure) algorithm.
    #[must_use]
    pub fn verify(&self, key: &PublicKey, message: &[u8], signature: &[u8]) -> bool {
        self.0.verify(&key.0, message, signature).is_ok()
    }

    /// Whether each `(key, message, signature)` is valid.
    #[must_use]
    pub fn verify_batch(
        &self,
        items: &[(&PublicKey, &[u8], &[u8])],
        executor: &dyn Executor,
    ) -> Vec<bool> {
        let items: Vec<_> =
            items.iter().map(|&(key, message, signature)| (&key.0, message, signature)).collect();
        self.0.verify_batch(&items, executor).iter().map(Result::is_ok).collect()
    }
}
