//! Trees of seeds, in which a node's seed gives all the seeds beneath it (section 7.3.1).

use picnic_simd::{Stream, Wiped, fault};

use super::tree::Tree;
use super::{Context, Repetition};
use crate::instance::SALT;

pub(crate) struct SeedTree {
    tree: Tree,
    seed_bytes: usize,
    /// One seed for each node, and one spare for a right child that is absent.
    seeds: Wiped<u8>,
}

impl SeedTree {
    /// Grows the tree of initial seeds from the `given` nodes, deriving the children of each known
    /// node that is `wanted`.
    pub(crate) fn grow<'a>(
        context: &Context,
        given: impl IntoIterator<Item = (usize, &'a [u8])>,
        wanted: impl Fn(usize) -> bool,
    ) -> Self {
        let tree = Tree::new(context.params.repetitions);
        let seed_bytes = context.params.seed_bytes();
        let shake = context.params.instance.level.shake();
        let mut seeds = Wiped::new(0, (tree.end() + 1) * seed_bytes);
        let mut known = vec![false; tree.end() + 1];
        for (node, seed) in given {
            seeds[node * seed_bytes..][..seed_bytes].copy_from_slice(seed);
            known[node] = true;
        }

        // H1(seed ‖ salt ‖ t ‖ node), where t is zero.
        let input_bytes = 1 + seed_bytes + SALT + 4;
        let mut inputs = Wiped::new(0, tree.level(tree.depth - 1).len() * input_bytes);
        for depth in 0..tree.depth {
            if fault::skips("seed tree") {
                continue;
            }
            let parents = tree.level(depth);
            let parents_count = parents.len();
            let (above, below) = seeds.split_at_mut((2 * parents.start + 1) * seed_bytes);
            let rows = inputs
                .chunks_exact_mut(input_bytes)
                .zip(below.chunks_exact_mut(2 * seed_bytes));
            context
                .cpu
                .shake(parents.zip(rows).filter_map(|(node, (input, children))| {
                    (known[node] && wanted(node)).then(|| {
                        known[2 * node + 1..][..2].fill(true);
                        let seed = &above[node * seed_bytes..][..seed_bytes];
                        let node = (node as u16).to_le_bytes();
                        Stream::new(
                            shake,
                            join(input, [&[1], seed, &context.salt, &[0, 0], &node]),
                            children,
                        )
                    })
                }));
            fault::bytes("seed tree", &mut below[..2 * parents_count * seed_bytes]);
        }
        Self {
            tree,
            seed_bytes,
            seeds,
        }
    }

    pub(crate) fn node(&self, node: usize) -> &[u8] {
        &self.seeds[node * self.seed_bytes..][..self.seed_bytes]
    }

    pub(crate) fn repetition(&self, index: usize) -> Repetition<'_> {
        Repetition {
            index,
            seed: self.node(self.tree.leaf(index)),
        }
    }
}

/// Concatenates `parts` at the start of `buffer`.
#[inline]
pub(super) fn join<'a, const PARTS: usize>(
    buffer: &'a mut [u8],
    parts: [&[u8]; PARTS],
) -> &'a [u8] {
    let mut len = 0;
    for part in parts {
        buffer[len..][..part.len()].copy_from_slice(part);
        len += part.len();
    }
    &buffer[..len]
}
