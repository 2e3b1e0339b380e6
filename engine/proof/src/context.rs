//! What is public and common to all repetitions of one proof.

use std::ops::{BitXor, Range};
use std::sync::Arc;

use picnic_scheme::Executor;
use picnic_scheme::shared::{Salt, split};
use picnic_simd::{Kernel, Lanes, taint};

use crate::circuit::{Block, Slot, Wires};
use crate::hash::{Hasher, Use};
use crate::progress::Progress;
use crate::{Params, Statement};

const BLOCKS_PER_REPORT: usize = 256;

pub(crate) struct Context {
    pub(crate) hasher: Hasher,
    pub(crate) statement: Statement,
    pub(crate) statement_digest: Vec<u8>,
    pub(crate) salt: Salt,
    pub(crate) progress: Progress,
}

/// Work that is done for each of many repetitions, a group at a time.
pub(crate) trait Pass: Send + Sync + 'static {
    /// How many parties of each repetition it simulates.
    const PARTIES: usize;
    type Output: Send + 'static;

    /// Does the work for the repetitions in `range`, which fit one group. Mark it
    /// `#[inline(always)]`.
    fn run<L: Lanes>(&self, context: &Context, range: Range<usize>) -> Self::Output;
}

impl Context {
    pub(crate) fn params(&self) -> Params {
        self.hasher.params
    }

    /// Runs `pass` on `count` repetitions, and returns each group's result, in order.
    pub(crate) fn run<P: Pass>(
        self: &Arc<Self>,
        executor: &dyn Executor,
        count: usize,
        pass: P,
    ) -> Vec<P::Output> {
        let context = Arc::clone(self);
        // Each group runs every gate, so smaller tasks would only add work.
        let tasks = split(executor, count, 1, move |range| {
            context.hasher.cpu.run(Groups {
                context: &context,
                pass: &pass,
                range,
            })
        });
        tasks.into_iter().flatten().collect()
    }

    /// The digest that decides what the proof opens.
    pub(crate) fn challenge<'a>(&'a self, commitments: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
        let mut parts = vec![&self.statement_digest[..], &self.salt];
        parts.extend(commitments);
        let mut digest = self.hasher.digest(Use::Challenge, &parts);
        taint::public(&mut digest);
        digest
    }

    /// Wires on which the public inputs are set. `one` is how the parties hold a public 1.
    #[inline(always)]
    pub(crate) fn wires<W: Copy + BitXor<Output = W>>(&self, zero: W, one: W) -> Wires<'_, W> {
        Wires::new(
            self.statement.circuit().program(),
            zero,
            one,
            &self.statement.inputs.ones,
        )
    }

    /// The slots of each word of the secret.
    pub(crate) fn secret_words(&self) -> impl Iterator<Item = (usize, &[Slot])> {
        self.statement.inputs.secret.chunks(64).enumerate()
    }

    /// The slots of each word of the outputs.
    pub(crate) fn output_words(&self) -> impl Iterator<Item = (usize, &[Slot])> {
        self.statement
            .circuit()
            .program()
            .outputs
            .chunks(64)
            .enumerate()
    }

    /// The circuit's blocks. Taking them counts as progress for this many `repetitions`.
    pub(crate) fn blocks(&self, repetitions: usize) -> impl Iterator<Item = Block<'_>> {
        let blocks = self.statement.circuit().program().blocks();
        let count = blocks.len();
        blocks.inspect(move |block| {
            let unreported = block.index % BLOCKS_PER_REPORT + 1;
            if unreported == BLOCKS_PER_REPORT || block.index + 1 == count {
                self.progress.advance(unreported * repetitions);
            }
        })
    }
}

/// One thread's share of a pass.
struct Groups<'a, P> {
    context: &'a Context,
    pass: &'a P,
    range: Range<usize>,
}

impl<P: Pass> Kernel for Groups<'_, P> {
    type Output = Vec<P::Output>;

    #[inline(always)]
    fn run<L: Lanes>(self) -> Self::Output {
        let capacity = 64 / P::PARTIES * L::WIDTH;
        let mut outputs = Vec::new();
        for start in self.range.clone().step_by(capacity) {
            let range = start..self.range.end.min(start + capacity);
            outputs.push(self.pass.run::<L>(self.context, range));
        }
        outputs
    }
}
