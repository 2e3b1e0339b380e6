//! The one path that every signature and verification takes.

use std::sync::{Arc, LazyLock, OnceLock};

use picnic_simd::{Cpu, Stream, taint};
use signature::rand_core::TryCryptoRng;

use crate::instance::MAX_DIGEST;
use crate::keys::KeyPair;
use crate::offload::Accelerator;
use crate::proof::{self, Pending};
use crate::seeds::Derivation;
use crate::{
    Error, Executor, Inline, ParameterSet, Signature, SigningKey, Tier, TierError, VerifyingKey,
    self_test,
};

/// Signs and verifies on one CPU tier.
///
/// It runs a known-answer test of each set before that set's first signature, and signs nothing
/// with a set that failed. Clones share the outcomes.
#[derive(Clone, Debug)]
pub struct Engine {
    pub(crate) cpu: Cpu,
    passed: Arc<[OnceLock<bool>; ParameterSet::COUNT]>,
}

impl Engine {
    /// The engine for the fastest tier of this CPU.
    pub fn best() -> &'static Self {
        static BEST: LazyLock<Engine> = LazyLock::new(|| Engine::on(Cpu::best()));
        &BEST
    }

    /// Returns an engine for `tier`.
    ///
    /// # Errors
    /// Fails if this CPU lacks the tier.
    pub fn new(tier: Tier) -> Result<Self, TierError> {
        Cpu::new(tier).map(Self::on)
    }

    fn on(cpu: Cpu) -> Self {
        // glibc keeps twice the largest block that was ever freed (see M_MMAP_THRESHOLD). Without
        // this one, each batch's memory goes back to the kernel, which costs a tenth of its time.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(4 << 20)));
        Self {
            cpu,
            passed: Arc::default(),
        }
    }

    /// The tier in use.
    pub fn tier(&self) -> Tier {
        self.cpu.tier()
    }

    /// Runs the known-answer test of `set` now, unless it has run.
    ///
    /// # Errors
    /// Fails if the set does not give the known answer on this tier.
    pub fn self_test(&self, set: ParameterSet) -> Result<(), Error> {
        if set.leaks_key() {
            return Err(Error::LeaksKey(set));
        }
        let passed =
            self.passed[set as usize].get_or_init(|| self_test::passes(self.cpu, set, None));
        if *passed {
            Ok(())
        } else {
            Err(Error::SelfTest {
                set,
                tier: self.tier(),
            })
        }
    }

    /// Signs, hedged with the operating system's random source.
    ///
    /// # Errors
    /// Fails if the random source fails, the set has failed its self-test, or the check of the new
    /// signature fails.
    pub fn sign(&self, key: &SigningKey, message: &[u8]) -> Result<Signature, Error> {
        self.sign_batch(&[(key, message)], &Inline).remove(0)
    }

    /// Signs each `(key, message)`, of any sets and lengths. An item that fails, fails alone.
    ///
    /// Memory grows with the batch, and nothing is gained beyond eight items.
    ///
    /// # Errors
    /// An item fails as [`Engine::sign`] does.
    pub fn sign_batch(
        &self,
        items: &[(&SigningKey, &[u8])],
        executor: &dyn Executor,
    ) -> Vec<Result<Signature, Error>> {
        self.sign_batch_with_rng(items, executor, &mut getrandom::SysRng)
    }

    /// Signs a batch with randomness from `rng`, drawn for each item in turn.
    ///
    /// # Errors
    /// An item fails as [`Engine::sign`] does.
    pub fn sign_batch_with_rng<R: TryCryptoRng + ?Sized>(
        &self,
        items: &[(&SigningKey, &[u8])],
        executor: &dyn Executor,
        rng: &mut R,
    ) -> Vec<Result<Signature, Error>> {
        let jobs = items.iter().map(|&(key, message)| {
            self.self_test(key.parameter_set())?;
            let derivation = Derivation::hedged(key.parameter_set(), rng)?;
            Ok(SigningJob {
                key: &key.0,
                message,
                derivation,
                accelerator: None,
            })
        });
        sign(self.cpu, jobs.collect(), executor)
    }

    /// Verifies a signature of any set, those that [leak their key](ParameterSet::leaks_key) too.
    ///
    /// # Errors
    /// Fails if the signature is wrong or malformed.
    pub fn verify(
        &self,
        key: &VerifyingKey,
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), Error> {
        self.verify_batch(&[(key, message, signature)], &Inline)
            .remove(0)
    }

    /// Verifies each `(key, message, signature)`, of any sets and lengths.
    ///
    /// # Errors
    /// An item fails if its signature is wrong or malformed.
    pub fn verify_batch(
        &self,
        items: &[(&VerifyingKey, &[u8], &[u8])],
        executor: &dyn Executor,
    ) -> Vec<Result<(), Error>> {
        verify(self.cpu, items, executor)
    }
}

pub(crate) struct SigningJob<'a> {
    pub(crate) key: &'a Arc<KeyPair>,
    pub(crate) message: &'a [u8],
    pub(crate) derivation: Derivation,
    pub(crate) accelerator: Option<&'a dyn Accelerator>,
}

/// An operation that has reached its challenge hash.
struct Started<'a, T> {
    set: ParameterSet,
    message: &'a [u8],
    pending: Box<dyn Pending<T>>,
}

pub(crate) fn sign(
    cpu: Cpu,
    jobs: Vec<Result<SigningJob, Error>>,
    executor: &dyn Executor,
) -> Vec<Result<Signature, Error>> {
    Cpu::scrubbed(|| {
        let mut hashes: Vec<_> = (jobs.iter())
            .map(|job| {
                let job = job.as_ref().map_err(Error::clone)?;
                let set = job.key.public.parameter_set();
                Ok((
                    job,
                    set,
                    job.derivation.input(job.key, job.message),
                    job.derivation.output(set),
                ))
            })
            .collect();
        cpu.shake(
            (hashes.iter_mut().flatten()).map(|(_, set, input, output)| {
                Stream::of_parts(set.level().shake(), input, output)
            }),
        );
        let started = hashes.into_iter().map(|hash: Result<_, Error>| {
            let (job, set, _, output) = hash?;
            let seeds = job.derivation.seeds(cpu, set, &output);
            let pending = proof::start_proving(cpu, job.key, seeds, executor, job.accelerator)?;
            Ok(Started {
                set,
                message: job.message,
                pending,
            })
        });
        let signatures = finish(cpu, started.collect(), executor);
        signatures
            .into_iter()
            .map(|bytes| bytes.map(Signature::from))
            .collect()
    })
}

pub(crate) fn verify(
    cpu: Cpu,
    items: &[(&VerifyingKey, &[u8], &[u8])],
    executor: &dyn Executor,
) -> Vec<Result<(), Error>> {
    let started = items.iter().map(|&(key, message, signature)| {
        let pending = proof::start_verifying(cpu, key, signature, executor)?;
        Ok(Started {
            set: key.parameter_set(),
            message,
            pending,
        })
    });
    finish(cpu, started.collect(), executor)
}

/// Computes all the challenge hashes side by side, then lets each operation answer its own.
fn finish<T>(
    cpu: Cpu,
    operations: Vec<Result<Started<T>, Error>>,
    executor: &dyn Executor,
) -> Vec<Result<T, Error>> {
    let mut digests = vec![[0; MAX_DIGEST]; operations.len()];
    let inputs: Vec<_> = (operations.iter())
        .map(|operation| {
            let Started {
                set,
                message,
                pending,
            } = operation.as_ref().ok()?;
            let mut input = pending.transcript();
            input.push(message);
            Some((set.level(), input))
        })
        .collect();
    cpu.shake(
        inputs
            .iter()
            .zip(&mut digests)
            .filter_map(|(input, digest)| {
                let (level, input) = input.as_ref()?;
                Some(Stream::of_parts(
                    level.shake(),
                    input,
                    &mut digest[..level.digest_bytes()],
                ))
            }),
    );
    taint::public(digests.as_flattened_mut());
    let finished = operations
        .into_iter()
        .zip(&digests)
        .map(|(operation, digest)| {
            let Started { set, pending, .. } = operation?;
            pending.finish(&digest[..set.level().digest_bytes()], executor)
        });
    finished.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_that_failed_its_self_test_signs_nothing_and_fails_alone() {
        let failed = ParameterSet::Picnic3L1Ds;
        let healthy = ParameterSet::Picnic3L3Ds;
        let engine = Engine::new(Tier::best()).unwrap();
        engine.passed[failed as usize].set(false).unwrap();
        let keys = [failed, healthy].map(|set| SigningKey::generate(set).unwrap());
        let results = engine.sign_batch(&[(&keys[0], b"a"), (&keys[1], b"b")], &Inline);
        assert_eq!(
            results[0],
            Err(Error::SelfTest {
                set: failed,
                tier: Tier::best()
            })
        );
        let signature = results[1].as_ref().unwrap();
        assert_eq!(
            engine.verify(keys[1].verifying_key(), b"b", signature.as_ref()),
            Ok(())
        );
    }
}
