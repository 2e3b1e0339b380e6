//! Why a proof could not be made, and why one is not accepted.

use crate::Level;

/// Why a statement or a proof could not be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There are more or fewer values than the circuit has.
    #[error("the circuit's number of {kind}s is {expected}, and not {found}")]
    Count {
        /// "input" or "output".
        kind: &'static str,
        /// How many the circuit has.
        expected: usize,
        /// How many were given.
        found: usize,
    },
    /// A value is wider or narrower than its place in the circuit.
    #[error("{kind} {index} has {expected} bits, but its value has {found}")]
    Width {
        /// "input" or "output".
        kind: &'static str,
        /// Its number, from 0.
        index: usize,
        /// The circuit's width for it.
        expected: usize,
        /// The value's width.
        found: usize,
    },
    /// The random source failed.
    #[error("the random source failed: {0}")]
    Randomness(String),
    /// The prover's check of its own work failed. The proof could have given away the secret.
    #[error("the proof failed its own check, and was discarded; suspect this machine's hardware")]
    Fault,
}

/// Why a proof is not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rejection {
    /// The bytes do not start as a proof does.
    #[error("this is not a proof: its header is missing or damaged")]
    NotAProof,
    /// The proof's format is one that this version does not know.
    #[error(
        "the proof has format {0}, and this version reads only format 1; upgrade, unless the proof is damaged"
    )]
    Format(u8),
    /// The proof's level is lower than the verifier requires.
    #[error("the proof is at level {found}, which is below the required {required}")]
    Level {
        /// The proof's level.
        found: Level,
        /// The lowest level that the verifier accepts.
        required: Level,
    },
    /// The proof is not as long as one for this statement, or has a padding bit set.
    #[error(
        "the proof is cut, extended or damaged, or is for another circuit or another choice of which inputs are public"
    )]
    Malformed,
    /// The proof is well formed, but does not prove this statement.
    #[error(
        "the proof is damaged, or is not for this circuit, these public values and this context"
    )]
    Wrong,
}
