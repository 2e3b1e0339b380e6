//! Signing as the specification describes it, for known-answer tests and benchmarks.
//!
//! **Never pass a real key.** A Picnic2 or Picnic3 signature reveals the key outright. With any
//! set, deterministic seeds reveal it after one fault, or when one secret signs under two sets.

use std::sync::Arc;

use crate::engine::{self, SigningJob};
use crate::keys::KeyPair;
use crate::seeds::Derivation;
use crate::{Engine, Error, Inline, ParameterSet, Signature};

/// Signs with the specification's deterministic seeds and the raw `private_key` of any set.
pub fn sign_deterministic(
    engine: &Engine,
    set: ParameterSet,
    private_key: &[u8],
    message: &[u8],
) -> Result<Signature, Error> {
    let key = Arc::new(KeyPair::from_bytes(set, private_key)?);
    let derivation = Derivation::Deterministic((set.instance().block_bits() as u16).to_le_bytes());
    let job = SigningJob { key: &key, message, derivation };
    engine::sign(engine.cpu, vec![Ok(job)], &Inline).remove(0)
}
