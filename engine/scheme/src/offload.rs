//! Signing with the commit step done elsewhere, for picnicd's FPGA driver. Not a stable interface.
//!
//! The accelerator sees the key. Its work is checked as the CPU's own is: the opened repetitions are
//! built again, and nothing is released unless they agree.

use picnic_lowmc::Bits;
use picnic_simd::Cpu;
use signature::rand_core::TryCryptoRng;

use crate::engine::{self, SigningJob};
use crate::keys::KeyPair;
use crate::kkw::{Context, Params, Repetition, Work};
use crate::seeds::Derivation;
use crate::{Engine, Error, Inline, ParameterSet, Signature, SigningKey, self_test};

/// The inputs of step 4 of signing (section 7.1), as byte strings. All but the salt are secret.
pub struct Job<'a> {
    /// A Picnic3 set. Only the known-answer tests pass one that leaks its key.
    pub set: ParameterSet,
    /// The signature's salt.
    pub salt: &'a [u8],
    /// The LowMC key.
    pub key: &'a [u8],
    /// What enters the S-boxes while the key encrypts the public plaintext.
    pub sbox_inputs: &'a [u8],
    /// Each repetition's initial seed.
    pub seeds: Vec<&'a [u8]>,
}

/// Does step 4. Sets other than Picnic3's never reach it.
pub trait Accelerator {
    /// `Ch ‖ Cv` of each repetition in turn, or `None` if it failed.
    fn commit(&self, job: &Job) -> Option<Vec<u8>>;
}

/// Signs through an accelerator, with fresh randomness.
///
/// # Errors
/// Fails with [`Error::Fault`] if the accelerator fails or gives a wrong answer.
pub fn sign(
    engine: &Engine,
    accelerator: &dyn Accelerator,
    key: &SigningKey,
    message: &[u8],
) -> Result<Signature, Error> {
    sign_with_rng(engine, accelerator, key, message, &mut getrandom::SysRng)
}

/// As [`sign`], with randomness from `rng`.
///
/// # Errors
/// Fails as [`sign`] does.
pub fn sign_with_rng<R: TryCryptoRng + ?Sized>(
    engine: &Engine,
    accelerator: &dyn Accelerator,
    key: &SigningKey,
    message: &[u8],
    rng: &mut R,
) -> Result<Signature, Error> {
    engine.self_test(key.parameter_set())?;
    let derivation = Derivation::hedged(key.parameter_set(), rng)?;
    let job = SigningJob {
        key: &key.0,
        message,
        derivation,
        accelerator: Some(accelerator),
    };
    engine::sign(engine.cpu, vec![Ok(job)], &Inline).remove(0)
}

/// Whether the set's known-answer test passes through `accelerator`. The answer depends on every
/// repetition, opened or not.
pub fn passes_self_test(engine: &Engine, accelerator: &dyn Accelerator, set: ParameterSet) -> bool {
    self_test::passes(engine.cpu, set, Some(accelerator))
}

/// The CPU gives the answer that a card should, from the job alone. That tells which of two cards is
/// wrong.
impl Accelerator for Engine {
    fn commit(&self, job: &Job) -> Option<Vec<u8>> {
        let instance = job.set.instance();
        let has_its_length = |seed: &&[u8]| seed.len() == instance.level.seed_bytes();
        if !instance.full || job.set.family().is_zkb() || !job.seeds.iter().all(has_its_length) {
            return None;
        }
        let commitments = Cpu::scrubbed(|| {
            // Step 4 reads no part of the public key but its set, so any plaintext will do.
            let secret = Bits::from_bytes(instance.block_bits(), job.key).ok()?;
            let key = KeyPair {
                sbox_inputs: Bits::from_bytes(instance.gates(), job.sbox_inputs).ok()?,
                ..KeyPair::derive(job.set, &secret, &Bits::zero(instance.block_bits()))
            };
            let context = Context {
                cpu: self.cpu,
                params: Params::of(job.set),
                key: key.public.clone(),
                salt: job.salt.try_into().ok()?,
            };
            let repetitions: Vec<_> = (job.seeds.iter().enumerate())
                .map(|(index, &seed)| Repetition { index, seed })
                .collect();
            Work::Commit(&key, &repetitions).run(&context)
        })?;
        let width = instance.level.digest_bytes();
        let digests = commitments
            .iter()
            .flat_map(|one| [&one.preprocessing[..width], &one.online[..width]]);
        Some(digests.collect::<Vec<_>>().concat())
    }
}
