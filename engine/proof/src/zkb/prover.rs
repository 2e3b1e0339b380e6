//! Proving: simulate every repetition, check the result, and open two parties of each.

use std::ops::Range;
use std::sync::Arc;

use picnic_scheme::shared::difference;
use picnic_simd::Lanes;

use super::encoding::layouts;
use super::simulation::{PartySeeds, Simulate, Tapes, Views};
use super::{after, expand_challenge};
use crate::check::{release, require_zero};
use crate::context::{Context, Pass};
use crate::lanes::{Group, Square, Table};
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
    let mut differences = 0;
    for ((views, repetition), sum) in
        repetitions(groups).zip(hidden_tapes.iter().flat_map(Table::iter))
    {
        let member = repetition - views.repetitions.start;
        differences |= difference(
            views.tape_sums[after(firsts[repetition], 2)].get(member),
            sum,
        );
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

/// Derives the tape of each hidden party again, and returns the XOR of its words.
///
/// That tape is all that hides the secret. If a fault had zeroed it, the proof would be valid.
struct HiddenTapes {
    seeds: Arc<PartySeeds>,
    firsts: Vec<usize>,
}

impl Pass for HiddenTapes {
    const PARTIES: usize = 1;
    type Output = Table;

    #[inline(always)]
    fn run<L: Lanes>(&self, context: &Context, range: Range<usize>) -> Table {
        let group = Group::new::<L>(Self::PARTIES, range.len());
        let mut tapes = Tapes::<L>::new(context, group, &|_, member| {
            let repetition = range.start + member;
            self.seeds
                .party(repetition, after(self.firsts[repetition], 2))
        });
        let mut words = Square::ZERO;
        let blocks = context.statement.circuit().program().blocks();
        for _ in 0..context.secret_words().count() + blocks.len() {
            tapes.draw(&mut words);
        }
        let mut sums = Table::new(range.len(), 64);
        sums.set_words(0, tapes.sums.rows(group, 0));
        sums
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::tests::begin;
    use crate::{Inline, System};

    #[test]
    fn tapes_that_were_zeroed_release_nothing() {
        let (context, secrets) = begin(System::ZkbPlusPlus);
        let context = Arc::new(context);
        let seeds = Arc::new(PartySeeds::derive(&context, &secrets.root));
        let pass = Simulate {
            witness: Arc::clone(&secrets.witness),
            seeds: Arc::clone(&seeds),
        };
        let mut groups = context.run(&Inline, context.params().repetitions(), pass);
        assert!(open(&context, &secrets, &seeds, &groups, &Inline).is_ok());
        for sums in &mut groups.last_mut().unwrap().tape_sums {
            sums.set_word(5, 0, 0);
        }
        assert_eq!(
            open(&context, &secrets, &seeds, &groups, &Inline),
            Err(Error::Fault)
        );
    }
}
