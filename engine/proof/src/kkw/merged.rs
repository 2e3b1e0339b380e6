//! The Compute phase of Liu et al. (figure 5), which is both of KKW's phases in one.
//!
//! The prover knows what enters each AND gate, so a masked value is just that bit plus its mask.
//! Only the masks go through the circuit, once, and no AND gate waits for another.

use std::ops::Range;

use picnic_simd::Lanes;

use super::gates::{Randomness, broadcast, correct, reconstruct};
use super::preprocessing::Parties;
use super::prover::Sources;
use super::views::Views;
use super::{Commitments, PARTIES};
use crate::context::{Context, Pass};
use crate::lanes::{spread, word_of};

pub(super) struct Merged(pub(super) Sources);

impl Pass for Merged {
    const PARTIES: usize = PARTIES;
    type Output = Commitments;

    #[inline(always)]
    fn run<L: Lanes>(&self, context: &Context, range: Range<usize>) -> Commitments {
        let Sources {
            witness,
            seeds,
            blinders,
        } = &self.0;
        let repetitions = Vec::from_iter(range);
        let mut parties = Parties::<L>::new(context, seeds, &repetitions);
        let mut views = Views::new(context, parties.group, &repetitions, &|member| {
            blinders.get(repetitions[member])
        });
        let mut randomness = Randomness::ZERO;
        let mut shares = context.wires(L::ZERO, L::ZERO);

        for (word, slots) in context.secret_words() {
            let masks = &mut randomness.masks;
            parties.draw_input_masks(masks);
            views.mask_secret(
                word_of(witness.secret.as_le_bytes(), word),
                slots.len(),
                masks,
            );
            views.commit_to_masked_secret();
            masks.slice();
            for (bit, &slot) in slots.iter().enumerate() {
                shares.set(slot, masks.plane(bit));
            }
        }

        for block in context.blocks(repetitions.len()) {
            parties.draw(&mut randomness);
            let values = witness.and_inputs[block.index];
            shares.run(
                block,
                #[inline(always)]
                |gate, left, right| {
                    let masks = [reconstruct(left), reconstruct(right)];
                    let masked = [
                        masks[0] ^ spread(values[0], gate),
                        masks[1] ^ spread(values[1], gate),
                    ];
                    let helpers = correct(randomness.helpers.plane(gate), masks);
                    let output = randomness.masks.plane(gate);
                    randomness.helpers.set_plane(gate, helpers);
                    views
                        .messages
                        .set_plane(gate, broadcast(masked, [left, right], helpers, output));
                    output
                },
            );
            parties.commit_to_aux(block, &mut randomness.helpers);
            views.commit_to_messages(block.and_gates());
        }

        // At the end the parties broadcast their shares of the outputs' masks.
        shares.finish();
        for (_, slots) in context.output_words() {
            for (bit, &slot) in slots.iter().enumerate() {
                views.messages.set_plane(bit, shares.get(slot));
            }
            views.commit_to_messages(slots.len());
        }
        Commitments {
            preprocessing: parties.finish(&|_, _| None).0,
            online: views.digests(),
        }
    }
}
