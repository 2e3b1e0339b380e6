//! What a challenge asks a proof to hold.

use std::collections::BTreeSet;

use super::PARTIES;
use super::trees::{merkle_shape, seed_leaf, seed_shape};
use crate::draws::Draws;
use crate::hash::Hasher;

/// A repetition whose online phase is shown, and the party whose seed is not.
#[derive(Clone, Copy)]
pub(super) struct Opened {
    pub(super) repetition: usize,
    pub(super) hidden: usize,
}

/// Each list is in ascending order.
pub(super) struct Challenge {
    pub(super) opened: Vec<Opened>,
    /// The nodes that give every seed but the hidden parties'.
    pub(super) seed_nodes: Vec<usize>,
    /// The nodes that stand for the online commitments of the repetitions that are not opened.
    pub(super) merkle_nodes: Vec<usize>,
}

impl Challenge {
    pub(super) fn expand(hasher: Hasher, digest: &[u8]) -> Self {
        let params = hasher.params;
        let mut draws = Draws::new(hasher, digest);
        let mut repetitions = BTreeSet::new();
        while repetitions.len() < params.opened() {
            repetitions.insert(draws.below(params.repetitions()));
        }
        let repetitions = Vec::from_iter(repetitions);
        let opened: Vec<_> = (repetitions.iter())
            .map(|&repetition| Opened {
                repetition,
                hidden: draws.below(PARTIES),
            })
            .collect();

        let hidden: Vec<_> = opened
            .iter()
            .map(|one| seed_leaf(one.repetition, one.hidden))
            .collect();
        let mut seed_nodes = seed_shape(params).seed_cover(&hidden);
        let mut merkle_nodes = merkle_shape(params).merkle_cover(&repetitions);
        seed_nodes.sort_unstable();
        merkle_nodes.sort_unstable();
        Self {
            opened,
            seed_nodes,
            merkle_nodes,
        }
    }
}
