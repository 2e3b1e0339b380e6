//! What the signer checks once it has the challenge, against seeds that were derived a second time.

use std::ops::Range;
use std::sync::Arc;

use picnic_simd::bits::splat_bytes;
use picnic_simd::{Cpu, Kernel, Lanes, fault};

use super::checksums::Summed;
use super::encoding::{Proof, hidden_party, read_head};
use super::hashes::Party;
use super::records::Part;
use super::{Params, TASKS_PER_THREAD};
use crate::check::{Check, checksum, difference};
use crate::executor::split;
use crate::seeds::Seeds;
use crate::sizes::{Sizes, with_sizes};
use crate::{Error, Executor};

/// What a signature must agree with.
pub(super) struct Expected {
    pub(super) cpu: Cpu,
    pub(super) params: Params,
    pub(super) trits: Vec<u8>,
    pub(super) seeds: Seeds,
    pub(super) parts: Vec<Part>,
}

impl Expected {
    /// The hidden party's tape is all that masks the key in a repetition. With a wrong one the
    /// signature still verifies.
    pub(super) fn check_hidden_tapes(
        self: &Arc<Self>,
        executor: &dyn Executor,
    ) -> Result<(), Error> {
        let expected = Arc::clone(self);
        let count = self.params.repetitions;
        let results = split(executor, count, TASKS_PER_THREAD, move |range| {
            Check::HiddenTapes.require_zero(expected.cpu.run(CompareTapes(&expected, range)))
        });
        results.into_iter().collect()
    }

    /// Parses the signature as a verifier would, and compares every field.
    pub(super) fn check_encoding<S: Sizes>(&self, signature: &[u8]) -> Result<(), Error> {
        let params = self.params.fixed::<S>();
        let (trits, salt, mut reader) = read_head(params, signature)?;
        Check::EncodedChallenge
            .require_zero(difference(&trits, &self.trits) | difference(&salt, &self.seeds.salt))?;

        let mut wrong_seeds = 0;
        let mut wrong_proofs = 0;
        for part in &self.parts {
            for index in part.repetitions.clone() {
                let proof = Proof::read(params, trits[index], &mut reader)?;
                let first = usize::from(trits[index]);
                let second = (first + 1) % 3;
                let hidden = (first + 2) % 3;
                let seed = |party| params.seed(&self.seeds.secret, index, party);
                wrong_seeds |= difference(proof.seeds[0], seed(first))
                    | difference(proof.seeds[1], seed(second));

                let commitment =
                    &part.committed.commitments.field(index, hidden)[..S::DIGEST_BYTES];
                let transcript = part.checksums.of_transcript(second, index);
                wrong_proofs |= difference(proof.commitment, commitment)
                    | (checksum(proof.transcript) ^ transcript);
                if hidden != 2 {
                    wrong_proofs |= checksum(&proof.key_share[..S::BLOCK_BYTES])
                        ^ part.checksums.get(Summed::Key, 2, index);
                }
                if params.unruh {
                    wrong_proofs |=
                        difference(proof.unruh, part.committed.unruh.field(index, hidden));
                    check_unruh::<S>(proof.unruh, part.transcripts.field(index, hidden), hidden)?;
                }
            }
        }
        Check::EncodedSeeds.require_zero(wrong_seeds)?;
        Check::EncodedProofs.require_zero(wrong_proofs)
    }
}

/// At L1, the input and the output of `G` each fit in one block. If its one permutation is skipped,
/// `G` is the hidden party's view in the clear, and the signature still verifies.
#[inline(always)]
fn check_unruh<S: Sizes>(unruh: &[u8], transcript: &[u8], party: usize) -> Result<(), Error> {
    const COMPARED: usize = 16;
    let share = if party == 2 { S::BLOCK_BYTES } else { 0 };
    let in_input = &unruh[S::DIGEST_BYTES + share..][..COMPARED];
    let is_input = difference(in_input, &transcript[..COMPARED]) == 0;
    Check::UnruhHashed.require_zero(is_input.into())
}

/// Derives the hidden tapes of some repetitions, and returns how they differ from those used.
struct CompareTapes<'a>(&'a Expected, Range<usize>);

impl Kernel for CompareTapes<'_> {
    type Output = u64;

    #[inline(always)]
    fn run<L: Lanes>(self) -> u64 {
        with_sizes!(self.0.params.instance, S => L::outlined(
            #[inline(always)]
            || compare_tapes::<L, S>(self.0, self.1)
        ))
    }
}

#[inline(always)]
fn compare_tapes<L: Lanes, S: Sizes>(expected: &Expected, repetitions: Range<usize>) -> u64 {
    let params = expected.params.fixed::<S>();
    let salt = splat_bytes(&expected.seeds.salt);
    let mut differences = 0;
    // The lanes of a group must hide the same party, since the last one's tape is shorter.
    for (hidden, indices) in by_hidden_party(&expected.trits, repetitions)
        .iter()
        .enumerate()
    {
        for group in indices.chunks(L::WIDTH) {
            let party = Party::<L, S>::new(hidden, group, |index| {
                params.seed(&expected.seeds.secret, index, hidden)
            });
            let (key, mut random) = party.tape(&salt);
            fault::lanes("second tape", &mut random[..S::GATE_WORDS]);
            let key = xor_words(&key[..S::BLOCK_WORDS]);
            let random = xor_words(&random[..S::GATE_WORDS]);
            for (lane, &index) in group.iter().enumerate() {
                let used = &Part::containing(&expected.parts, index).checksums;
                differences |= used.get(Summed::Random, hidden, index) ^ random.words()[lane];
                // The last party's key share comes from the other two, not from its tape.
                if hidden != 2 {
                    differences |= used.get(Summed::Key, hidden, index) ^ key.words()[lane];
                }
            }
        }
    }
    differences
}

fn by_hidden_party(trits: &[u8], repetitions: Range<usize>) -> [Vec<usize>; 3] {
    let mut lists = [(); 3].map(|()| Vec::with_capacity(repetitions.len()));
    for index in repetitions {
        lists[hidden_party(trits[index])].push(index);
    }
    lists
}

/// The checksum of the bit string in each lane.
#[inline(always)]
fn xor_words<L: Lanes>(string: &[L]) -> L {
    let mut sum = L::ZERO;
    for &word in string {
        sum = sum ^ word;
    }
    sum
}
