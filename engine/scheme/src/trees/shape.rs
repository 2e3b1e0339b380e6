//! The shape that seed trees and Merkle trees share (section 7.3).
//!
//! Nodes are numbered breadth first as in a complete tree. All leaves are on the lowest level, and
//! nodes with no leaf beneath them are absent but keep their numbers.

use std::ops::Range;

/// A tree with a given number of leaves.
#[derive(Clone, Copy)]
pub struct Tree {
    leaves: usize,
    pub(crate) depth: u32,
}

impl Tree {
    /// The tree with this many `leaves`.
    pub fn new(leaves: usize) -> Self {
        Self {
            leaves,
            depth: leaves.next_power_of_two().ilog2(),
        }
    }

    /// The node of leaf `index`.
    pub fn leaf(self, index: usize) -> usize {
        (1 << self.depth) - 1 + index
    }

    /// One past the last node.
    pub(crate) fn end(self) -> usize {
        self.leaf(self.leaves)
    }

    /// The nodes that are present at `depth`.
    pub(crate) fn level(self, depth: u32) -> Range<usize> {
        let first = (1 << depth) - 1;
        first..first + self.leaves.div_ceil(1 << (self.depth - depth))
    }

    pub(crate) fn has(self, node: usize) -> bool {
        node < self.end() && self.level((node + 1).ilog2()).contains(&node)
    }

    /// Marks each of `nodes` and all nodes above them.
    pub fn paths(self, nodes: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut marked = vec![false; self.end()];
        for mut node in nodes {
            while !std::mem::replace(&mut marked[node], true) && node > 0 {
                node = (node - 1) / 2;
            }
        }
        marked
    }

    /// The nodes whose seeds give every leaf but the `hidden` ones, in the signature's order.
    ///
    /// Section 7.3.1 is wrong twice against the known answers: the order is from the leaves
    /// upward, and a node gives way to its only child just when that child is the final leaf.
    pub fn seed_cover(self, hidden: &[usize]) -> Vec<usize> {
        let mut settled = self.paths(hidden.iter().map(|&index| self.leaf(index)));
        let mut cover = Vec::with_capacity(self.leaves);
        for height in 0..self.depth {
            for &index in hidden {
                let sibling = (((self.leaf(index) + 1) >> height) ^ 1) - 1;
                if self.has(sibling) && !std::mem::replace(&mut settled[sibling], true) {
                    let above_final_leaf = 2 * sibling + 2 == self.end();
                    cover.push(if above_final_leaf {
                        2 * sibling + 1
                    } else {
                        sibling
                    });
                }
            }
        }
        cover
    }

    /// The largest subtrees without a `known` leaf, from left to right (section 7.3.2).
    pub fn merkle_cover(self, known: &[usize]) -> Vec<usize> {
        let on_path = self.paths(known.iter().map(|&index| self.leaf(index)));
        let mut cover = Vec::with_capacity(self.leaves);
        let mut stack = Vec::with_capacity(self.depth as usize + 1);
        stack.push(0);
        while let Some(node) = stack.pop() {
            if on_path[node] {
                stack.extend(
                    [2 * node + 2, 2 * node + 1]
                        .into_iter()
                        .filter(|&node| self.has(node)),
                );
            } else {
                cover.push(node);
            }
        }
        cover
    }

    /// The most nodes that either cover can have, over all choices of `count` leaves.
    pub fn largest_cover(self, count: usize) -> usize {
        self.largest_covers(0, count)[count]
    }

    /// The largest cover beneath `node` for each number of chosen leaves, up to `limit`.
    fn largest_covers(self, node: usize, limit: usize) -> Vec<usize> {
        if !self.has(node) {
            return vec![0];
        }
        if node >= self.leaf(0) {
            return vec![1, 0];
        }
        let [left, right] = [1, 2].map(|side| self.largest_covers(2 * node + side, limit));
        let mut best = vec![0; (left.len() + right.len() - 1).min(limit + 1)];
        for (chosen, left) in left.iter().enumerate() {
            for (best, right) in best[chosen..].iter_mut().zip(&right) {
                *best = (left + right).max(*best);
            }
        }
        best[0] = 1;
        best
    }
}
