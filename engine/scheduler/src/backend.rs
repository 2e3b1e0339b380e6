//! Where batches run.

use picnic_algorithms::{Engine, Error, Executor};

use crate::{SignWork, VerifyWork};

/// Something that signs and verifies. Workers call it at the same time, each with one batch, and
/// take one result for each item, in order.
pub trait Backend: Send + Sync {
    /// The `backend` label of metrics.
    fn name(&self) -> &'static str;

    /// Signs a batch, with fresh randomness on every call. `idle` lends workers that have no work.
    fn sign(&self, batch: &[&SignWork], idle: &dyn Executor) -> Vec<Result<Vec<u8>, Error>>;

    /// Verifies a batch.
    fn verify(&self, batch: &[&VerifyWork], idle: &dyn Executor) -> Vec<bool>;

    /// Hashes a batch's signatures.
    fn sha256(&self, signatures: &[&[u8]]) -> Vec<[u8; 32]> {
        Engine::best().sha256(signatures)
    }
}

/// The vector engine, on the workers' own threads.
pub struct CpuBackend(Engine);

impl CpuBackend {
    /// Returns a backend that runs on `engine`.
    ///
    /// # Errors
    /// Fails if an algorithm fails its self-test on the engine's tier.
    pub fn new(engine: Engine) -> Result<Self, Error> {
        engine.self_test()?;
        Ok(Self(engine))
    }
}

impl Backend for CpuBackend {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn sign(&self, batch: &[&SignWork], idle: &dyn Executor) -> Vec<Result<Vec<u8>, Error>> {
        let items: Vec<_> = batch
            .iter()
            .map(|work| (&work.key, &*work.message))
            .collect();
        self.0.sign_batch(&items, idle)
    }

    fn verify(&self, batch: &[&VerifyWork], idle: &dyn Executor) -> Vec<bool> {
        let items: Vec<_> = batch
            .iter()
            .map(|work| (&work.key, &*work.message, &*work.signature))
            .collect();
        self.0.verify_batch(&items, idle)
    }

    fn sha256(&self, signatures: &[&[u8]]) -> Vec<[u8; 32]> {
        self.0.sha256(signatures)
    }
}
