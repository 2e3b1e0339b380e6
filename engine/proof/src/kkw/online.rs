//! The online phase as the parties run it, with the masked values going through the circuit.

use std::ops::BitXor;

use picnic_simd::Lanes;

use super::PARTIES;
use super::gates::{Randomness, broadcast, reconstruct};
use super::views::Views;
use crate::circuit::{Block, Slot, Wires};
use crate::context::Context;
use crate::lanes::{Group, Square, Table, spread, word_of};

/// What the parties hold for one wire.
#[derive(Clone, Copy)]
struct Held<L> {
    masked: L,
    /// Each party's share of the mask.
    shares: L,
}

impl<L: Lanes> BitXor for Held<L> {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        Self {
            masked: self.masked ^ other.masked,
            shares: self.shares ^ other.shares,
        }
    }
}

pub(super) struct Online<'a, L: Lanes> {
    context: &'a Context,
    group: Group,
    wires: Wires<'a, Held<L>>,
    pub(super) views: Views<L>,
}

impl<'a, L: Lanes> Online<'a, L> {
    #[inline(always)]
    pub(super) fn new<'b>(
        context: &'a Context,
        group: Group,
        repetitions: &[usize],
        blinder: &dyn Fn(usize) -> &'b [u8],
    ) -> Self {
        let zero = Held {
            masked: L::ZERO,
            shares: L::ZERO,
        };
        let one = Held {
            masked: L::splat(u64::MAX),
            ..zero
        };
        Self {
            context,
            group,
            wires: context.wires(zero, one),
            views: Views::new(context, group, repetitions, blinder),
        }
    }

    /// Commits to the word of the masked secret that the views hold, and sets its wires. `shares`
    /// has the words of its mask's shares.
    #[inline(always)]
    pub(super) fn set_inputs(&mut self, slots: &[Slot], shares: &mut Square<L>) {
        self.views.commit_to_masked_secret();
        let masked = &mut self.views.messages;
        for party in 1..PARTIES {
            masked.rows_mut(self.group, party).fill(L::ZERO);
        }
        masked.slice();
        shares.slice();
        for (bit, &slot) in slots.iter().enumerate() {
            // Only the first party's places are set, so their sum gives the bit to every party.
            self.wires.set(
                slot,
                Held {
                    masked: reconstruct(masked.plane(bit)),
                    shares: shares.plane(bit),
                },
            );
        }
    }

    /// Runs a block, and commits to its messages.
    ///
    /// For each AND gate, `helpers` corrects the tapes' helper bits, given the shares of the inputs'
    /// masks. `messages` may then replace what a party broadcasts. Mark both `#[inline(always)]`.
    #[inline(always)]
    pub(super) fn run(
        &mut self,
        block: Block,
        randomness: &mut Randomness<L>,
        helpers: impl Fn(usize, L, [L; 2]) -> L,
        messages: impl Fn(usize, L) -> L,
    ) {
        self.wires.run(
            block,
            #[inline(always)]
            |gate, left, right| {
                let shares = [left.shares, right.shares];
                let helpers = helpers(gate, randomness.helpers.plane(gate), shares);
                let output = randomness.masks.plane(gate);
                let messages = messages(
                    gate,
                    broadcast([left.masked, right.masked], shares, helpers, output),
                );
                randomness.helpers.set_plane(gate, helpers);
                self.views.messages.set_plane(gate, messages);
                Held {
                    masked: reconstruct(messages).xor_and(left.masked, right.masked),
                    shares: output,
                }
            },
        );
        self.views.commit_to_messages(block.and_gates());
    }

    /// Commits to the shares of the outputs' masks, and returns the online commitments.
    ///
    /// The share of each party in the plane `hidden` is the one that unmasks the statement's
    /// outputs. So a repetition that ends in other outputs gives another commitment.
    #[inline(always)]
    pub(super) fn finish(mut self, hidden: L) -> Table {
        self.wires.finish();
        for (word, slots) in self.context.output_words() {
            let claimed = word_of(self.context.statement.output_bits.as_le_bytes(), word);
            for (bit, &slot) in slots.iter().enumerate() {
                let Held { masked, shares } = self.wires.get(slot);
                let error = masked.xor3(reconstruct(shares), spread(claimed, bit));
                self.views
                    .messages
                    .set_plane(bit, shares.xor_and(error, hidden));
            }
            self.views.commit_to_messages(slots.len());
        }
        self.views.digests()
    }
}
