//! Signing as the specification describes it, for known-answer tests and benchmarks.
//!
//! **Never pass a real key.** A Picnic2 or Picnic3 signature reveals the key outright. With any
//! set, deterministic seeds reveal it after one fault, or when one secret signs under two sets.

use std::sync::Arc;

use crate::engine::{self, SigningJob};
use crate::keys::KeyPair;
use crate::offload::Accelerator;
use crate::proof::Pending;
use crate::seeds::{Derivation, Seeds};
use crate::{Engine, Error, Executor, Inline, ParameterSet, Signature, SigningKey, kkw};

/// Signs with the specification's deterministic seeds and the raw `private_key` of any set.
///
/// # Errors
/// Fails if the bytes are not a private key of the set.
pub fn sign_deterministic(
    engine: &Engine,
    set: ParameterSet,
    private_key: &[u8],
    message: &[u8],
) -> Result<Signature, Error> {
    sign_deterministic_on(engine, None, set, private_key, message)
}

/// As [`sign_deterministic`], through an accelerator if there is one.
///
/// # Errors
/// Fails if the bytes are not a private key of the set, or the accelerator fails.
#[doc(hidden)]
pub fn sign_deterministic_on(
    engine: &Engine,
    accelerator: Option<&dyn Accelerator>,
    set: ParameterSet,
    private_key: &[u8],
    message: &[u8],
) -> Result<Signature, Error> {
    let key = Arc::new(KeyPair::from_bytes(set, private_key)?);
    let derivation = Derivation::Deterministic((set.instance().block_bits() as u16).to_le_bytes());
    let job = SigningJob {
        key: &key,
        message,
        derivation,
        accelerator,
    };
    engine::sign(engine.cpu, vec![Ok(job)], &Inline).remove(0)
}

/// A way to compute Picnic3's repetitions.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Prover<'a> {
    /// The signer's: merged, and split by repetition.
    Merged(&'a dyn Executor),
    /// The specification's: preprocessing, then the online phase.
    TwoPhase,
    /// That of Liu et al.: merged, with one task for each LowMC round.
    TaskPerRound(&'a dyn Executor),
}

/// Signs up to the challenge hash, from fixed seeds, and returns that hash's input. Every prover
/// returns the same bytes.
///
/// # Errors
/// Fails if the prover does.
///
/// # Panics
/// If the key is not of a `-ds` set.
pub fn commit_with(engine: &Engine, key: &SigningKey, prover: Prover) -> Result<Vec<u8>, Error> {
    let set = key.parameter_set();
    assert_eq!(set, set.replacement(), "only Picnic3 has these provers");
    let seeds = Seeds {
        salt: [1; _],
        secret: picnic_simd::Wiped::new(2, set.level().seed_bytes()),
    };
    let committed = match prover {
        Prover::Merged(executor) => kkw::prove(engine.cpu, &key.0, seeds, executor)?,
        Prover::TwoPhase => kkw::commit_for_comparison(engine.cpu, &key.0, seeds, None),
        Prover::TaskPerRound(executor) => {
            kkw::commit_for_comparison(engine.cpu, &key.0, seeds, Some(executor))
        }
    };
    Ok(committed.transcript().concat())
}
