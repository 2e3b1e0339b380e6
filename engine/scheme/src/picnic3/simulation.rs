//! The online phase, round after round (section 7.5). Only opened repetitions run it.

use picnic_simd::bits::{self, splat_words};
use picnic_simd::{Lanes, fault};

use super::Gates;
use super::constants::Constants;
use super::merged::round_of;
use super::tapes::Tape;
use super::triples::{exchange_gates_and_outputs, left_inputs, linear_part, right_inputs};
use crate::sizes::{Block, Sizes};

/// Encrypts `plaintext` under the masked key. Returns the ciphertext and the masked S-box inputs.
///
/// A gate needs only the sum of the parties' messages, which is linear in the `sum` of their tapes.
#[inline(always)]
pub(super) fn simulate<L: Lanes, S: Sizes>(
    constants: &Constants,
    sum: &Tape<L>,
    masked_key: &Block<L>,
    plaintext: &Block<L>,
) -> (Block<L>, Gates<L>) {
    let n = S::BLOCK_BITS;
    let words = S::BLOCK_WORDS;
    let mut sbox_inputs = [L::ZERO; _];
    let mut state = *plaintext;
    constants
        .whitening
        .multiply_add::<L, S>(&mut state, masked_key);
    for (number, round) in constants.rounds.iter().enumerate() {
        bits::copy(&mut sbox_inputs, n * number, &state, 0, n);
        let masks = round_of::<L, S>(&sum.masks, number);
        let mut gates = round_of::<L, S>(&sum.helpers, number);
        for (index, gate) in gates[..words].iter_mut().enumerate() {
            let left = left_inputs(&state, index);
            let right = right_inputs(&state, index);
            *gate = gate
                .xor_and(left, right ^ right_inputs(&masks, index))
                .xor_and(right, left_inputs(&masks, index));
        }
        let mut outputs = [L::ZERO; _];
        for (index, output) in outputs[..words].iter_mut().enumerate() {
            *output = linear_part(&state, index) ^ exchange_gates_and_outputs(&gates, index);
        }
        state = splat_words(&round.constant);
        round.linear.multiply_add::<L, S>(&mut state, &outputs);
        round.key.multiply_add::<L, S>(&mut state, masked_key);
        fault::lanes("simulation", &mut state[..words]);
    }
    (state, sbox_inputs)
}
