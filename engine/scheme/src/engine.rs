//! The one path that every signature and verification takes.

use std::sync::{Arc, LazyLock, OnceLock};

use picnic_simd::{Cpu, Stream, fault, taint};
use signature::rand_core::TryCryptoRng;

use crate::check::Check;
use crate::instance::MAX_DIGEST;
use crate::keys::KeyPair;
use crate::offload::Accelerator;
use crate::proof::{self, Pending};
use crate::seeds::{Derivation, SeedHash};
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
struct Started<'a, P: ?Sized> {
    set: ParameterSet,
    message: &'a [u8],
    pending: Box<P>,
}

pub(crate) fn sign(
    cpu: Cpu,
    jobs: Vec<Result<SigningJob, Error>>,
    executor: &dyn Executor,
) -> Vec<Result<Signature, Error>> {
    let ready: Vec<_> = jobs.iter().flatten().collect();
    let mut signatures = Cpu::scrubbed(|| sign_ready(cpu, &ready, executor)).into_iter();
    (jobs.into_iter())
        .map(|job| job.and_then(|_| signatures.next().expect("one for each job that is ready")))
        .collect()
}

fn sign_ready(
    cpu: Cpu,
    jobs: &[&SigningJob],
    executor: &dyn Executor,
) -> Vec<Result<Signature, Error>> {
    let start_derivations = || -> Vec<_> {
        (jobs.iter())
            .map(|job| job.derivation.start(job.key, job.message))
            .collect()
    };
    let mut first = start_derivations();
    if !fault::skips("derivation") {
        cpu.shake(first.iter_mut().map(SeedHash::stream));
    }
    let provers: Vec<_> = (jobs.iter().zip(&mut first))
        .map(|(job, hash)| {
            let seeds = hash.seeds(cpu);
            Ok(Started {
                set: job.key.public.parameter_set(),
                message: job.message,
                pending: proof::start_proving(cpu, job.key, seeds, executor, job.accelerator)?,
            })
        })
        .collect();

    // Beside the first derivation, the second would share its faults. Beside the challenge hash,
    // which also reads the whole message, it takes a lane that a lone signature leaves empty.
    let mut second = start_derivations();
    let streams = second.iter_mut().map(SeedHash::stream).collect();
    let digests = challenge_digests(cpu, &provers, streams);
    if Check::SecondDerivation.is_removed() {
        second = first;
    }

    (provers.into_iter().zip(digests).zip(&mut second))
        .map(|((prover, digest), hash)| {
            let Started { set, pending, .. } = prover?;
            let digest = &digest[..set.level().digest_bytes()];
            let signature = pending.finish(digest, hash.seeds(cpu), executor)?;
            Ok(Signature::from(signature))
        })
        .collect()
}

pub(crate) fn verify(
    cpu: Cpu,
    items: &[(&VerifyingKey, &[u8], &[u8])],
    executor: &dyn Executor,
) -> Vec<Result<(), Error>> {
    let verifiers: Vec<_> = (items.iter())
        .map(|&(key, message, signature)| {
            Ok(Started {
                set: key.parameter_set(),
                message,
                pending: proof::start_verifying(cpu, key, signature, executor)?,
            })
        })
        .collect();
    let digests = challenge_digests(cpu, &verifiers, Vec::new());
    (verifiers.into_iter().zip(digests))
        .map(|(verifier, digest)| {
            let Started { set, pending, .. } = verifier?;
            pending.finish(&digest[..set.level().digest_bytes()])
        })
        .collect()
}

/// Computes all the challenge hashes side by side, with the `others` in the remaining lanes.
fn challenge_digests<P: Pending + ?Sized>(
    cpu: Cpu,
    operations: &[Result<Started<P>, Error>],
    others: Vec<Stream>,
) -> Vec<[u8; MAX_DIGEST]> {
    let mut digests = vec![[0; MAX_DIGEST]; operations.len()];
    let inputs: Vec<_> = (operations.iter())
        .map(|operation| {
            let operation = operation.as_ref().ok()?;
            let mut input = operation.pending.transcript();
            input.push(operation.message);
            Some((operation.set.level(), input))
        })
        .collect();
    let challenges = inputs
        .iter()
        .zip(&mut digests)
        .filter_map(|(input, digest)| {
            let (level, input) = input.as_ref()?;
            let digest = &mut digest[..level.digest_bytes()];
            Some(Stream::of_parts(level.shake(), input, digest))
        });
    let mut streams: Vec<_> = challenges.collect();
    streams.extend(others);
    if !fault::skips("challenge hash") {
        cpu.shake(streams);
    }
    fault::bytes("challenge hash", digests.as_flattened_mut());
    taint::public(digests.as_flattened_mut());
    digests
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
