//! Signing (section 7.1), in three steps: begin, commit and finish.
//!
//! Commit returns only digests. Finish builds the opened repetitions a second time, and releases
//! nothing unless both builds agree. The second build starts from seeds that were derived again.

use std::ops::Range;
use std::sync::Arc;

use picnic_simd::{Cpu, Wiped, fault};
use zeroize::Zeroizing;

use super::challenge::Challenge;
use super::encoding::{Layout, Proof, proof_bytes};
use super::read_back::Expected;
use super::{Commitment, Context, Opened, Opening, Repetition, TASKS_PER_THREAD, Work};
use crate::check::{Check, difference, release};
use crate::executor::split;
use crate::keys::KeyPair;
use crate::offload::{Accelerator, Job};
use crate::parameter_set::Family;
use crate::proof::{Pending, Prover};
use crate::seeds::Seeds;
use crate::trees::{MerkleTree, SeedTree, Tree};
use crate::{Error, Executor};

pub(crate) fn prove(
    cpu: Cpu,
    key: &Arc<KeyPair>,
    seeds: Seeds,
    executor: &dyn Executor,
) -> Result<Committed, Error> {
    let begun = Arc::new(Begun::new(cpu, key, seeds));
    let shared = Arc::clone(&begun);
    let count = begun.context.params.repetitions;
    let parts = split(executor, count, TASKS_PER_THREAD, move |range| {
        shared.commit(range)
    });
    let parts: Vec<_> = parts
        .into_iter()
        .collect::<Option<_>>()
        .ok_or(Error::Fault)?;
    Ok(Committed::new(begun, parts.concat()))
}

/// As [`prove`], with step 4 on `accelerator`.
pub(crate) fn prove_on(
    cpu: Cpu,
    key: &Arc<KeyPair>,
    seeds: Seeds,
    accelerator: &dyn Accelerator,
) -> Result<Committed, Error> {
    let begun = Begun::new(cpu, key, seeds);
    let count = begun.context.params.repetitions;
    let width = begun.context.params.digest_bytes();
    let digests = accelerator.commit(&Job {
        set: key.public.parameter_set(),
        salt: &begun.context.salt,
        key: &key.secret,
        sbox_inputs: &Zeroizing::new(key.sbox_inputs.to_bytes()),
        seeds: (0..count).map(|index| begun.seeds.leaf(index)).collect(),
    });
    let mut digests = digests
        .filter(|bytes| bytes.len() == 2 * width * count)
        .ok_or(Error::Fault)?;
    fault::bytes("card's digests", &mut digests);
    let commitments = digests.chunks_exact(2 * width).map(|pair| {
        let mut commitment = Commitment::BLANK;
        commitment.preprocessing[..width].copy_from_slice(&pair[..width]);
        commitment.online[..width].copy_from_slice(&pair[width..]);
        commitment
    });
    Ok(Committed::new(Arc::new(begun), commitments.collect()))
}

/// As [`prove`], with one of the other provers that the benchmark compares.
#[cfg(feature = "hazmat")]
pub(crate) fn commit_for_comparison(
    cpu: Cpu,
    key: &Arc<KeyPair>,
    seeds: Seeds,
    task_per_round: Option<&dyn Executor>,
) -> Committed {
    let begun = Begun::new(cpu, key, seeds);
    let context = &begun.context;
    let repetitions: Vec<_> = (0..context.params.repetitions)
        .map(|index| Repetition::of(&begun.seeds, index))
        .collect();
    let commitments = cpu.run(crate::picnic3::Compared {
        context,
        key,
        repetitions: &repetitions,
        task_per_round,
    });
    Committed::new(Arc::new(begun), commitments)
}

/// A signature whose repetitions have their seeds (steps 2 and 3).
struct Begun {
    context: Context,
    key: Arc<KeyPair>,
    seeds: SeedTree,
}

impl Begun {
    fn new(cpu: Cpu, key: &Arc<KeyPair>, Seeds { salt, secret: root }: Seeds) -> Self {
        let mut context = Context::new(cpu, &key.public, salt);
        if fault::skips("domain separation") {
            context.params.family = Family::Picnic3;
        }
        let seeds = context.seed_tree([(0, &*root)], |_| true);
        Self {
            context,
            key: Arc::clone(key),
            seeds,
        }
    }

    /// Step 4.
    fn commit(&self, range: Range<usize>) -> Option<Vec<Commitment>> {
        let repetitions: Vec<_> = range
            .map(|index| Repetition::of(&self.seeds, index))
            .collect();
        Work::Commit(&self.key, &repetitions).run(&self.context)
    }

    /// Builds the repetitions of `opened` again from `seeds`, and writes their proofs (step 9).
    fn open(&self, seeds: &SeedTree, opened: &[Opened]) -> Option<Rebuilt> {
        let params = self.context.params;
        let mut proofs = Wiped::new(
            0,
            opened
                .iter()
                .map(|one| proof_bytes(params, one.hidden))
                .sum(),
        );
        let mut room = &mut *proofs;
        let mut openings: Vec<_> = (opened.iter())
            .map(|&Opened { index, hidden }| Opening {
                repetition: Repetition::of(seeds, fault::index("opened repetition", index)),
                hidden: fault::index("hidden party", hidden),
                proof: Proof::carve(params, hidden, &mut room),
                checksum: 0,
            })
            .collect();
        let commitments = Work::Open(&self.key, &mut openings).run(&self.context)?;
        let checksums = openings.iter().map(|opening| opening.checksum).collect();
        fault::bytes("proofs", &mut proofs);
        Some(Rebuilt {
            proofs,
            checksums,
            commitments,
        })
    }
}

/// Some opened repetitions, after their second build.
struct Rebuilt {
    proofs: Wiped<u8>,
    checksums: Vec<u64>,
    commitments: Vec<Commitment>,
}

/// A signature that waits for its challenge (step 5).
pub(crate) struct Committed {
    begun: Arc<Begun>,
    commitments: Vec<Commitment>,
    merkle: MerkleTree,
    transcript: Vec<u8>,
}

impl Committed {
    fn new(begun: Arc<Begun>, commitments: Vec<Commitment>) -> Self {
        let context = &begun.context;
        let leaves = Tree::new(commitments.len()).leaf(0)..;
        let merkle = context.merkle_tree(leaves.zip(commitments.iter().map(|one| &one.online[..])));
        let mut transcript = context.transcript(
            commitments.iter().map(|one| &one.preprocessing),
            merkle.node(0),
        );
        fault::bytes("challenge input", &mut transcript);
        Self {
            begun,
            commitments,
            merkle,
            transcript,
        }
    }

    /// Fails unless the opened repetitions, built from `seeds`, give the commitments made before.
    fn rebuild(
        &self,
        seeds: &Arc<SeedTree>,
        opened: &[Opened],
        executor: &dyn Executor,
    ) -> Result<Vec<Rebuilt>, Error> {
        let begun = Arc::clone(&self.begun);
        let seeds = Arc::clone(seeds);
        let shared = opened.to_vec();
        let parts = split(executor, opened.len(), TASKS_PER_THREAD, move |range| {
            begun.open(&seeds, &shared[range])
        });
        let parts: Vec<_> = parts
            .into_iter()
            .collect::<Option<_>>()
            .ok_or(Error::Fault)?;

        let mut differences = 0;
        for (second, opened) in parts.iter().flat_map(|part| &part.commitments).zip(opened) {
            let first = &self.commitments[opened.index];
            differences |= difference(&first.preprocessing, &second.preprocessing)
                | difference(&first.online, &second.online);
        }
        Check::RebuiltRepetitions.require_zero(differences)?;
        Ok(parts)
    }
}

impl Pending for Committed {
    fn transcript(&self) -> Vec<&[u8]> {
        vec![&self.transcript]
    }
}

impl Prover for Committed {
    /// Steps 6 to 10.
    fn finish(
        self: Box<Self>,
        digest: &[u8],
        second: Seeds,
        executor: &dyn Executor,
    ) -> Result<Vec<u8>, Error> {
        let context = &self.begun.context;
        let params = context.params;
        let layout = Layout::new(params, &Challenge::expand(context.cpu, params, digest));

        // A fault in the first root or the first tree could have made a seed guessable.
        let tree = Tree::new(params.repetitions);
        let leaves = layout.opened.iter().map(|one| tree.leaf(one.index));
        let needed = leaves.chain(layout.seed_nodes.iter().copied());
        let parents = tree.paths(needed.map(|node| (node - 1) / 2));
        let seeds = Arc::new(context.seed_tree([(0, &*second.secret)], |node| parents[node]));
        let parts = self.rebuild(&seeds, &layout.opened, executor)?;

        let challenge = Challenge::field(context.cpu, params, digest);
        let mut fields = vec![&challenge[..], &context.salt];
        fields.extend(layout.seed_nodes.iter().map(|&node| seeds.node(node)));
        fields.extend(
            (layout.merkle_nodes.iter())
                .map(|&node| self.merkle.node(fault::index("revealed Merkle node", node))),
        );
        fields.extend(parts.iter().map(|part| &*part.proofs));
        fields.retain(|_| !fault::skips("encoding"));

        let checksums: Vec<_> = (parts.iter().flat_map(|part| &part.checksums))
            .copied()
            .collect();
        let expected = Expected {
            context,
            challenge: &challenge,
            salt: &second.salt,
            seeds: &self.begun.seeds,
            merkle: &self.merkle,
            checksums: &checksums,
        };
        release(fields.concat(), |signature| expected.check(signature))
    }
}

#[cfg(test)]
mod tests {
    use picnic_lowmc::Bits;

    use super::*;
    use crate::{Inline, ParameterSet};

    const SETS: [ParameterSet; 3] = [
        ParameterSet::Picnic3L1Ds,
        ParameterSet::Picnic3L3Ds,
        ParameterSet::Picnic3L5Ds,
    ];

    fn key(set: ParameterSet) -> KeyPair {
        let block = |period| Bits::from_fn(set.instance().block_bits(), |bit| bit % period == 0);
        KeyPair::derive(set, &block(3), &block(4))
    }

    fn seeds(set: ParameterSet, root: u8) -> Seeds {
        Seeds {
            salt: [7; 32],
            secret: Wiped::new(root, set.level().seed_bytes()),
        }
    }

    fn begin(key: KeyPair, root: u8) -> Begun {
        let seeds = seeds(key.public.parameter_set(), root);
        Begun::new(Cpu::best(), &Arc::new(key), seeds)
    }

    /// Signs for a fixed challenge, after `fault` has seen the commitments and the opened indices.
    /// The second derivation gives the seeds of root 1.
    fn sign(begun: Begun, fault: impl Fn(&mut [Commitment], &[usize])) -> Result<Vec<u8>, Error> {
        let params = begun.context.params;
        let digest = vec![0x3c; params.digest_bytes()];
        let mut commitments = begun.commit(0..params.repetitions).unwrap();
        fault(
            &mut commitments,
            &Challenge::expand(Cpu::best(), params, &digest).repetitions,
        );
        let second = seeds(begun.context.key.parameter_set(), 1);
        Box::new(Committed::new(Arc::new(begun), commitments)).finish(&digest, second, &Inline)
    }

    #[test]
    fn a_flipped_bit_in_any_opened_commitment_releases_nothing() {
        for set in SETS {
            assert!(sign(begin(key(set), 1), |_, _| ()).is_ok());
            for nth in 0..begin(key(set), 1).context.params.opened {
                let result = sign(begin(key(set), 1), |commitments, opened| {
                    let Commitment {
                        preprocessing,
                        online,
                    } = &mut commitments[opened[nth]];
                    let digest = if nth % 2 == 0 { preprocessing } else { online };
                    digest[nth % set.level().digest_bytes()] ^= 1;
                });
                assert_eq!(result, Err(Error::Fault), "{set}, opened repetition {nth}");
            }
        }
    }

    /// Such a signature would verify, and its seeds could be guessed.
    #[test]
    fn repetitions_made_from_zeroed_seeds_release_nothing() {
        for set in SETS {
            let faulty = Begun {
                seeds: begin(key(set), 0).seeds,
                ..begin(key(set), 1)
            };
            assert_eq!(sign(faulty, |_, _| ()), Err(Error::Fault));
        }
    }

    #[test]
    fn a_root_or_a_salt_that_was_zeroed_from_the_start_releases_nothing() {
        for set in SETS {
            assert_eq!(sign(begin(key(set), 0), |_, _| ()), Err(Error::Fault));

            let unsalted = Seeds {
                salt: [0; 32],
                ..seeds(set, 1)
            };
            let begun = Begun::new(Cpu::best(), &Arc::new(key(set)), unsalted);
            assert_eq!(sign(begun, |_, _| ()), Err(Error::Fault));
        }
    }

    /// Both builds agree here, and the signature would give away the key.
    #[test]
    fn commitments_that_have_lost_their_prefix_release_nothing() {
        for set in SETS {
            let mut begun = begin(key(set), 1);
            begun.context.params.family = Family::Picnic3;
            assert_eq!(sign(begun, |_, _| ()), Err(Error::Fault));
        }
    }

    #[test]
    fn a_key_damaged_after_loading_releases_nothing() {
        for set in SETS {
            let mut damaged = key(set);
            damaged.secret[3] ^= 1;
            assert_eq!(sign(begin(damaged, 1), |_, _| ()), Err(Error::Fault));

            let mut damaged = key(set);
            damaged.sbox_inputs ^= &Bits::from_fn(set.instance().gates(), |bit| bit == 300);
            assert_eq!(sign(begin(damaged, 1), |_, _| ()), Err(Error::Fault));
        }
    }

    /// Both builds agree here, so only the simulation's output can tell.
    #[test]
    fn a_consistent_proof_for_another_ciphertext_releases_nothing() {
        for set in SETS {
            let mut other = key(set).public.as_bytes().to_vec();
            other[1] ^= 1;
            let public = crate::VerifyingKey::from_bytes(&other).unwrap();
            assert_eq!(
                sign(begin(KeyPair { public, ..key(set) }, 1), |_, _| ()),
                Err(Error::Fault)
            );
        }
    }
}
