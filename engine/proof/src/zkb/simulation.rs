//! The prover's simulation of all three parties.

use std::ops::Range;
use std::sync::Arc;

use picnic_simd::Lanes;

use super::encoding::Field;
use super::{LAST, PARTIES, product_share, repetition_digests};
use crate::System;
use crate::context::{Context, Pass};
use crate::hash::Use;
use crate::lanes::{Group, Party, PartyHashes, Square, Table, first_bits, word_of};
use crate::seeds::{Root, SeedList};
use crate::witness::Witness;

/// The places that each party has in a plane.
const STRIDE: u32 = 64 / PARTIES as u32;

/// Every party's seed, and in ZKBoo its blinder.
pub(super) struct PartySeeds {
    seeds: SeedList,
    blinders: SeedList,
}

impl PartySeeds {
    pub(super) fn derive(context: &Context, root: &Root) -> Self {
        let count = PARTIES * context.params().repetitions();
        let blinders = if context.params().system == System::ZkBoo {
            count
        } else {
            0
        };
        Self {
            seeds: root.expand(context.hasher, Use::PartySeeds, count),
            blinders: root.expand(context.hasher, Use::Blinders, blinders),
        }
    }

    pub(super) fn party(&self, repetition: usize, number: usize) -> Party<'_> {
        Party {
            repetition,
            number,
            seed: self.seeds.get(PARTIES * repetition + number),
        }
    }

    fn blinder(&self, repetition: usize, party: usize) -> &[u8] {
        self.blinders.get(PARTIES * repetition + party)
    }
}

/// All that the parties of a group of repetitions saw. Each list has a table for each party.
pub(super) struct Views {
    pub(super) repetitions: Range<usize>,
    pub(super) input_shares: [Table; PARTIES],
    transcripts: [Table; PARTIES],
    pub(super) output_shares: [Table; PARTIES],
    commitments: Vec<Table>,
    /// The XOR of each tape's words for the blocks, taken from the planes that the gates read.
    pub(super) tape_sums: [Table; PARTIES],
    pub(super) digests: Table,
}

impl Views {
    pub(super) fn field<'a>(
        &'a self,
        seeds: &'a PartySeeds,
        repetition: usize,
        field: Field,
        party: usize,
    ) -> &'a [u8] {
        let member = repetition - self.repetitions.start;
        match field {
            Field::Seed => seeds.party(repetition, party).seed,
            Field::Blinder => seeds.blinder(repetition, party),
            Field::InputShare => self.input_shares[party].get(member),
            Field::Transcript => self.transcripts[party].get(member),
            Field::OutputShare => self.output_shares[party].get(member),
            Field::Commitment => self.commitments[party].get(member),
        }
    }
}

/// A tape has a word for each word of the secret, and then one for each block.
pub(super) struct Simulate {
    pub(super) witness: Arc<Witness>,
    pub(super) seeds: Arc<PartySeeds>,
}

impl Pass for Simulate {
    const PARTIES: usize = PARTIES;
    type Output = Views;

    #[inline(always)]
    fn run<L: Lanes>(&self, context: &Context, range: Range<usize>) -> Views {
        let group = Group::new::<L>(PARTIES, range.len());
        let who = |party, member| self.seeds.party(range.start + member, party);
        let mut tapes = PartyHashes::new(context, Use::Tape, group, &who);
        let mut commitments = PartyHashes::new(context, Use::PartyCommitment, group, &who);
        if context.params().system == System::ZkBoo {
            for (party, hashes) in commitments.by_party.iter_mut().enumerate() {
                hashes.absorb_strings(&|member| self.seeds.blinder(range.start + member, party));
            }
        }
        let tables = |bits| [(); PARTIES].map(|()| Table::new(range.len(), bits));
        // All three hold a public bit, since three copies add up to one.
        let mut shares = context.wires(L::ZERO, L::splat(u64::MAX));
        let mut square = Square::ZERO;

        let mut input_shares = tables(self.witness.secret.bits());
        for (word, slots) in context.secret_words() {
            tapes.squeeze(&mut square);
            share_secret(
                group,
                word_of(self.witness.secret.as_le_bytes(), word),
                slots.len(),
                &mut square,
            );
            commitments.absorb(&square);
            record(group, &square, &mut input_shares, word);
            square.slice();
            for (bit, &slot) in slots.iter().enumerate() {
                shares.set(slot, square.plane(bit));
            }
        }

        let mut transcripts = tables(context.statement.circuit().and_gates());
        let mut used = Square::ZERO;
        for block in context.blocks(range.len()) {
            tapes.squeeze(&mut square);
            square.slice();
            used.add(&square);
            shares.run(
                block,
                #[inline(always)]
                |gate, left, right| {
                    let output = product_share(
                        with_next(left),
                        with_next(right),
                        with_next(square.plane(gate)),
                    );
                    square.set_plane(gate, output);
                    output
                },
            );
            square.unslice(block.and_gates());
            commitments.absorb(&square);
            record(group, &square, &mut transcripts, block.index);
        }

        shares.finish();
        let mut output_shares = tables(context.statement.output_bits.bits());
        for (word, slots) in context.output_words() {
            for (bit, &slot) in slots.iter().enumerate() {
                square.set_plane(bit, shares.get(slot));
            }
            square.unslice(slots.len());
            record(group, &square, &mut output_shares, word);
        }

        let mut tape_sums = tables(64);
        used.unslice(64);
        record(group, &used, &mut tape_sums, 0);
        let commitments = commitments.digests();
        let digests = repetition_digests::<L>(
            context,
            group,
            range.start,
            &|party, member| commitments[party].get(member),
            &|party, member| output_shares[party].get(member),
        );
        Views {
            repetitions: range,
            input_shares,
            transcripts,
            output_shares,
            commitments,
            tape_sums,
            digests,
        }
    }
}

/// Turns a word of each tape into shares of the first `bits` bits of `secret`.
#[inline(always)]
fn share_secret<L: Lanes>(group: Group, secret: u64, bits: usize, words: &mut Square<L>) {
    let used = L::splat(first_bits(bits));
    for row in 0..words.rows(group, LAST).len() {
        let mut rest = L::splat(secret);
        for party in 0..LAST {
            let share = &mut words.rows_mut(group, party)[row];
            *share = *share & used;
            rest = rest ^ *share;
        }
        words.rows_mut(group, LAST)[row] = rest;
    }
}

/// A plane, and the plane in which each party has the next one's bit.
#[inline(always)]
fn with_next<L: Lanes>(plane: L) -> [L; 2] {
    let first_two_parties = L::splat(!(u64::MAX >> (2 * STRIDE)));
    [
        plane,
        first_two_parties.select(plane.shift_left(STRIDE), plane.shift_right(2 * STRIDE)),
    ]
}

#[inline(always)]
fn record<L: Lanes>(group: Group, words: &Square<L>, tables: &mut [Table; PARTIES], index: usize) {
    for (party, table) in tables.iter_mut().enumerate() {
        table.set_words(index, words.rows(group, party));
    }
}
