//! The provers that Liu et al. compare, written on the same lanes so that the benchmark can repeat
//! their comparison. Each gives the commitments that the signer's commit step gives.

use std::marker::PhantomData;
use std::sync::{Arc, mpsc};

use picnic_simd::bits::{self, splat_words, swap_bytes, xor_into};
use picnic_simd::{Kernel, Lanes};

use super::constants::Constants;
use super::merged::{mask_key, round_of};
use super::tapes::Tape;
use super::triples::{exchange_gates_and_outputs, left_inputs, linear_part, right_inputs};
use super::{Gates, Group, LAST_PARTY, ROUNDS};
use crate::keys::KeyPair;
use crate::kkw::{Commitment, Context, Group as _, Parties, Repetition};
use crate::sizes::{Block, Sizes, in_lane, with_sizes};
use crate::{Executor, Task};

/// Runs in two phases, or with an executor as one task for each round.
pub(crate) struct Compared<'a> {
    pub(crate) context: &'a Context,
    pub(crate) key: &'a Arc<KeyPair>,
    pub(crate) repetitions: &'a [Repetition<'a>],
    pub(crate) task_per_round: Option<&'a dyn Executor>,
}

impl Kernel for Compared<'_> {
    type Output = Vec<Commitment>;

    #[inline(always)]
    fn run<L: Lanes>(self) -> Vec<Commitment> {
        let mut out = vec![Commitment::BLANK; self.repetitions.len()];
        with_sizes!(self.context.params.instance, S =>
            full: match self.task_per_round {
                Some(executor) => self.by_round::<L, S>(executor, &mut out),
                None => self.in_two_phases::<L, S>(&mut out),
            },
            partial: panic!("{} S-boxes are not a Picnic3 instance", S::INSTANCE.sboxes()));
        out
    }
}

impl Compared<'_> {
    #[inline(always)]
    fn in_two_phases<L: Lanes, S: Sizes>(&self, out: &mut [Commitment]) {
        let mut group = Group::<L, S>::new(self.context);
        for (repetitions, out) in self
            .repetitions
            .chunks(L::WIDTH)
            .zip(out.chunks_mut(L::WIDTH))
        {
            group.prove_in_two_phases(self.key, &|lane| *in_lane(repetitions, lane), out);
        }
    }

    /// As in the paper, only the Compute phase is shared out. The tasks meet once for the whole
    /// signature, which is the least that this division can cost.
    #[inline(always)]
    fn by_round<L: Lanes, S: Sizes>(&self, executor: &dyn Executor, out: &mut [Commitment]) {
        let mut groups = Vec::new();
        let mut tapes = Vec::with_capacity(out.len().div_ceil(L::WIDTH));
        for repetitions in self.repetitions.chunks(L::WIDTH) {
            let mut parties = Parties::<L, S>::new(self.context);
            parties.grow(&|lane| *in_lane(repetitions, lane));
            Tape::expand_all(tapes.push_mut([Tape::ZERO; LAST_PARTY + 1]), &parties);
            groups.push(parties);
        }

        let tapes = Arc::new(tapes);
        let (tasks, results): (Vec<Task>, Vec<_>) = (0..ROUNDS)
            .map(|round| {
                let (sender, receiver) = mpsc::channel();
                let task = OneRound::<L, S> {
                    round,
                    key: self.key.clone(),
                    tapes: tapes.clone(),
                    sizes: PhantomData,
                };
                (
                    Box::new(move || drop(sender.send(task.run()))) as Task,
                    receiver,
                )
            })
            .unzip();
        executor.run(tasks);
        let rounds: Vec<_> = results
            .iter()
            .map(|result| result.recv().expect("a task panicked"))
            .collect();

        for (number, (parties, out)) in groups.iter_mut().zip(out.chunks_mut(L::WIDTH)).enumerate()
        {
            let mut aux = [L::ZERO; _];
            join::<L, S>(&rounds, number, AUX, &mut aux);
            parties.commit_to_seeds(&aux);
            parties.hash_commitments(&[], out);
            let masked_key = mask_key::<L, S>(
                self.key,
                &Tape::sum::<S>(&tapes[number]).masks,
                Constants::of(S::INSTANCE),
            );
            Parties::<L, S>::commit_to_views(
                masked_key,
                S::GATE_BYTES,
                #[inline(always)]
                |party, messages| join::<L, S>(&rounds, number, party, messages),
                out,
            );
        }
    }
}

/// One round's block of each party's messages, and then of the auxiliary bits.
type Blocks<L> = [Block<L>; AUX + 1];
const AUX: usize = LAST_PARTY + 1;

#[inline(always)]
fn join<L: Lanes, S: Sizes>(
    rounds: &[Vec<Blocks<L>>],
    group: usize,
    index: usize,
    string: &mut Gates<L>,
) {
    super::for_each_round!(round => {
        bits::copy(string, S::BLOCK_BITS * round, &rounds[round][group][index], 0, S::BLOCK_BITS);
    });
    swap_bytes(&mut string[..S::GATE_WORDS]);
}

struct OneRound<L, S> {
    round: usize,
    key: Arc<KeyPair>,
    tapes: Arc<Vec<[Tape<L>; LAST_PARTY + 1]>>,
    sizes: PhantomData<S>,
}

impl<L: Lanes, S: Sizes> OneRound<L, S> {
    fn run(&self) -> Vec<Blocks<L>> {
        L::outlined(
            #[inline(always)]
            || {
                let mut results = Vec::with_capacity(self.tapes.len());
                for tapes in &*self.tapes {
                    self.compute(tapes, results.push_mut([[L::ZERO; _]; _]));
                }
                results
            },
        )
    }

    #[inline(always)]
    fn compute(&self, tapes: &[Tape<L>], blocks: &mut Blocks<L>) {
        let round = self.round;
        let sum = Tape::sum::<S>(tapes);
        let matrices = &Constants::of(S::INSTANCE).rounds[round];
        let masks = round_of::<L, S>(&sum.masks, round);
        let mut outputs = super::merged::output_mask::<L, S>(matrices, &sum.masks, round);
        let mut inputs =
            round_of::<L, S>(&splat_words::<L, 16>(self.key.sbox_inputs.words()), round);
        xor_into(&mut inputs, &masks);
        for (index, output) in outputs.iter_mut().enumerate() {
            *output = *output ^ linear_part(&masks, index);
        }
        blocks[AUX] = round_of::<L, S>(&sum.helpers, round);
        xor_into(
            &mut blocks[AUX],
            &round_of::<L, S>(&tapes[LAST_PARTY].helpers, round),
        );
        for (index, aux) in blocks[AUX].iter_mut().enumerate() {
            *aux = (*aux ^ exchange_gates_and_outputs(&outputs, index))
                .xor_and(left_inputs(&masks, index), right_inputs(&masks, index));
        }
        for (party, tape) in tapes.iter().enumerate() {
            let shares = round_of::<L, S>(&tape.masks, round);
            blocks[party] = if party == LAST_PARTY {
                blocks[AUX]
            } else {
                round_of::<L, S>(&tape.helpers, round)
            };
            for (index, message) in blocks[party][..S::BLOCK_WORDS].iter_mut().enumerate() {
                *message = message
                    .xor_and(left_inputs(&inputs, index), right_inputs(&shares, index))
                    .xor_and(right_inputs(&inputs, index), left_inputs(&shares, index));
            }
        }
    }
}
