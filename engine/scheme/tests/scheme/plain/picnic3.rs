//! Picnic3's preprocessing and online phase.

use picnic_lowmc::{Bits, Matrix};

use super::{Key, bools};

const N: usize = 16;

/// Section 7.4. `inverses` are those of `K[0]` and then of each `L[i]`.
pub fn compute_aux(key: &Key, inverses: &[Matrix], tapes: &mut [Vec<bool>]) -> (Bits, Vec<bool>) {
    let n = key.secret.len();
    let parity =
        |tapes: &[Vec<bool>], at: usize| tapes.iter().fold(false, |sum, tape| sum ^ tape[at]);
    let key_mask = inverses[0].apply(&Bits::from_fn(n, |bit| parity(tapes, bit)));
    let mut aux = vec![false; 4 * n];
    let mut x = Bits::zero(n);
    for (round, constants) in key.cipher.rounds().iter().enumerate().rev() {
        let y = inverses[round + 1].apply(&(x ^ &constants.key_matrix.apply(&key_mask)));
        x = Bits::from_fn(n, |bit| parity(tapes, 2 * n * round + bit));
        for i in (0..n).step_by(3) {
            let [a, b, c] = [i + 2, i + 1, i].map(|bit| x.get(bit));
            let [d, e, f] = [i + 2, i + 1, i].map(|bit| y.get(bit));
            let gates = [(a, b, f ^ a ^ b ^ c), (b, c, d ^ a), (c, a, e ^ a ^ b)];
            for (gate, (left, right, fresh_mask)) in (i..).zip(gates) {
                let at = 2 * n * round + n + gate;
                tapes[N - 1][at] = (left & right) ^ parity(&tapes[..N - 1], at) ^ fresh_mask;
                aux[n * round + gate] = tapes[N - 1][at];
            }
        }
    }
    (key_mask, aux)
}

/// Section 7.5, without the comparison with the ciphertext.
pub fn simulate(key: &Key, masked_key: &Bits, tapes: &[Vec<bool>]) -> Vec<Vec<bool>> {
    let n = masked_key.len();
    let mut messages = vec![Vec::new(); N];
    let mut state = key.cipher.whitening().apply(masked_key) ^ &key.plaintext;
    for (round, constants) in key.cipher.rounds().iter().enumerate() {
        let x = bools(&state);
        let masks = 2 * n * round;
        let mut and = |left: usize, right: usize, gate: usize| {
            let mut product = x[left] & x[right];
            for (tape, messages) in tapes.iter().zip(&mut messages) {
                let share = (x[left] & tape[masks + right])
                    ^ (x[right] & tape[masks + left])
                    ^ tape[masks + n + gate];
                messages.push(share);
                product ^= share;
            }
            product
        };
        let mut y = Vec::new();
        for i in (0..n).step_by(3) {
            let a = i + 2;
            let b = i + 1;
            let c = i;
            let ab = and(a, b, i);
            let bc = and(b, c, i + 1);
            let ca = and(c, a, i + 2);
            y.extend([x[a] ^ x[b] ^ x[c] ^ ab, x[a] ^ x[b] ^ ca, x[a] ^ bc]);
        }
        state = constants.linear.apply(&Bits::from_fn(n, |bit| y[bit]))
            ^ &constants.constant
            ^ &constants.key_matrix.apply(masked_key);
    }
    messages
}
