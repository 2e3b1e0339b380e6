//! The parties' tapes, the auxiliary bits, and the commitments to both.

use picnic_scheme::shared::SeedTree;
use picnic_simd::Lanes;

use super::gates::{Randomness, correct, reconstruct};
use super::trees::seed_leaf;
use super::{LAST, PARTIES};
use crate::circuit::Block;
use crate::context::Context;
use crate::hash::Use;
use crate::lanes::{Group, Hashes, Party, PartyHashes, Square, Table};

/// The parties of a group of repetitions.
///
/// A tape has a word for each word of the secret, and then two for each block.
pub(super) struct Parties<'a, L: Lanes> {
    context: &'a Context,
    pub(super) group: Group,
    repetitions: &'a [usize],
    tapes: PartyHashes<L>,
    commitments: PartyHashes<L>,
}

impl<'a, L: Lanes> Parties<'a, L> {
    /// A party whose seed is not in `seeds` gets a tape that means nothing.
    pub(super) fn new(context: &'a Context, seeds: &SeedTree, repetitions: &'a [usize]) -> Self {
        let group = Group::new::<L>(PARTIES, repetitions.len());
        let who = |number, member: usize| {
            let repetition = repetitions[member];
            Party {
                repetition,
                number,
                seed: seeds.leaf(seed_leaf(repetition, number)),
            }
        };
        Self {
            context,
            group,
            repetitions,
            tapes: PartyHashes::new(context, Use::Tape, group, &who),
            commitments: PartyHashes::new(context, Use::PartyCommitment, group, &who),
        }
    }

    /// Fills `words` with the shares of the mask on the next word of the secret.
    #[inline(always)]
    pub(super) fn draw_input_masks(&mut self, words: &mut Square<L>) {
        self.tapes.squeeze(words);
    }

    /// Draws the planes for the next block.
    #[inline(always)]
    pub(super) fn draw(&mut self, randomness: &mut Randomness<L>) {
        for square in [&mut randomness.masks, &mut randomness.helpers] {
            self.tapes.squeeze(square);
            square.slice();
        }
    }

    /// Turns the corrected `helpers` into words, and adds the last party's to its commitment.
    #[inline(always)]
    pub(super) fn commit_to_aux(&mut self, block: Block, helpers: &mut Square<L>) {
        helpers.unslice(block.and_gates());
        self.commitments.by_party[LAST].absorb(helpers.rows(self.group, LAST));
    }

    /// The whole preprocessing phase, which follows only the masks through the circuit.
    ///
    /// `keep` sees the words for each word of the secret in `masks`, and then each block's planes.
    #[inline(always)]
    pub(super) fn preprocess(&mut self, mut keep: impl FnMut(&Randomness<L>)) {
        let context = self.context;
        let mut randomness = Randomness::ZERO;
        // A public wire has no mask.
        let mut shares = context.wires(L::ZERO, L::ZERO);
        for (_, slots) in context.secret_words() {
            self.draw_input_masks(&mut randomness.masks);
            keep(&randomness);
            randomness.masks.slice();
            for (bit, &slot) in slots.iter().enumerate() {
                shares.set(slot, randomness.masks.plane(bit));
            }
        }
        for block in context.blocks(self.group.repetitions) {
            self.draw(&mut randomness);
            let Randomness { masks, helpers } = &mut randomness;
            shares.run(
                block,
                #[inline(always)]
                |gate, left, right| {
                    helpers.set_plane(
                        gate,
                        correct(helpers.plane(gate), [reconstruct(left), reconstruct(right)]),
                    );
                    masks.plane(gate)
                },
            );
            keep(&randomness);
            self.commit_to_aux(block, &mut randomness.helpers);
        }
    }

    /// Returns each repetition's preprocessing commitment, and each party's commitments.
    ///
    /// `given` may supply the commitment of a party, for a member of the group.
    pub(super) fn finish<'p>(
        self,
        given: &dyn Fn(usize, usize) -> Option<&'p [u8]>,
    ) -> (Table, Vec<Table>) {
        let by_party = self.commitments.digests();
        let mut hashes = Hashes::<L>::new(self.context, Use::Repetition, self.group, &|member| {
            self.repetitions[member]
        });
        for (party, computed) in by_party.iter().enumerate() {
            hashes.absorb_strings(&|member| given(party, member).unwrap_or(computed.get(member)));
        }
        (hashes.digests(), by_party)
    }
}
