//! Picnic2's preprocessing and online phase (specification v2.1).

use std::cell::RefCell;
use std::collections::HashMap;

use picnic_lowmc::{Bits, Matrix};

use super::{Key, bools};

/// Section 7.4, on the sums of the shares, which are all that the auxiliary bits depend on.
pub fn compute_aux(key: &Key, tapes: &mut [Vec<bool>]) -> (Bits, Vec<bool>) {
    let n = key.secret.len();
    let parity =
        |tapes: &[Vec<bool>], at: usize| tapes.iter().fold(false, |sum, tape| sum ^ tape[at]);
    let key_mask = Bits::from_fn(n, |bit| parity(tapes, bit));
    let mut aux = Vec::new();
    let mut state = key.cipher.whitening().apply(&key_mask);
    for round in key.cipher.rounds() {
        let mut x = bools(&state);
        for i in (0..3 * key.cipher.sboxes()).step_by(3) {
            let a = x[i + 2];
            let b = x[i + 1];
            let c = x[i];
            let [ab, bc, ca] = [a & b, b & c, c & a].map(|product| {
                let at = n + 2 * aux.len();
                tapes[63][at + 1] = product ^ parity(&tapes[..63], at + 1);
                aux.push(tapes[63][at + 1]);
                parity(tapes, at)
            });
            x[i..i + 3].copy_from_slice(&[a ^ b ^ c ^ ab, a ^ b ^ ca, a ^ bc]);
        }
        state = round.linear.apply(&Bits::from_fn(n, |bit| x[bit]))
            ^ &round.key_matrix.apply(&key_mask);
    }
    (key_mask, aux)
}

/// Section 7.5, without the comparison with the ciphertext. Bit `i` of a word is party `i`'s share.
pub fn simulate(key: &Key, masked_key: &Bits, tapes: &[Vec<bool>]) -> Vec<Vec<bool>> {
    let n = masked_key.len();
    let word = |at: usize| {
        tapes
            .iter()
            .rev()
            .fold(0u64, |word, tape| word << 1 | u64::from(tape[at]))
    };
    let extend = |bit: bool| u64::from(bit).wrapping_neg();

    let key_masks: Vec<_> = (0..n).map(word).collect();
    let mut masks = times(key.cipher.whitening(), &key_masks);
    let mut state = key.cipher.whitening().apply(masked_key) ^ &key.plaintext;
    let mut broadcast = Vec::new();
    for round in key.cipher.rounds() {
        let mut x = bools(&state);
        for i in (0..3 * key.cipher.sboxes()).step_by(3) {
            let a = i + 2;
            let b = i + 1;
            let c = i;
            let [ab, bc, ca] = [(a, b), (b, c), (c, a)].map(|(left, right)| {
                let mask = word(n + 2 * broadcast.len());
                let helper = word(n + 2 * broadcast.len() + 1);
                let shares = (extend(x[left]) & masks[right])
                    ^ (extend(x[right]) & masks[left])
                    ^ helper
                    ^ mask;
                broadcast.push(shares);
                ((shares.count_ones() % 2 == 1) ^ (x[left] & x[right]), mask)
            });
            (x[c], x[b], x[a]) = (x[a] ^ x[b] ^ x[c] ^ ab.0, x[a] ^ x[b] ^ ca.0, x[a] ^ bc.0);
            (masks[c], masks[b], masks[a]) = (
                masks[a] ^ masks[b] ^ masks[c] ^ ab.1,
                masks[a] ^ masks[b] ^ ca.1,
                masks[a] ^ bc.1,
            );
        }
        state = round.linear.apply(&Bits::from_fn(n, |bit| x[bit]))
            ^ &round.constant
            ^ &round.key_matrix.apply(masked_key);
        masks = times(&round.linear, &masks)
            .iter()
            .zip(times(&round.key_matrix, &key_masks))
            .map(|(a, b)| a ^ b)
            .collect();
    }
    broadcast.extend(masks);
    (0..64)
        .map(|party| {
            broadcast
                .iter()
                .map(|shares| shares >> party & 1 == 1)
                .collect()
        })
        .collect()
}

/// The product for all 64 parties at once. It takes eight columns at a time, since one at a time was
/// most of the time of these tests.
fn times(matrix: &'static Matrix, shares: &[u64]) -> Vec<u64> {
    thread_local!(static ROWS: RefCell<HashMap<*const Matrix, Vec<Vec<u8>>>> = RefCell::default());
    let n = shares.len();
    let mut sums = vec![[0; 256]; n / 8];
    for (sums, shares) in sums.iter_mut().zip(shares.chunks(8)) {
        for byte in 1..256usize {
            sums[byte] = sums[byte & (byte - 1)] ^ shares[7 - byte.trailing_zeros() as usize];
        }
    }
    let row_bytes = |row| Bits::from_fn(n, |column| matrix.get(row, column)).to_bytes();
    let product = |row: &Vec<u8>| {
        row.iter()
            .zip(&sums)
            .fold(0, |sum, (&byte, sums)| sum ^ sums[usize::from(byte)])
    };
    ROWS.with_borrow_mut(|rows| {
        rows.entry(matrix)
            .or_insert_with(|| (0..n).map(row_bytes).collect())
            .iter()
            .map(product)
            .collect()
    })
}
