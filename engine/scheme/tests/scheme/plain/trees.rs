//! Specification, section 7.3, with the corrections that the known answers need.

use std::collections::BTreeSet;

use super::{Key, le16};

#[derive(Clone)]
pub struct Tree {
    /// Empty for an absent node.
    pub nodes: Vec<Vec<u8>>,
    pub first_leaf: usize,
}

impl Tree {
    fn empty(leaves: usize) -> Self {
        let first_leaf = leaves.next_power_of_two() - 1;
        Self {
            nodes: vec![Vec::new(); first_leaf + leaves],
            first_leaf,
        }
    }

    fn exists(&self, node: usize) -> bool {
        node < self.nodes.len() && (node >= self.first_leaf || self.exists(2 * node + 1))
    }

    /// From a leaf up to, but without, the root.
    pub fn path(&self, leaf: usize) -> Vec<usize> {
        let parent = |&node: &usize| Some((node - 1) / 2).filter(|&parent| parent > 0);
        std::iter::successors(Some(self.first_leaf + leaf), parent).collect()
    }

    pub fn leaves(&self) -> &[Vec<u8>] {
        &self.nodes[self.first_leaf..]
    }

    pub fn of_seeds(key: &Key, root: &[u8], salt: &[u8], t: usize, leaves: usize) -> Self {
        let mut tree = Self::empty(leaves);
        tree.nodes[0] = root.to_vec();
        for node in 0..tree.first_leaf {
            let digest = key.hash(&[&[1], &tree.nodes[node], salt, &le16(t), &le16(node)]);
            for (child, seed) in (2 * node + 1..).zip(digest.chunks(root.len())) {
                if tree.exists(child) {
                    tree.nodes[child] = seed.to_vec();
                }
            }
        }
        tree
    }

    /// The nodes whose seeds a signature gives, in its order, to keep back the `hidden` leaves.
    pub fn seed_cover(&self, hidden: &[usize]) -> Vec<usize> {
        let paths: Vec<_> = hidden.iter().map(|&leaf| self.path(leaf)).collect();
        let mut revealed = Vec::new();
        for height in 0..paths[0].len() {
            let level: Vec<_> = paths.iter().map(|path| path[height]).collect();
            for node in &level {
                let mut sibling = if node % 2 == 1 { node + 1 } else { node - 1 };
                if !self.exists(sibling) || level.contains(&sibling) {
                    continue;
                }
                if 2 * sibling + 2 == self.nodes.len() {
                    sibling = 2 * sibling + 1;
                }
                if !revealed.contains(&sibling) {
                    revealed.push(sibling);
                }
            }
        }
        revealed
    }

    pub fn reveal_seeds(&self, hidden: &[usize]) -> Vec<u8> {
        self.seed_cover(hidden)
            .iter()
            .flat_map(|&node| self.nodes[node].clone())
            .collect()
    }

    pub fn merkle(key: &Key, leaves: &[Vec<u8>], salt: &[u8]) -> Self {
        let mut tree = Self::empty(leaves.len());
        tree.nodes[tree.first_leaf..].clone_from_slice(leaves);
        for node in (0..tree.first_leaf).rev() {
            if tree.exists(node) {
                tree.hash_children(key, node, salt);
            }
        }
        tree
    }

    pub fn hash_children(&mut self, key: &Key, node: usize, salt: &[u8]) {
        let left = &self.nodes[2 * node + 1];
        let right = match self.nodes.get(2 * node + 2) {
            Some(right) if right.is_empty() => vec![0; left.len()],
            Some(right) => right.clone(),
            None => Vec::new(),
        };
        self.nodes[node] = key.hash(&[&[3], left, &right, salt, &le16(node)]);
    }

    /// The nodes that a signature gives when the verifier can compute the `known` leaves.
    pub fn merkle_cover(&self, known: &[usize]) -> Vec<usize> {
        let computable: BTreeSet<_> = known.iter().flat_map(|&leaf| self.path(leaf)).collect();
        let mut highest: Vec<_> = (0..self.leaves().len())
            .filter_map(|leaf| {
                self.path(leaf)
                    .into_iter()
                    .rfind(|node| !computable.contains(node))
            })
            .collect();
        highest.dedup();
        highest
    }

    pub fn open_merkle(&self, known: &[usize]) -> Vec<u8> {
        self.merkle_cover(known)
            .iter()
            .flat_map(|&node| self.nodes[node].clone())
            .collect()
    }
}
