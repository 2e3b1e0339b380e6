//! The work inside repetitions, which Picnic2 and Picnic3 each do in their own way.

use picnic_simd::{Kernel, Lanes};

use super::{Commitment, Context, Opened, Opening, Proof, Repetition};
use crate::keys::KeyPair;
use crate::sizes::with_sizes;
use crate::{picnic2, picnic3};

pub(crate) enum Work<'a, 'b> {
    /// Section 7.1, step 4.
    Commit(&'a KeyPair, &'a [Repetition<'a>]),
    /// Builds repetitions again, runs the real simulation, and writes their proofs.
    Open(&'a KeyPair, &'a mut [Opening<'b>]),
    /// Section 7.2, step 3, for unopened repetitions. Gives only `Ch`.
    Preprocess(&'a [Repetition<'a>]),
    /// Section 7.2, step 3, for opened repetitions.
    Replay(&'a [(Opened, Proof<&'a [u8]>)]),
}

/// Working memory for as many repetitions as there are lanes.
pub(crate) trait Group<'a> {
    fn new(context: &'a Context) -> Self;

    /// Does `work`, which fits in the lanes, with one commitment for each of its repetitions.
    fn run(&mut self, work: Work, out: &mut [Commitment]);

    /// Whether every simulation so far ended in the public key's ciphertext.
    fn outputs_were_correct(&self) -> bool;
}

impl Work<'_, '_> {
    /// Returns the commitments in the order of the repetitions, or `None` if a simulation missed
    /// the ciphertext.
    pub(crate) fn run(self, context: &Context) -> Option<Vec<Commitment>> {
        context.cpu.run(Job(context, self))
    }

    fn len(&self) -> usize {
        match self {
            Self::Commit(_, repetitions) | Self::Preprocess(repetitions) => repetitions.len(),
            Self::Open(_, openings) => openings.len(),
            Self::Replay(proofs) => proofs.len(),
        }
    }
}

struct Job<'a, 'b>(&'a Context, Work<'a, 'b>);

impl Kernel for Job<'_, '_> {
    type Output = Option<Vec<Commitment>>;

    #[inline(always)]
    fn run<L: Lanes>(self) -> Self::Output {
        with_sizes!(self.0.params.instance, S =>
            full: self.in_groups::<L, picnic3::Group<L, S>>(),
            partial: self.in_groups::<L, picnic2::Group<L, S>>())
    }
}

impl<'a> Job<'a, '_> {
    #[inline(always)]
    fn in_groups<L: Lanes, G: Group<'a>>(self) -> Option<Vec<Commitment>> {
        L::outlined(
            #[inline(always)]
            || {
                let Job(context, mut work) = self;
                let mut commitments = vec![Commitment::BLANK; work.len()];
                let mut group = G::new(context);
                for (number, out) in commitments.chunks_mut(L::WIDTH).enumerate() {
                    let range = number * L::WIDTH..number * L::WIDTH + out.len();
                    let share = match &mut work {
                        Work::Commit(key, repetitions) => Work::Commit(key, &repetitions[range]),
                        Work::Open(key, openings) => Work::Open(key, &mut openings[range]),
                        Work::Preprocess(repetitions) => Work::Preprocess(&repetitions[range]),
                        Work::Replay(proofs) => Work::Replay(&proofs[range]),
                    };
                    group.run(share, out);
                }
                group.outputs_were_correct().then_some(commitments)
            },
        )
    }
}
