//! The generator and the matrix algebra.

use picnic_lowmc::{Bits, Error, LowMc, Matrix};
use sha2::{Digest, Sha256};

/// SHA-256 of each instance's linear layers, round constants and key matrices, row by row.
const PICNIC_INSTANCES: [(usize, usize, usize, &str); 6] = [
    (
        128,
        10,
        20,
        "49b7f03d03b1aec4b45c9c84ccaae61395940809d157b8ad027792bf712b8298",
    ),
    (
        192,
        10,
        30,
        "7ebfd37c313e9dbb06da9f57c58085cd611977b3789e53fc79d04c0a68003a3e",
    ),
    (
        256,
        10,
        38,
        "1e70be1ffe1e7bd7877877ca08e4f852b017f91661dbf837dbf2417da0eb5f0c",
    ),
    (
        129,
        43,
        4,
        "72c615a76577385250b4f934ebcbda61d869cfc05d98dc9fa0fe987c3fc5d9b6",
    ),
    (
        192,
        64,
        4,
        "18b94ebf858264a1ac1744fb7c9f14201d6b2507cfb459a5adb13a46a7dfa2af",
    ),
    (
        255,
        85,
        4,
        "290f9f6df35abbb8d2a6e0e34898573793969eb63742cf0bad8ed6cdb7254352",
    ),
];

fn rows(matrix: &Matrix) -> Vec<u8> {
    (0..matrix.rows())
        .flat_map(|row| {
            Bits::from_fn(matrix.columns(), |column| matrix.get(row, column)).to_bytes()
        })
        .collect()
}

#[test]
fn picnic_instances_have_their_pinned_constants() {
    for (block_bits, sboxes, rounds, digest) in PICNIC_INSTANCES {
        let cipher = LowMc::generate(block_bits, sboxes, rounds).unwrap();
        let mut hash = Sha256::new();
        cipher
            .rounds()
            .iter()
            .for_each(|round| hash.update(rows(&round.linear)));
        cipher
            .rounds()
            .iter()
            .for_each(|round| hash.update(round.constant.to_bytes()));
        hash.update(rows(cipher.whitening()));
        cipher
            .rounds()
            .iter()
            .for_each(|round| hash.update(rows(&round.key_matrix)));
        assert_eq!(
            hex::encode(hash.finalize()),
            digest,
            "{block_bits}-{sboxes}-{rounds}"
        );
    }
}

#[test]
fn inverse_undoes_a_matrix_and_singular_ones_have_none() {
    for size in [3, 63, 64, 65, 129] {
        let cipher = LowMc::generate(size, 1, 1).unwrap();
        let matrix = cipher.whitening();
        let identity = Matrix::from_fn(size, size, |row, column| row == column);
        assert_eq!(matrix.inverse().unwrap().times(matrix), identity);
        let repeated_row =
            Matrix::from_fn(size, size, |row, column| matrix.get(row.max(1), column));
        assert_eq!(repeated_row.inverse(), None);
    }
}

#[test]
fn impossible_parameters_and_bad_bytes_are_errors() {
    for (block_bits, sboxes, rounds) in [(0, 0, 0), (128, 0, 4), (128, 43, 4), (128, 10, 0)] {
        assert!(matches!(
            LowMc::generate(block_bits, sboxes, rounds),
            Err(Error::Parameters(_))
        ));
    }
    assert_eq!(
        Bits::from_bytes(9, &[0]),
        Err(Error::Length {
            expected: 2,
            found: 1
        })
    );
    assert_eq!(Bits::from_bytes(9, &[0, 0x40]), Err(Error::Padding));
    assert_eq!(
        Bits::from_bytes(9, &[0x12, 0x80]).unwrap().to_bytes(),
        [0x12, 0x80]
    );
}
