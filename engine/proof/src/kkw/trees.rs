//! A proof's two trees, which are hashed as Picnic3's are, under domains of their own.
//!
//! The seed tree has a leaf for each party of each repetition. So one set of nodes reveals both the
//! repetitions that are not opened, and the parties that are not hidden.

use picnic_scheme::shared::{MerkleTree, SeedTree, Tree};

use super::PARTIES;
use crate::Params;
use crate::context::Context;
use crate::hash::Use;

pub(super) fn seed_shape(params: Params) -> Tree {
    Tree::new(PARTIES * params.repetitions())
}

pub(super) fn merkle_shape(params: Params) -> Tree {
    Tree::new(params.repetitions())
}

/// The index of a party's seed among the leaves.
pub(super) fn seed_leaf(repetition: usize, party: usize) -> usize {
    PARTIES * repetition + party
}

/// Derives the children of each node that is `wanted`, from the `given` ones down.
pub(super) fn grow_seeds<'a>(
    context: &Context,
    given: impl IntoIterator<Item = (usize, &'a [u8])>,
    wanted: impl Fn(usize) -> bool,
) -> SeedTree {
    let domain = context.hasher.domain(Use::SeedTree);
    let hash = context
        .hasher
        .for_tree(&domain, &context.salt, context.params().seed_bytes());
    SeedTree::grow(seed_shape(context.params()), hash, given, wanted)
}

/// Builds the tree over the online commitments, from the `given` nodes up.
pub(super) fn build_merkle<'a>(
    context: &Context,
    given: impl IntoIterator<Item = (usize, &'a [u8])>,
) -> MerkleTree {
    let domain = context.hasher.domain(Use::MerkleTree);
    let hash = context
        .hasher
        .for_tree(&domain, &context.salt, context.params().digest_bytes());
    MerkleTree::build(merkle_shape(context.params()), hash, given)
}
