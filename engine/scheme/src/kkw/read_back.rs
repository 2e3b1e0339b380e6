//! The signer's check of the bytes that leave.
//!
//! The signature was encoded from the second derivation's seeds. Here it is parsed as a verifier
//! would parse it, and compared with the first derivation's.

use picnic_simd::{Stream, Wiped, taint};

use super::encoding::{Layout, Parsed, Proof};
use super::{Context, Opened};
use crate::check::{Check, difference};
use crate::instance::{SALT, Salt};
use crate::trees::{MerkleTree, SeedTree, Tree, join};
use crate::{Error, ParameterSet};

/// What a signature must agree with.
pub(super) struct Expected<'a> {
    pub(super) context: &'a Context,
    pub(super) challenge: &'a [u8],
    pub(super) salt: &'a Salt,
    pub(super) seeds: &'a SeedTree,
    pub(super) merkle: &'a MerkleTree,
    /// Those of the proofs, as they were when their repetitions were checked.
    pub(super) checksums: &'a [u64],
}

impl Expected<'_> {
    pub(super) fn check(&self, signature: &[u8]) -> Result<(), Error> {
        let params = self.context.params;
        let parsed = Parsed::read(self.context.cpu, params, signature)?;
        let layout = &parsed.layout;
        let proofs = Proof::read_all(params, &layout.opened, parsed.proofs)?;

        Check::EncodedChallenge.require_zero(
            difference(parsed.challenge, self.challenge) | difference(&parsed.salt, self.salt),
        )?;

        let tree = Tree::new(params.repetitions);
        let mut differences = u64::from(reveals_an_opened_seed(tree, layout));
        let seeds = parsed.seeds.chunks_exact(params.seed_bytes());
        for (&node, seed) in layout.seed_nodes.iter().zip(seeds) {
            differences |= difference(seed, self.seeds.node(node));
        }
        let (party_differences, leaf_pairs) = self.compare_party_seeds(&proofs);
        Check::EncodedSeeds.require_zero(differences | party_differences)?;
        self.check_domain_separation(&proofs, &leaf_pairs)?;

        let mut differences = (proofs.len() ^ self.checksums.len()) as u64;
        let digests = parsed.merkle_digests.chunks_exact(params.digest_bytes());
        for (&node, digest) in layout.merkle_nodes.iter().zip(digests) {
            differences |= difference(digest, self.merkle.node(node));
        }
        for ((_, proof), checksum) in proofs.iter().zip(self.checksums) {
            differences |= proof.checksum() ^ checksum;
        }
        Check::EncodedProofs.require_zero(differences)
    }

    /// Walks from each opened repetition's seed down to its hidden party's. At each step the proof
    /// must have the child that is *not* on the way. Returns the differences, and the seeds of
    /// each hidden party and its sibling.
    fn compare_party_seeds(&self, proofs: &[(Opened, Proof<&[u8]>)]) -> (u64, Wiped<u8>) {
        let Context {
            cpu, params, salt, ..
        } = self.context;
        let seed_bytes = params.seed_bytes();
        let shake = params.instance.level.shake();
        let depth = params.parties.ilog2() as usize;
        let input_bytes = 1 + seed_bytes + SALT + 4;
        let mut inputs = Wiped::new(0, proofs.len() * input_bytes);
        let mut children = Wiped::new(0, proofs.len() * 2 * seed_bytes);
        let side = |opened: &Opened, height: usize| (opened.hidden >> height & 1) * seed_bytes;

        let mut differences = 0;
        for height in (0..depth).rev() {
            let rows = (inputs.chunks_exact_mut(input_bytes))
                .zip(children.chunks_exact_mut(2 * seed_bytes));
            cpu.shake(proofs.iter().zip(rows).map(|((opened, _), (input, pair))| {
                let node = ((params.parties + opened.hidden) >> (height + 1)) - 1;
                let seed = if node == 0 {
                    self.seeds.leaf(opened.index)
                } else {
                    &pair[side(opened, height + 1)..][..seed_bytes]
                };
                let index = (opened.index as u16).to_le_bytes();
                let node = (node as u16).to_le_bytes();
                Stream::new(shake, join(input, [&[1], seed, salt, &index, &node]), pair)
            }));
            for ((opened, proof), pair) in proofs.iter().zip(children.chunks(2 * seed_bytes)) {
                differences |= difference(
                    &proof.seeds[height * seed_bytes..][..seed_bytes],
                    &pair[seed_bytes - side(opened, height)..][..seed_bytes],
                );
            }
        }
        (differences, children)
    }

    /// Both builds take the commitments' prefix from one flag, so one flipped bit would turn a `-ds`
    /// set into the one that leaks. This looks for the leak itself, and goes by the key's own bytes.
    fn check_domain_separation(
        &self,
        proofs: &[(Opened, Proof<&[u8]>)],
        leaf_pairs: &[u8],
    ) -> Result<(), Error> {
        let Context {
            cpu,
            params,
            salt,
            key,
        } = self.context;
        let identifier = key.as_bytes()[0];
        if ParameterSet::all().any(|set| set.identifier() == identifier && set.leaks_key()) {
            return Ok(());
        }
        let seed_bytes = params.seed_bytes();
        let input_bytes = seed_bytes + SALT + 4;
        let mut inputs = Wiped::new(0, proofs.len() * input_bytes);
        let mut tapes = Wiped::new(0, proofs.len() * params.digest_bytes());
        let rows = (inputs.chunks_exact_mut(input_bytes))
            .zip(tapes.chunks_exact_mut(params.digest_bytes()))
            .zip(leaf_pairs.chunks_exact(2 * seed_bytes));
        cpu.shake(
            proofs
                .iter()
                .zip(rows)
                .map(|((opened, _), ((input, tape), pair))| {
                    let seed = &pair[opened.hidden % 2 * seed_bytes..][..seed_bytes];
                    let index = (opened.index as u16).to_le_bytes();
                    let party = (opened.hidden as u16).to_le_bytes();
                    let input = join(input, [seed, salt, &index, &party]);
                    Stream::new(params.instance.level.shake(), input, tape)
                }),
        );
        let tapes = proofs.iter().zip(tapes.chunks_exact(params.digest_bytes()));
        let leaks = tapes
            .filter(|((_, proof), tape)| taint::reveal_is_zero(difference(proof.commitment, tape)));
        Check::DomainSeparated.require_zero(leaks.count() as u64)
    }
}

/// Whether a revealed node is an opened repetition's leaf or lies above one. The encoder and the
/// parser choose their nodes with the same function, so comparing the two would not show this.
fn reveals_an_opened_seed(tree: Tree, layout: &Layout) -> bool {
    let secret = tree.paths(layout.opened.iter().map(|one| tree.leaf(one.index)));
    layout.seed_nodes.iter().any(|&node| secret[node])
}

#[cfg(test)]
mod tests {
    use picnic_simd::Cpu;

    use super::*;
    use crate::kkw::Params;
    use crate::kkw::challenge::Challenge;

    #[test]
    fn a_layout_with_an_opened_leaf_or_any_of_its_ancestors_is_refused() {
        let params = Params::of(ParameterSet::Picnic3L3Ds);
        let tree = Tree::new(params.repetitions);
        let mut layout = Layout::new(params, &Challenge::expand(Cpu::best(), params, &[7; 48]));
        assert!(!reveals_an_opened_seed(tree, &layout));
        for height in 0..=tree.depth {
            layout.seed_nodes[3] = ((tree.leaf(layout.opened[5].index) + 1) >> height) - 1;
            assert!(reveals_an_opened_seed(tree, &layout), "{height}");
        }
    }
}
