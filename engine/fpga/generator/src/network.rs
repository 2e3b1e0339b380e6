//! A matrix as a network of XORs with up to six inputs, each of which is one FPGA look-up table.
//!
//! A sum that several rows have in common is computed once. Taking the most profitable such sum
//! again and again about halves the tables that a dense matrix needs.

use std::collections::BinaryHeap;

use picnic_lowmc::Matrix;

const LUT_INPUTS: usize = 6;

/// Signals are numbered: the inputs first, then the gates, each after all that it reads.
pub struct Network {
    pub inputs: usize,
    pub gates: Vec<Vec<usize>>,
    /// The signal that gives each row of the product.
    pub outputs: Vec<usize>,
}

/// A sum of `signals` that all of `rows` contain.
#[derive(Default)]
struct Shared {
    signals: Vec<usize>,
    rows: Vec<usize>,
}

impl Shared {
    /// In fifths of a table: a table removes five terms from a row, and the sum costs one table.
    fn saving(&self) -> usize {
        (self.rows.len() * self.signals.len().saturating_sub(1)).saturating_sub(LUT_INPUTS - 1)
    }
}

/// What is still to be added up, indexed both ways.
struct Terms {
    of_row: Vec<Vec<usize>>,
    rows_of: Vec<Vec<usize>>,
}

impl Network {
    /// No row of `matrix` may be zero.
    pub fn new(matrix: &Matrix) -> Self {
        let rows = 0..matrix.rows();
        let inputs = 0..matrix.columns();
        let mut terms = Terms {
            of_row: rows
                .clone()
                .map(|row| {
                    inputs
                        .clone()
                        .filter(|&input| matrix.get(row, input))
                        .collect()
                })
                .collect(),
            rows_of: inputs
                .clone()
                .map(|input| rows.clone().filter(|&row| matrix.get(row, input)).collect())
                .collect(),
        };
        let mut network = Self {
            inputs: inputs.len(),
            gates: Vec::new(),
            outputs: Vec::new(),
        };

        // Savings mostly fall, so a signal is looked at again only when its old one comes up.
        let mut candidates: BinaryHeap<_> = inputs.map(|signal| (usize::MAX, signal)).collect();
        while let Some((_, signal)) = candidates.pop() {
            let shared = terms.best_sum_with(signal);
            if shared.saving() == 0 {
                continue;
            }
            if candidates
                .peek()
                .is_none_or(|&(next, _)| shared.saving() >= next)
            {
                terms.replace(&shared);
                candidates.push((usize::MAX, network.add(shared.signals.clone())));
            }
            candidates.push((shared.saving(), signal));
        }

        // Oldest signals first, which keeps each row's tree shallow.
        for mut row in terms.of_row {
            while row.len() > 1 {
                let inputs = row.drain(..row.len().min(LUT_INPUTS)).collect();
                row.push(network.add(inputs));
            }
            network.outputs.push(row[0]);
        }
        network
    }

    fn add(&mut self, inputs: Vec<usize>) -> usize {
        self.gates.push(inputs);
        self.inputs + self.gates.len() - 1
    }
}

impl Terms {
    /// Grows a sum from `signal`, each time by the signal that most of its rows also contain.
    fn best_sum_with(&self, signal: usize) -> Shared {
        let mut signals = vec![signal];
        let mut rows = self.rows_of[signal].clone();
        let mut best = Shared::default();
        while signals.len() < LUT_INPUTS {
            let mut counts = vec![0u32; self.rows_of.len()];
            rows.iter()
                .flat_map(|&row| &self.of_row[row])
                .for_each(|&other| counts[other] += 1);
            signals.iter().for_each(|&taken| counts[taken] = 0);
            let Some(next) = (0..counts.len())
                .filter(|&other| counts[other] > 1)
                .min_by_key(|&other| !counts[other])
            else {
                break;
            };
            signals.push(next);
            rows.retain(|row| self.rows_of[next].binary_search(row).is_ok());
            let grown = Shared {
                signals: signals.clone(),
                rows: rows.clone(),
            };
            if grown.saving() >= best.saving() {
                best = grown;
            }
        }
        best
    }

    /// Puts the next signal in the place of `shared`.
    fn replace(&mut self, shared: &Shared) {
        for &row in &shared.rows {
            self.of_row[row].retain(|signal| !shared.signals.contains(signal));
            self.of_row[row].push(self.rows_of.len());
        }
        for &signal in &shared.signals {
            self.rows_of[signal].retain(|row| !shared.rows.contains(row));
        }
        self.rows_of.push(shared.rows.clone());
    }
}

#[cfg(test)]
mod tests {
    use picnic_lowmc::{Bits, LowMc};

    use super::*;

    #[test]
    fn the_network_is_the_matrix_in_fewer_tables() {
        let cipher = LowMc::generate(129, 1, 1).unwrap();
        let matrix = cipher.whitening();
        let network = Network::new(cipher.whitening());

        // Each signal as the set of inputs that it sums.
        let mut sums: Vec<_> = (0..129)
            .map(|input| Bits::from_fn(129, |bit| bit == input))
            .collect();
        for gate in &network.gates {
            assert!((2..=LUT_INPUTS).contains(&gate.len()));
            sums.push(
                gate.iter()
                    .fold(Bits::zero(129), |sum, &signal| sum ^ &sums[signal]),
            );
        }
        assert_eq!(
            &Matrix::from_fn(129, 129, |row, column| sums[network.outputs[row]]
                .get(column)),
            matrix
        );

        let terms = |row| (0..129).filter(|&column| matrix.get(row, column)).count();
        let unshared: usize = (0..129)
            .map(|row| (terms(row) - 1).div_ceil(LUT_INPUTS - 1))
            .sum();
        assert!(
            3 * network.gates.len() < 2 * unshared,
            "{} of {unshared}",
            network.gates.len()
        );
    }
}
