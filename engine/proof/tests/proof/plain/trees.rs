//! KKW's trees, as maps from a node's number to its contents.

use std::collections::{BTreeMap, BTreeSet};

use super::Session;

pub struct Tree {
    first_leaf: usize,
    pub nodes: BTreeMap<usize, Vec<u8>>,
}

impl Tree {
    pub fn of_seeds(session: &Session, leaves: usize) -> Self {
        let first_leaf = leaves.next_power_of_two() - 1;
        let present = with_ancestors(first_leaf..first_leaf + leaves);
        let mut nodes = BTreeMap::from([(0, session.root.clone())]);
        for &node in present.range(..first_leaf) {
            let mut left = session.digest(
                5,
                &[
                    &nodes[&node],
                    &session.salt,
                    &[0, 0],
                    &(node as u16).to_le_bytes(),
                ],
            );
            let right = left.split_off(session.seed_bytes);
            nodes.extend([(2 * node + 1, left), (2 * node + 2, right)]);
        }
        nodes.retain(|node, _| present.contains(node));
        Self { first_leaf, nodes }
    }

    pub fn of_digests(session: &Session, leaves: Vec<Vec<u8>>) -> Self {
        let first_leaf = leaves.len().next_power_of_two() - 1;
        let mut nodes: BTreeMap<_, _> = (first_leaf..).zip(leaves).collect();
        let absent = vec![0; 2 * session.seed_bytes];
        for node in (0..first_leaf).rev() {
            if let Some(left) = nodes.get(&(2 * node + 1)) {
                let right = nodes.get(&(2 * node + 2)).unwrap_or(&absent);
                let digest = session.digest(
                    12,
                    &[left, right, &session.salt, &(node as u16).to_le_bytes()],
                );
                nodes.insert(node, digest);
            }
        }
        Self { first_leaf, nodes }
    }

    pub fn leaf(&self, index: usize) -> &[u8] {
        &self.nodes[&(self.first_leaf + index)]
    }

    /// The nodes at or above `leaves`, and the other children of those.
    pub fn split(&self, leaves: impl Iterator<Item = usize>) -> [Vec<Vec<u8>>; 2] {
        let above = with_ancestors(leaves.map(|index| self.first_leaf + index));
        let beside = (self.nodes.keys())
            .filter(|&&node| !above.contains(&node) && above.contains(&((node - 1) / 2)));
        [
            above.iter().map(|node| self.nodes[node].clone()).collect(),
            beside.map(|node| self.nodes[node].clone()).collect(),
        ]
    }
}

fn with_ancestors(nodes: impl Iterator<Item = usize>) -> BTreeSet<usize> {
    let parent = |node: &usize| node.checked_sub(1).map(|node| node / 2);
    nodes
        .flat_map(|node| std::iter::successors(Some(node), parent))
        .collect()
}
