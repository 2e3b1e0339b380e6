//! The cut-and-choose proof of Katz, Kolesnikov and Wang (specification, section 7).
//!
//! This module holds the challenge and the encoding. What happens inside a repetition
//! is behind [`Group`].

mod challenge;
mod encoding;
mod parties;
mod prover;
mod read_back;
mod repetitions;
mod verifier;

use picnic_simd::Cpu;

pub(crate) use encoding::{Proof, max_signature_bytes};
pub(crate) use parties::Parties;
#[cfg(feature = "hazmat")]
pub(crate) use prover::commit_for_comparison;
pub(crate) use prover::{prove, prove_on};
pub(crate) use repetitions::{Group, Work};
pub(crate) use verifier::verify;

use crate::instance::{Digest, Instance, MAX_DIGEST, Salt};
use crate::parameter_set::Family;
use crate::trees::{MerkleTree, SeedTree, Tree, TreeHash};
use crate::{ParameterSet, VerifyingKey};

/// Splitting finely costs little here, and frees a helping thread sooner.
const TASKS_PER_THREAD: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Params {
    pub(crate) family: Family,
    pub(crate) instance: Instance,
    /// `T`
    repetitions: usize,
    /// `u`
    opened: usize,
    /// `N`
    pub(crate) parties: usize,
    /// The length of one party's broadcast messages.
    message_bits: usize,
}

impl Params {
    pub(crate) fn of(set: ParameterSet) -> Self {
        let instance = set.instance();
        let ((repetitions, opened), message_bits) = if instance.full {
            (
                [(250, 36), (419, 52), (601, 68)][instance.level as usize],
                instance.gates(),
            )
        } else {
            // Picnic2's parties also broadcast their shares of the output mask.
            let counts = [(343, 27), (570, 39), (803, 50)][instance.level as usize];
            (counts, instance.gates() + instance.block_bits())
        };
        let parties = party_count(instance);
        Self {
            family: set.family(),
            instance,
            repetitions,
            opened,
            parties,
            message_bits,
        }
    }

    fn seed_bytes(self) -> usize {
        self.instance.level.seed_bytes()
    }

    fn digest_bytes(self) -> usize {
        self.instance.level.digest_bytes()
    }
}

/// `N`. Picnic3 has the full S-box layer, and Picnic2 the partial one.
const fn party_count(instance: Instance) -> usize {
    if instance.full { 16 } else { 64 }
}

/// What is public and common to all repetitions of one signature.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) cpu: Cpu,
    pub(crate) params: Params,
    pub(crate) key: VerifyingKey,
    pub(crate) salt: Salt,
}

impl Context {
    fn new(cpu: Cpu, key: &VerifyingKey, salt: Salt) -> Self {
        Self {
            cpu,
            params: Params::of(key.parameter_set()),
            key: key.clone(),
            salt,
        }
    }

    /// Grows the tree of initial seeds, as [`SeedTree::grow`] does.
    fn seed_tree<'a>(
        &self,
        given: impl IntoIterator<Item = (usize, &'a [u8])>,
        wanted: impl Fn(usize) -> bool,
    ) -> SeedTree {
        let hash = self.tree_hash(&[1], self.params.seed_bytes());
        SeedTree::grow(Tree::new(self.params.repetitions), hash, given, wanted)
    }

    /// Builds the tree over the online commitments, as [`MerkleTree::build`] does.
    fn merkle_tree<'a>(&self, given: impl IntoIterator<Item = (usize, &'a [u8])>) -> MerkleTree {
        let hash = self.tree_hash(&[3], self.params.digest_bytes());
        MerkleTree::build(Tree::new(self.params.repetitions), hash, given)
    }

    fn tree_hash(&self, domain: &'static [u8], node_bytes: usize) -> TreeHash<'_> {
        TreeHash {
            cpu: self.cpu,
            shake: self.params.instance.level.shake(),
            domain,
            salt: &self.salt,
            node_bytes,
        }
    }

    /// The input of the challenge hash, up to the message (section 7.1, step 6).
    fn transcript<'a>(
        &self,
        preprocessing: impl Iterator<Item = &'a Digest>,
        root: &[u8],
    ) -> Vec<u8> {
        let digests = preprocessing.map(|digest| &digest[..self.params.digest_bytes()]);
        digests
            .chain([root, &self.salt, self.key.body()])
            .collect::<Vec<_>>()
            .concat()
    }
}

/// A repetition whose initial seed is known.
#[derive(Clone, Copy)]
pub(crate) struct Repetition<'a> {
    pub(crate) index: usize,
    pub(crate) seed: &'a [u8],
}

impl<'a> Repetition<'a> {
    fn of(seeds: &'a SeedTree, index: usize) -> Self {
        Self {
            index,
            seed: seeds.leaf(index),
        }
    }
}

/// A repetition that the challenge opens, and the party whose view stays hidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Opened {
    pub(crate) index: usize,
    pub(crate) hidden: usize,
}

/// The two commitments of a repetition.
#[derive(Clone, Copy)]
pub(crate) struct Commitment {
    /// `Ch`, to the parties' seeds and the auxiliary bits.
    pub(crate) preprocessing: Digest,
    /// `Cv`, to the masked key and the broadcast messages.
    pub(crate) online: Digest,
}

impl Commitment {
    pub(crate) const BLANK: Self = Self {
        preprocessing: [0; MAX_DIGEST],
        online: [0; MAX_DIGEST],
    };
}

/// A repetition for the signer to rebuild, and where its proof goes.
pub(crate) struct Opening<'a> {
    pub(crate) repetition: Repetition<'a>,
    pub(crate) hidden: usize,
    pub(crate) proof: Proof<&'a mut [u8]>,
    /// That of the proof, once it is written.
    checksum: u64,
}

impl Opening<'_> {
    /// The written proof, as a verifier gets it.
    #[inline(always)]
    pub(crate) fn published(&self) -> (Opened, Proof<&[u8]>) {
        let opened = Opened {
            index: self.repetition.index,
            hidden: self.hidden,
        };
        let proof = Proof {
            seeds: &*self.proof.seeds,
            aux: &*self.proof.aux,
            masked_key: &*self.proof.masked_key,
            messages: &*self.proof.messages,
            commitment: &*self.proof.commitment,
        };
        (opened, proof)
    }
}
