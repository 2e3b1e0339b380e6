//! What the proof systems have in common: both stop at one long hash of their commitments and the
//! message. The engine computes it, so that the hashes of a batch share the lanes.

use std::sync::Arc;

use picnic_simd::{Cpu, Stream};

use crate::check::Check;
use crate::instance::Level;
use crate::keys::KeyPair;
use crate::offload::Accelerator;
use crate::reader::padding;
use crate::seeds::Seeds;
use crate::{Error, Executor, VerifyingKey, kkw, zkb};

/// A prover or a verifier that waits for its challenge digest.
pub(crate) trait Pending {
    /// The input of the challenge hash, up to the message.
    fn transcript(&self) -> Vec<&[u8]>;
}

pub(crate) trait Prover: Pending {
    /// Answers the challenge, and checks the answer against `second`: the salt and the seeds that
    /// the proof started from, derived again from the key and the fresh bits.
    fn finish(
        self: Box<Self>,
        digest: &[u8],
        second: Seeds,
        executor: &dyn Executor,
    ) -> Result<Vec<u8>, Error>;
}

pub(crate) trait Verifier: Pending {
    /// Fails unless the signature answers this challenge.
    fn finish(&self, digest: &[u8]) -> Result<(), Error>;
}

pub(crate) fn start_proving(
    cpu: Cpu,
    key: &Arc<KeyPair>,
    seeds: Seeds,
    executor: &dyn Executor,
    accelerator: Option<&dyn Accelerator>,
) -> Result<Box<dyn Prover>, Error> {
    let set = key.public.parameter_set();
    let stray_bits = padding(key.public.plaintext(), set.instance().block_bits());
    Check::KeyPadding.require_zero(stray_bits.into())?;
    Ok(if set.family().is_zkb() {
        Box::new(zkb::prove(cpu, key, seeds, executor)?)
    } else if let Some(accelerator) = accelerator.filter(|_| set.instance().full) {
        Box::new(kkw::prove_on(cpu, key, seeds, accelerator)?)
    } else {
        Box::new(kkw::prove(cpu, key, seeds, executor)?)
    })
}

pub(crate) fn start_verifying(
    cpu: Cpu,
    key: &VerifyingKey,
    signature: &[u8],
    executor: &dyn Executor,
) -> Result<Box<dyn Verifier>, Error> {
    Ok(if key.parameter_set().family().is_zkb() {
        Box::new(zkb::verify(cpu, key, signature, executor)?)
    } else {
        Box::new(kkw::verify(cpu, key, signature, executor)?)
    })
}

/// The challenge digest, `H1` of it, `H1` of that, and so on, each computed when it is asked for.
pub(crate) fn rehashed(cpu: Cpu, level: Level, digest: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let mut last = digest.to_vec();
    std::iter::once(last.clone()).chain(std::iter::repeat_with(move || {
        let input = [&[1], &last[..]].concat();
        cpu.shake([Stream::new(level.shake(), &input, &mut last)]);
        last.clone()
    }))
}
