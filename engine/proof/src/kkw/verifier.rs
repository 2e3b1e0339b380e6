//! Verifying: compute every commitment again, and from them the challenge.

use std::ops::Range;
use std::sync::Arc;

use picnic_scheme::shared::SeedTree;
use picnic_simd::Lanes;

use super::challenge::Challenge;
use super::encoding::Parsed;
use super::gates::{Randomness, with_aux};
use super::online::Online;
use super::preprocessing::Parties;
use super::trees::{build_merkle, grow_seeds, merkle_shape};
use super::{Commitments, LAST, PARTIES};
use crate::context::{Context, Pass};
use crate::lanes::{Square, Table, word_of};
use crate::{Executor, Rejection};

pub(crate) fn recompute_challenge(
    context: &Arc<Context>,
    digest: &[u8],
    body: &[u8],
    executor: &dyn Executor,
) -> Result<Vec<u8>, Rejection> {
    let params = context.params();
    let challenge = Arc::new(Challenge::expand(context.hasher, digest));
    let parsed = Parsed::read(context, &challenge, body)?;
    let seeds = Arc::new(grow_seeds(context, parsed.seeds, |_| true));
    let opened: Vec<_> = challenge.opened.iter().map(|one| one.repetition).collect();
    let others: Vec<_> = (0..params.repetitions())
        .filter(|one| !opened.contains(one))
        .collect();

    let replay = Replay {
        seeds: Arc::clone(&seeds),
        challenge,
        body: body.to_vec(),
    };
    let replayed = context.run(executor, opened.len(), replay);
    let preprocessed = context.run(
        executor,
        others.len(),
        Preprocess {
            seeds,
            repetitions: others.clone(),
        },
    );

    let mut preprocessing = vec![&[][..]; params.repetitions()];
    let mut nodes = parsed.merkle_digests;
    for (&repetition, (commitment, online)) in opened
        .iter()
        .zip(replayed.iter().flat_map(Commitments::iter))
    {
        preprocessing[repetition] = commitment;
        nodes.push((merkle_shape(params).leaf(repetition), online));
    }
    for (&repetition, commitment) in others.iter().zip(preprocessed.iter().flat_map(Table::iter)) {
        preprocessing[repetition] = commitment;
    }
    let merkle = build_merkle(context, nodes);
    Ok(context.challenge(preprocessing.into_iter().chain([merkle.node(0)])))
}

/// The repetitions that are not opened, of which every seed is known.
struct Preprocess {
    seeds: Arc<SeedTree>,
    repetitions: Vec<usize>,
}

impl Pass for Preprocess {
    const PARTIES: usize = PARTIES;
    type Output = Table;

    #[inline(always)]
    fn run<L: Lanes>(&self, context: &Context, range: Range<usize>) -> Table {
        let mut parties = Parties::<L>::new(context, &self.seeds, &self.repetitions[range]);
        parties.preprocess(|_| ());
        parties.finish(&|_, _| None).0
    }
}

/// The opened repetitions, in which the proof speaks for the hidden party.
struct Replay {
    seeds: Arc<SeedTree>,
    challenge: Arc<Challenge>,
    /// A copy, since another thread's task cannot borrow.
    body: Vec<u8>,
}

impl Pass for Replay {
    const PARTIES: usize = PARTIES;
    type Output = Commitments;

    #[inline(always)]
    fn run<L: Lanes>(&self, context: &Context, range: Range<usize>) -> Commitments {
        let parsed =
            Parsed::read(context, &self.challenge, &self.body).expect("it was read before");
        let opened = &self.challenge.opened[range.clone()];
        let openings = &parsed.openings[range];
        let repetitions: Vec<_> = opened.iter().map(|one| one.repetition).collect();
        let mut parties = Parties::<L>::new(context, &self.seeds, &repetitions);
        let group = parties.group;
        let hidden: L = group.plane_of(|member| opened[member].hidden);
        let mut online = Online::new(context, group, &repetitions, &|member| {
            openings[member].blinder
        });
        let mut randomness = Randomness::ZERO;

        for (word, slots) in context.secret_words() {
            parties.draw_input_masks(&mut randomness.masks);
            for (member, opening) in openings.iter().enumerate() {
                online.views.messages.set_word(
                    group,
                    0,
                    member,
                    word_of(opening.masked_secret, word),
                );
            }
            online.set_inputs(slots, &mut randomness.masks);
        }

        // The auxiliary bits in the last party's places, and the hidden party's messages in its own.
        // When they are the same party, the messages are all that is needed.
        let mut given = Square::ZERO;
        for block in context.blocks(opened.len()) {
            for (member, (one, opening)) in opened.iter().zip(openings).enumerate() {
                given.set_word(group, LAST, member, word_of(opening.aux, block.index));
                given.set_word(
                    group,
                    one.hidden,
                    member,
                    word_of(opening.messages, block.index),
                );
            }
            given.slice();
            parties.draw(&mut randomness);
            online.run(
                block,
                &mut randomness,
                #[inline(always)]
                |gate, helpers, _| with_aux(helpers, given.plane(gate)),
                #[inline(always)]
                |gate, messages| hidden.select(given.plane(gate), messages),
            );
            parties.commit_to_aux(block, &mut randomness.helpers);
        }

        let from_proof = |party, member: usize| {
            (party == opened[member].hidden).then_some(openings[member].commitment)
        };
        Commitments {
            preprocessing: parties.finish(&from_proof).0,
            online: online.finish(hidden),
        }
    }
}
