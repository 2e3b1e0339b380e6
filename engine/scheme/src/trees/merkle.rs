//! The Merkle tree over the online commitments (section 7.3.2).

use picnic_simd::{Stream, fault};

use super::{Tree, TreeHash, join};
use crate::instance::SALT;

/// The known digests of a tree. The others are zero.
pub struct MerkleTree {
    digest_bytes: usize,
    digests: Vec<u8>,
}

impl MerkleTree {
    /// Computes every node above the `given` ones, which between them cover each leaf once.
    pub fn build<'a>(
        tree: Tree,
        hash: TreeHash,
        given: impl IntoIterator<Item = (usize, &'a [u8])>,
    ) -> Self {
        let digest_bytes = hash.node_bytes;
        let mut digests = vec![0; tree.end() * digest_bytes];
        let mut known = vec![false; tree.end()];
        for (node, digest) in given {
            digests[node * digest_bytes..][..digest_bytes].copy_from_slice(&digest[..digest_bytes]);
            known[node] = true;
        }

        let input_bytes = hash.domain.len() + 2 * digest_bytes + SALT + 2;
        let mut inputs = vec![0; tree.level(tree.depth - 1).len() * input_bytes];
        for depth in (0..tree.depth).rev() {
            if fault::skips("Merkle tree") {
                continue;
            }
            let parents = tree.level(depth);
            let (above, below) = digests.split_at_mut((2 * parents.start + 1) * digest_bytes);
            let outputs = above[parents.start * digest_bytes..].chunks_exact_mut(digest_bytes);
            // The known answers hash an absent right child as zeros, unless it would be the node
            // just past the last leaf. These chunks do the same: only the final one can be short.
            let children = below.chunks(2 * digest_bytes);
            let rows = inputs
                .chunks_exact_mut(input_bytes)
                .zip(children.zip(outputs));
            hash.cpu.shake(
                parents
                    .zip(rows)
                    .filter_map(|(node, (input, (children, output)))| {
                        known[2 * node + 1].then(|| {
                            known[node] = true;
                            let node = (node as u16).to_le_bytes();
                            Stream::new(
                                hash.shake,
                                join(input, [hash.domain, children, hash.salt, &node]),
                                output,
                            )
                        })
                    }),
            );
            fault::bytes("Merkle tree", above);
        }
        Self {
            digest_bytes,
            digests,
        }
    }

    /// The digest of `node`.
    pub fn node(&self, node: usize) -> &[u8] {
        &self.digests[node * self.digest_bytes..][..self.digest_bytes]
    }
}
