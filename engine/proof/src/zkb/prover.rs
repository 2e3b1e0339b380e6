//! Proving: simulate every repetition, check the result, and open two parties of each.

use std::ops::Range;
use std::sync::Arc;

use picnic_scheme::shared::difference;
use picnic_simd::Lanes;

use super::encoding::layouts;
use super::simulation::{PartySeeds, Simulate, Views};
use super::{LAST, after, expand_challenge};
use crate::check::{release, require_zero};
use crate::context::{Context, Pass};
use crate::hash::Use;
use crate::lanes::{Group, PartyHashes, Square, Table, first_bits};
use crate::seeds::Secrets;
use crate::{Error, Executor};

pub(crate) fn prove(
    context: &Arc<Context>,
    secrets: &Secrets,
    executor: &dyn Executor,
) -> Result<Vec<u8>, Error> {
    let seeds = Arc::new(PartySeeds::derive(context, &secrets.root));
    let pass = Simulate {
        witness: Arc::clone(&secrets.witness),
        seeds: Arc::clone(&seeds),
    };
    let groups = context.run(executor, context.params().repetitions(), pass);
    open(context, secrets, &seeds, &groups, executor)
}

/// Answers the challenge, and checks the answer against seeds that are derived again.
fn open(
    context: &Arc<Context>,
    secrets: &Secrets,
    seeds: &PartySeeds,
    groups: &[Views],
    executor: &dyn Executor,
) -> Result<Vec<u8>, Error> {
    let params = context.params();
    let digest = context.challenge(groups.iter().flat_map(|views| views.digests.iter()));
    let firsts = expand_challenge(context.hasher, &digest);

    let second_root = secrets.second_root(context);
    let second_seeds = Arc::new(PartySeeds::derive(context, &second_root));
    let pass = HiddenTapes {
        seeds: Arc::clone(&second_seeds),
        firsts: firsts.clone(),
    };
    let hidden_tapes = context.run(executor, params.repetitions(), pass);
    let hidden_tapes =
        (hidden_tapes.iter()).flat_map(|(input_shares, sums)| input_shares.iter().zip(sums.iter()));
    let mut differences = 0;
    for ((views, repetition), (input_share, sum)) in repetitions(groups).zip(hidden_tapes) {
        let member = repetition - views.repetitions.start;
        let hidden = after(firsts[repetition], 2);
        if hidden != LAST {
            differences |= difference(views.input_shares[hidden].get(member), input_share);
        }
        differences |= difference(views.tape_sums[hidden].get(member), sum);
        differences |= output_difference(context, views, member);
    }
    require_zero(differences)?;

    let layouts = layouts(params.system);
    let again = expand_challenge(context.hasher, &digest);
    let [body, expected] = [(&firsts, seeds), (&again, &*second_seeds)].map(|(firsts, seeds)| {
        let mut fields = Vec::new();
        for (views, repetition) in repetitions(groups) {
            let layout = layouts[firsts[repetition]].iter();
            fields
                .extend(layout.map(|&(field, party)| views.field(seeds, repetition, field, party)));
        }
        fields
    });
    release(context, &digest, &body, &second_root.salt, &expected)
}

/// Each repetition's number, after the views of its group.
fn repetitions(groups: &[Views]) -> impl Iterator<Item = (&Views, usize)> {
    groups
        .iter()
        .flat_map(|views| views.repetitions.clone().map(move |number| (views, number)))
}

/// Zero if and only if a repetition's output shares add up to the statement's outputs.
fn output_difference(context: &Context, views: &Views, member: usize) -> u64 {
    let [first, second, third] = views
        .output_shares
        .each_ref()
        .map(|shares| shares.get(member));
    let outputs = context.statement.output_bits.as_le_bytes();
    let bytes = outputs.iter().zip(first).zip(second).zip(third);
    bytes
        .fold(0, |any, (((sum, a), b), c)| any | (sum ^ a ^ b ^ c))
        .into()
}

/// Derives the tape of each hidden party again. Returns its input share, and the XOR of its words
/// for the blocks.
///
/// That tape is all that hides the secret. If a fault had zeroed it, the proof would be valid.
struct HiddenTapes {
    seeds: Arc<PartySeeds>,
    firsts: Vec<usize>,
}

impl Pass for HiddenTapes {
    const PARTIES: usize = 1;
    type Output = (Table, Table);

    #[inline(always)]
    fn run<L: Lanes>(&self, context: &Context, range: Range<usize>) -> (Table, Table) {
        let group = Group::new::<L>(Self::PARTIES, range.len());
        let mut tapes = PartyHashes::<L>::new(context, Use::Tape, group, &|_, member| {
            let repetition = range.start + member;
            self.seeds
                .party(repetition, after(self.firsts[repetition], 2))
        });
        let mut words = Square::ZERO;
        let mut input_shares = Table::new(range.len(), context.statement.inputs.secret.len());
        for (word, slots) in context.secret_words() {
            tapes.squeeze(&mut words);
            for member in 0..range.len() {
                input_shares.set_word(
                    member,
                    word,
                    words.word(group, 0, member) & first_bits(slots.len()),
                );
            }
        }
        let mut total = Square::ZERO;
        for _ in context.statement.circuit().program().blocks() {
            tapes.squeeze(&mut words);
            total.add(&words);
        }
        let mut sums = Table::new(range.len(), 64);
        sums.set_words(0, total.rows(group, 0));
        (input_shares, sums)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::tests::begin;
    use crate::{Inline, System};

    /// Opens a proof after `fault` has changed the record of what the parties used.
    fn open_after(fault: impl Fn(&mut Views)) -> Result<(), Error> {
        let (context, secrets) = begin(System::ZkbPlusPlus);
        let context = Arc::new(context);
        let seeds = Arc::new(PartySeeds::derive(&context, &secrets.root));
        let pass = Simulate {
            witness: Arc::clone(&secrets.witness),
            seeds: Arc::clone(&seeds),
        };
        let mut groups = context.run(&Inline, context.params().repetitions(), pass);
        groups.iter_mut().for_each(fault);
        open(&context, &secrets, &seeds, &groups, &Inline).map(drop)
    }

    #[test]
    fn random_bits_that_are_not_the_hidden_tapes_release_nothing() {
        assert_eq!(open_after(|_| ()), Ok(()));
        let zeroed = |views: &mut Views| {
            views
                .tape_sums
                .iter_mut()
                .for_each(|sums| sums.set_word(5, 0, 0))
        };
        assert_eq!(open_after(zeroed), Err(Error::Fault));
    }

    #[test]
    fn zeroed_input_shares_release_nothing() {
        for party in 0..LAST {
            let zeroed = |views: &mut Views| {
                views.input_shares[party] = Table::new(views.repetitions.len(), 2)
            };
            assert_eq!(open_after(zeroed), Err(Error::Fault));
        }
    }
}
