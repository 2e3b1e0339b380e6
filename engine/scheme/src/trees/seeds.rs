//! Trees of seeds, in which a node's seed gives all the seeds beneath it (section 7.3.1).

use picnic_simd::{Stream, Wiped, fault};

use super::{Tree, TreeHash, join};
use crate::instance::SALT;

/// The known seeds of a tree. The others are zero.
pub struct SeedTree {
    tree: Tree,
    seed_bytes: usize,
    /// One seed for each node, and one spare for a right child that is absent.
    seeds: Wiped<u8>,
}

impl SeedTree {
    /// Grows `tree` from the `given` nodes, deriving the children of each known
    /// node that is `wanted`.
    pub fn grow<'a>(
        tree: Tree,
        hash: TreeHash,
        given: impl IntoIterator<Item = (usize, &'a [u8])>,
        wanted: impl Fn(usize) -> bool,
    ) -> Self {
        let seed_bytes = hash.node_bytes;
        let mut seeds = Wiped::new(0, (tree.end() + 1) * seed_bytes);
        let mut known = vec![false; tree.end() + 1];
        for (node, seed) in given {
            seeds[node * seed_bytes..][..seed_bytes].copy_from_slice(seed);
            known[node] = true;
        }

        // H(domain ‖ seed ‖ salt ‖ t ‖ node), where t is zero.
        let input_bytes = hash.domain.len() + seed_bytes + SALT + 4;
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
            hash.cpu
                .shake(parents.zip(rows).filter_map(|(node, (input, children))| {
                    (known[node] && wanted(node)).then(|| {
                        known[2 * node + 1..][..2].fill(true);
                        let seed = &above[node * seed_bytes..][..seed_bytes];
                        let node = (node as u16).to_le_bytes();
                        Stream::new(
                            hash.shake,
                            join(input, [hash.domain, seed, hash.salt, &[0, 0], &node]),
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

    /// The seed of `node`.
    pub fn node(&self, node: usize) -> &[u8] {
        &self.seeds[node * self.seed_bytes..][..self.seed_bytes]
    }

    /// The seed of leaf `index`.
    pub fn leaf(&self, index: usize) -> &[u8] {
        self.node(self.tree.leaf(index))
    }
}
