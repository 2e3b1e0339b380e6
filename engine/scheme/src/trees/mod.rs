//! Seed trees and Merkle trees (section 7.3).

mod merkle;
mod seeds;
mod shape;

use picnic_simd::{Cpu, Shake};

pub use merkle::MerkleTree;
pub use seeds::SeedTree;
pub use shape::Tree;

use crate::instance::Salt;

/// How the nodes of one tree are hashed.
#[derive(Clone, Copy)]
pub struct TreeHash<'a> {
    /// The tier that computes the hashes.
    pub cpu: Cpu,
    /// The hash function.
    pub shake: Shake,
    /// The start of every input, which no other use of the hash may share.
    pub domain: &'a [u8],
    /// The salt of the signature or the proof.
    pub salt: &'a Salt,
    /// The length of a node's seed or digest.
    pub node_bytes: usize,
}

/// Concatenates `parts` at the start of `buffer`.
#[inline]
pub(crate) fn join<'a, const PARTS: usize>(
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
