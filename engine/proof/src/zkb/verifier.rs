//! Verifying: simulate the first opened party of each repetition, beside the second.
//!
//! In a group, party 0 is the first opened party and party 1 the second, whatever their numbers.

use std::ops::Range;
use std::sync::Arc;

use picnic_simd::Lanes;

use super::encoding::{Field, Opening};
use super::{LAST, PARTIES, after, expand_challenge, product_share, repetition_digests};
use crate::context::{Context, Pass};
use crate::hash::Use;
use crate::lanes::{Group, Party, PartyHashes, Square, Table, first_bits, word_of};
use crate::{Executor, Rejection, System};

const OPENED: usize = 2;
/// The hidden party is this many steps after the first.
const HIDDEN: usize = 2;
/// The first party has the top half of each word of a plane.
const FIRST_PARTY: u64 = u64::MAX << 32;

pub(crate) fn recompute_challenge(
    context: &Arc<Context>,
    digest: &[u8],
    body: &[u8],
    executor: &dyn Executor,
) -> Result<Vec<u8>, Rejection> {
    let firsts = expand_challenge(context.hasher, digest);
    Opening::read_all(context.params(), &context.statement, &firsts, body)?;
    let groups = context.run(
        executor,
        firsts.len(),
        Replay {
            firsts,
            body: body.to_vec(),
        },
    );
    let groups: Vec<_> = groups
        .into_iter()
        .collect::<Option<_>>()
        .ok_or(Rejection::Wrong)?;
    Ok(context.challenge(groups.iter().flat_map(Table::iter)))
}

/// Returns each repetition's digest, or `None` if a field is not what the others give.
struct Replay {
    firsts: Vec<usize>,
    /// A copy, since another thread's task cannot borrow.
    body: Vec<u8>,
}

impl Pass for Replay {
    const PARTIES: usize = OPENED;
    type Output = Option<Table>;

    #[inline(always)]
    fn run<L: Lanes>(&self, context: &Context, range: Range<usize>) -> Option<Table> {
        let openings = Opening::read_all(
            context.params(),
            &context.statement,
            &self.firsts,
            &self.body,
        );
        let openings = &openings.expect("it was read before")[range.clone()];
        let group = Group::new::<L>(OPENED, openings.len());
        let who = |steps, member: usize| Party {
            repetition: range.start + member,
            number: after(openings[member].first, steps),
            seed: openings[member].field(Field::Seed, steps),
        };
        let mut tapes = PartyHashes::new(context, Use::Tape, group, &who);
        let mut commitments = PartyHashes::new(context, Use::PartyCommitment, group, &who);
        if context.params().system == System::ZkBoo {
            for (steps, hashes) in commitments.by_party.iter_mut().enumerate() {
                hashes.absorb_strings(&|member| openings[member].field(Field::Blinder, steps));
            }
        }
        let mut shares = context.wires(L::ZERO, L::splat(u64::MAX));
        let mut square = Square::<L>::ZERO;
        let mut differences = 0;

        for (word, slots) in context.secret_words() {
            tapes.squeeze(&mut square);
            for (member, opening) in openings.iter().enumerate() {
                for steps in 0..OPENED {
                    let from_tape = square.word(group, steps, member) & first_bits(slots.len());
                    let given = opening.get(Field::InputShare, steps);
                    let share = given.map_or(from_tape, |given| word_of(given, word));
                    if after(opening.first, steps) != LAST {
                        differences |= share ^ from_tape;
                    }
                    square.set_word(group, steps, member, share);
                }
            }
            commitments.absorb(&square);
            square.slice();
            for (bit, &slot) in slots.iter().enumerate() {
                shares.set(slot, square.plane(bit));
            }
        }

        let [first_transcripts, second_transcripts] = [0, 1].map(|steps| {
            Vec::from_iter(
                openings
                    .iter()
                    .filter_map(|one| one.get(Field::Transcript, steps)),
            )
        });
        let mut given = Square::ZERO;
        for block in context.blocks(openings.len()) {
            for (member, transcript) in second_transcripts.iter().enumerate() {
                given.set_word(group, 1, member, word_of(transcript, block.index));
            }
            given.slice();
            tapes.squeeze(&mut square);
            square.slice();
            shares.run(
                block,
                #[inline(always)]
                |gate, left, right| {
                    let first = product_share(
                        with_next(left),
                        with_next(right),
                        with_next(square.plane(gate)),
                    );
                    let output = L::splat(FIRST_PARTY).select(first, given.plane(gate));
                    square.set_plane(gate, output);
                    output
                },
            );
            square.unslice(block.and_gates());
            commitments.absorb(&square);
            // Only ZKBoo's proofs have these.
            for (member, transcript) in first_transcripts.iter().enumerate() {
                differences |= square.word(group, 0, member) ^ word_of(transcript, block.index);
            }
        }

        // The hidden party's output share is the one that makes up the statement's outputs. The
        // challenge covers it, so a repetition that ends in other outputs gives another challenge.
        shares.finish();
        let outputs = &context.statement.output_bits;
        let mut output_shares = [(); PARTIES].map(|()| Table::new(openings.len(), outputs.bits()));
        for (word, slots) in context.output_words() {
            for (bit, &slot) in slots.iter().enumerate() {
                square.set_plane(bit, shares.get(slot));
            }
            square.unslice(slots.len());
            let claimed = word_of(outputs.as_le_bytes(), word);
            for member in 0..openings.len() {
                let [first, second] = [0, 1].map(|steps| square.word(group, steps, member));
                for (table, share) in
                    output_shares
                        .iter_mut()
                        .zip([first, second, first ^ second ^ claimed])
                {
                    table.set_word(member, word, share);
                }
            }
        }

        let computed = Computed {
            openings,
            commitments: commitments.digests(),
            output_shares,
        };
        (differences == 0 && computed.agrees_with_proof())
            .then(|| computed.digests::<L>(context, group, range.start))
    }
}

/// A plane, and one in which the first party has the second's bit.
#[inline(always)]
fn with_next<L: Lanes>(plane: L) -> [L; 2] {
    [plane, plane.shift_left(32)]
}

/// What the verifier has computed for a group, with a table for each step after the first party.
struct Computed<'a> {
    openings: &'a [Opening<'a>],
    commitments: Vec<Table>,
    output_shares: [Table; PARTIES],
}

impl Computed<'_> {
    /// ZKB++ leaves out whatever can be computed. ZKBoo's proofs hold it, so it must be the same.
    fn agrees_with_proof(&self) -> bool {
        let computed = [
            (Field::Commitment, &self.commitments[..]),
            (Field::OutputShare, &self.output_shares),
        ];
        computed.iter().all(|&(field, tables)| {
            tables.iter().enumerate().all(|(steps, table)| {
                let mut pairs = self.openings.iter().zip(table.iter());
                pairs.all(|(opening, found)| {
                    opening.get(field, steps).is_none_or(|given| given == found)
                })
            })
        })
    }

    fn digests<L: Lanes>(&self, context: &Context, group: Group, first_repetition: usize) -> Table {
        let steps_to = |party, member: usize| after(party, PARTIES - self.openings[member].first);
        repetition_digests::<L>(
            context,
            group,
            first_repetition,
            &|party, member| match steps_to(party, member) {
                HIDDEN => self.openings[member].field(Field::Commitment, HIDDEN),
                steps => self.commitments[steps].get(member),
            },
            &|party, member| self.output_shares[steps_to(party, member)].get(member),
        )
    }
}
