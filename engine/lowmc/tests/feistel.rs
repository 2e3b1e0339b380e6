//! The Fibonacci Feistel layer.

use std::collections::HashSet;

use picnic_lowmc::{Bits, Feistel, FeistelLowMc, Matrix};

/// Branches, width and rounds: the paper's table 8, two rows of its table 9, and two odd shapes.
const SHAPES: [(usize, usize, usize); 9] = [
    (32, 4, 10),
    (16, 8, 9),
    (8, 16, 8),
    (4, 32, 6),
    (2, 64, 5),
    (4, 64, 6),
    (8, 64, 8),
    (3, 7, 6),
    (13, 9, 9),
];

fn matrix_of(layer: &Feistel) -> Matrix {
    let n = layer.block_bits();
    let columns: Vec<_> = (0..n)
        .map(|column| layer.apply(&Bits::from_fn(n, |bit| bit == column)))
        .collect();
    Matrix::from_fn(n, n, |row, column| columns[column].get(row))
}

#[test]
fn the_layer_is_linear_and_invertible() {
    for (branches, width, rounds) in SHAPES {
        let layer = Feistel::generate(branches, width).unwrap();
        assert_eq!(layer.rounds(), rounds);
        let matrix = matrix_of(&layer);
        assert!(matrix.inverse().is_some());
        for period in 1..12 {
            let block = Bits::from_fn(layer.block_bits(), |bit| bit * bit % 13 % period == 0);
            assert_eq!(layer.apply(&block), matrix.apply(&block));
            assert_eq!(layer.invert(&layer.apply(&block)), block);
        }
    }
}

#[test]
fn every_input_branch_changes_every_output_branch() {
    for (branches, width, _) in SHAPES {
        let matrix = matrix_of(&Feistel::generate(branches, width).unwrap());
        let n = matrix.rows();
        let half = branches * width;
        let branch = |bit: usize| (bit / half, bit % branches);
        let entries = (0..n).flat_map(|row| (0..n).map(move |column| (row, column)));
        let ones: Vec<_> = entries
            .filter(|&(row, column)| matrix.get(row, column))
            .collect();
        let links: HashSet<_> = ones
            .iter()
            .map(|&(row, column)| (branch(row), branch(column)))
            .collect();
        assert_eq!(
            links.len(),
            (2 * branches).pow(2),
            "2 x {branches} x {width}"
        );
        assert!((0.45..0.55).contains(&(ones.len() as f64 / (n * n) as f64)));
    }
}

#[test]
fn the_variant_cipher_is_a_permutation_that_depends_on_the_key() {
    let cipher = FeistelLowMc::generate(2, 4, 2, 6).unwrap();
    let block = |value: u16| Bits::from_bytes(16, &value.to_be_bytes()).unwrap();
    let outputs: HashSet<_> = (0..=u16::MAX)
        .map(|value| cipher.encrypt(&block(1), &block(value)).to_bytes())
        .collect();
    assert_eq!(outputs.len(), 1 << 16);
    assert_ne!(
        cipher.encrypt(&block(1), &block(0)),
        cipher.encrypt(&block(2), &block(0))
    );
    assert!(Feistel::generate(1, 8).is_err() && FeistelLowMc::generate(2, 3, 1, 1).is_err());
}
