//! The Compute phase of Liu et al., "Improving MPCitH with Preprocessing: Mask Is All You Need".
//!
//! It replaces sections 7.4 and 7.5 of the specification and gives the same bytes. The signer knows
//! what enters every S-box, so it adds the masks to those values and never runs the circuit. No
//! round then waits for another, and the gates of all four are computed as one string.

use std::marker::PhantomData;

use picnic_simd::{Lanes, bits, fault};

use super::constants::{Constants, Round};
use super::tapes::Tape;
use super::triples::{exchange_gates_and_outputs, left_inputs, linear_part, right_inputs};
use super::{Gates, LAST_PARTY, ROUNDS, for_each_round};
use crate::keys::KeyPair;
use crate::sizes::{Block, Sizes, splat_block};

/// Replaces the last party's helper bits by the auxiliary bits. Returns the masks on the S-box
/// inputs, `λ`.
#[inline(always)]
pub(super) fn fix_last_party<L: Lanes, S: Sizes>(
    tapes: &mut [Tape<L>],
    constants: &Constants,
) -> Gates<L> {
    L::outlined(
        #[inline(always)]
        || {
            let n = S::BLOCK_BITS;
            let words = S::GATE_WORDS;
            let mut sum = Tape::sum::<S>(tapes);
            fault::lanes("masks", &mut sum.masks[..words]);
            let masks = &sum.masks[..words];

            let mut outputs: Gates<L> = [L::ZERO; _];
            for_each_round!(round => {
                let output = output_mask::<L, S>(&constants.rounds[round], masks, round);
                bits::copy(&mut outputs, n * round, &output, 0, n);
            });
            for (index, output) in outputs[..words].iter_mut().enumerate() {
                *output = *output ^ linear_part(masks, index);
            }

            // The helper bits of all parties must sum to the product of a gate's input masks plus
            // its output mask.
            let helpers = &mut tapes[LAST_PARTY].helpers[..words];
            for (index, helper) in helpers.iter_mut().enumerate() {
                *helper = helper
                    .xor3(
                        sum.helpers[index],
                        exchange_gates_and_outputs(&outputs[..words], index),
                    )
                    .xor_and(left_inputs(masks, index), right_inputs(masks, index));
            }
            fault::lanes("aux", helpers);
            sum.masks
        },
    )
}

/// `μ`, the mask on one round's S-box outputs. The ciphertext has no mask.
#[inline(always)]
pub(super) fn output_mask<L: Lanes, S: Sizes>(
    matrices: &Round,
    masks: &[L],
    round: usize,
) -> Block<L> {
    let mut output = [L::ZERO; _];
    matrices
        .first_mask
        .multiply_add::<L, S>(&mut output, &round_of::<L, S>(masks, 0));
    if round + 1 < ROUNDS {
        matrices
            .inverse_linear
            .multiply_add::<L, S>(&mut output, &round_of::<L, S>(masks, round + 1));
    }
    output
}

/// The key under the mask `K[0]⁻¹ · λ_0`.
#[inline(always)]
pub(super) fn mask_key<L: Lanes, S: Sizes>(
    key: &KeyPair,
    masks: &Gates<L>,
    constants: &Constants,
) -> Block<L> {
    let mut masked = splat_block(&key.secret);
    if !fault::skips("masked key") {
        constants
            .inverse_whitening
            .multiply_add::<L, S>(&mut masked, &round_of::<L, S>(masks, 0));
    }
    fault::lanes("masked key", &mut masked[..S::BLOCK_WORDS]);
    masked
}

/// The S-box inputs of the key's own encryption, under `masks`.
#[inline(always)]
pub(super) fn mask_sbox_inputs<L: Lanes, S: Sizes>(key: &KeyPair, masks: &Gates<L>) -> Gates<L> {
    let mut masked: Gates<L> = bits::splat_words(key.sbox_inputs.words());
    if !fault::skips("masked S-box inputs") {
        bits::xor_into(&mut masked[..S::GATE_WORDS], masks);
    }
    fault::lanes("masked S-box inputs", &mut masked[..S::GATE_WORDS]);
    masked
}

/// One round's block of a string of gates.
#[inline(always)]
pub(super) fn round_of<L: Lanes, S: Sizes>(gates: &[L], round: usize) -> Block<L> {
    let mut block = [L::ZERO; _];
    bits::copy(&mut block, 0, gates, S::BLOCK_BITS * round, S::BLOCK_BITS);
    block
}

/// The masked inputs of every gate, from which each party's messages follow.
pub(super) struct Broadcast<L, S> {
    left: Gates<L>,
    right: Gates<L>,
    sizes: PhantomData<S>,
}

impl<L: Lanes, S: Sizes> Broadcast<L, S> {
    #[inline(always)]
    pub(super) fn new(masked_sbox_inputs: &Gates<L>) -> Self {
        let inputs = &masked_sbox_inputs[..S::GATE_WORDS];
        let mut left = [L::ZERO; _];
        let mut right = [L::ZERO; _];
        for index in 0..S::GATE_WORDS {
            left[index] = left_inputs(inputs, index);
            right[index] = right_inputs(inputs, index);
        }
        Self {
            left,
            right,
            sizes: PhantomData,
        }
    }

    /// What the party with `tape` broadcasts (section 7.5.2), as a byte string.
    #[inline(always)]
    pub(super) fn messages(&self, tape: &Tape<L>, messages: &mut Gates<L>) {
        let masks = &tape.masks[..S::GATE_WORDS];
        for (index, message) in messages[..S::GATE_WORDS].iter_mut().enumerate() {
            *message = tape.helpers[index]
                .xor_and(self.left[index], right_inputs(masks, index))
                .xor_and(self.right[index], left_inputs(masks, index))
                .swap_bytes();
        }
        fault::lanes("messages", &mut messages[..S::GATE_WORDS]);
    }
}
