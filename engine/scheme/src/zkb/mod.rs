//! The ZKB++ proof, with three parties (specification, section 6).
//!
//! Hashing has one repetition in each lane. The MPC is bit-sliced over 64 such groups, because up
//! to 38 rounds of linear layers would otherwise cost more than all the hashing.

mod challenge;
mod checks;
mod checksums;
mod encoding;
mod hashes;
mod prover;
mod records;
mod verifier;

pub(crate) use encoding::max_signature_bytes;
pub(crate) use prover::prove;
pub(crate) use verifier::verify;

use picnic_simd::Cpu;

use crate::instance::{Instance, Salt};
use crate::sizes::Sizes;
use crate::{ParameterSet, VerifyingKey};

/// The circuit costs the same however few of its 64 groups are in use.
const TASKS_PER_THREAD: usize = 1;

/// A bit string with one bit for each AND gate, in each lane.
type Gates<L> = [L; 18];

#[derive(Clone, Copy)]
pub(crate) struct Params {
    instance: Instance,
    /// `T`
    repetitions: usize,
    /// Whether the set uses Unruh's transform, with its second commitment `G`.
    unruh: bool,
}

impl Params {
    pub(crate) fn of(set: ParameterSet) -> Self {
        let repetitions = [219, 329, 438][set.level() as usize];
        Self {
            instance: set.instance(),
            repetitions,
            unruh: set.family().has_unruh_transform(),
        }
    }

    /// The bytes of all parties' seeds, by repetition and then by party.
    pub(crate) fn all_seeds_bytes(self) -> usize {
        3 * self.repetitions * self.instance.level.seed_bytes()
    }

    /// The same parameters, with sizes that the compiler knows.
    #[inline(always)]
    fn fixed<S: Sizes>(self) -> Self {
        Self {
            instance: S::INSTANCE,
            ..self
        }
    }

    /// One of all parties' `seeds`.
    #[inline(always)]
    fn seed(self, seeds: &[u8], repetition: usize, party: usize) -> &[u8] {
        let len = self.instance.level.seed_bytes();
        &seeds[(3 * repetition + party) * len..][..len]
    }

    /// The length of `party`'s second commitment. Only the last party's covers a key share.
    #[inline(always)]
    fn unruh_bytes(self, party: usize) -> usize {
        let share = if party == 2 {
            self.instance.block_bytes()
        } else {
            0
        };
        if self.unruh {
            self.instance.level.seed_bytes() + self.instance.gate_bytes() + share
        } else {
            0
        }
    }
}

/// What is public and common to all repetitions of one signature.
#[derive(Clone)]
struct Context {
    cpu: Cpu,
    params: Params,
    key: VerifyingKey,
    salt: Salt,
}

impl Context {
    /// The input of the challenge hash up to the message (section 6.2, step 4). The known answers
    /// have the public key before the salt.
    fn transcript<'a>(
        &'a self,
        parts: impl Iterator<Item = &'a records::Committed> + Clone,
    ) -> Vec<&'a [u8]> {
        let mut input: Vec<&[u8]> = vec![&[1]];
        input.extend(parts.clone().map(|part| part.outputs.all()));
        input.extend(parts.clone().map(|part| part.commitments.all()));
        input.extend(parts.map(|part| part.unruh.all()));
        input.extend([self.key.body(), &self.salt]);
        input
    }
}
