//! The prover's second run of the repetitions that the challenge opens, which records what the
//! proof shows of them.
//!
//! Unlike the merged prover, it runs the parties' real protocol, as far as the outputs.

use std::ops::Range;

use picnic_simd::Lanes;

use super::challenge::Opened;
use super::encoding::Opening;
use super::gates::{Randomness, correct, reconstruct};
use super::online::Online;
use super::preprocessing::Parties;
use super::prover::Sources;
use super::{Commitments, LAST, PARTIES};
use crate::context::{Context, Pass};
use crate::lanes::{Table, word_of};
use crate::seeds::SeedList;

pub(super) struct Open {
    pub(super) sources: Sources,
    pub(super) opened: Vec<Opened>,
}

/// A group of opened repetitions.
pub(super) struct Recorded {
    opened: Vec<Opened>,
    pub(super) commitments: Commitments,
    party_commitments: Vec<Table>,
    masked_secrets: Table,
    aux: Table,
    hidden_messages: Table,
}

impl Recorded {
    pub(super) fn openings<'a>(
        &'a self,
        blinders: &'a SeedList,
    ) -> impl Iterator<Item = Opening<'a>> {
        self.opened
            .iter()
            .enumerate()
            .map(|(member, opened)| Opening {
                blinder: blinders.get(opened.repetition),
                commitment: self.party_commitments[opened.hidden].get(member),
                masked_secret: self.masked_secrets.get(member),
                aux: self.aux.get(member),
                messages: self.hidden_messages.get(member),
            })
    }
}

impl Pass for Open {
    const PARTIES: usize = PARTIES;
    type Output = Recorded;

    #[inline(always)]
    fn run<L: Lanes>(&self, context: &Context, range: Range<usize>) -> Recorded {
        let Sources {
            witness,
            seeds,
            blinders,
        } = &self.sources;
        let opened = &self.opened[range];
        let repetitions: Vec<_> = opened.iter().map(|one| one.repetition).collect();
        let mut parties = Parties::<L>::new(context, seeds, &repetitions);
        let group = parties.group;
        let mut online = Online::new(context, group, &repetitions, &|member| {
            blinders.get(repetitions[member])
        });
        let mut randomness = Randomness::ZERO;

        let mut masked_secrets = Table::new(opened.len(), witness.secret.bits());
        for (word, slots) in context.secret_words() {
            parties.draw_input_masks(&mut randomness.masks);
            let secret = word_of(witness.secret.as_le_bytes(), word);
            online
                .views
                .mask_secret(secret, slots.len(), &randomness.masks);
            masked_secrets.set_words(word, online.views.messages.rows(group, 0));
            online.set_inputs(slots, &mut randomness.masks);
        }

        let and_gates = context.statement.circuit().and_gates();
        let mut aux = Table::new(opened.len(), and_gates);
        let mut hidden_messages = Table::new(opened.len(), and_gates);
        for block in context.blocks(opened.len()) {
            parties.draw(&mut randomness);
            online.run(
                block,
                &mut randomness,
                #[inline(always)]
                |_, helpers, [left, right]| {
                    correct(helpers, [reconstruct(left), reconstruct(right)])
                },
                #[inline(always)]
                |_, messages| messages,
            );
            parties.commit_to_aux(block, &mut randomness.helpers);
            aux.set_words(block.index, randomness.helpers.rows(group, LAST));
            for (member, one) in opened.iter().enumerate() {
                hidden_messages.set_word(
                    member,
                    block.index,
                    online.views.messages.word(group, one.hidden, member),
                );
            }
        }

        let online = online.finish(group.plane_of(|member| opened[member].hidden));
        let (preprocessing, party_commitments) = parties.finish(&|_, _| None);
        Recorded {
            opened: opened.to_vec(),
            commitments: Commitments {
                preprocessing,
                online,
            },
            party_commitments,
            masked_secrets,
            aux,
            hidden_messages,
        }
    }
}
