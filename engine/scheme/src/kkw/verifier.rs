//! Verification (section 7.2).

use picnic_simd::Cpu;

use super::challenge::Challenge;
use super::encoding::{Parsed, Proof};
use super::{Commitment, Context, Params, Repetition, TASKS_PER_THREAD, Work};
use crate::executor::split;
use crate::proof::{Pending, Verifier};
use crate::reader::require;
use crate::trees::Tree;
use crate::{Error, Executor, VerifyingKey};

/// A signature whose commitments have been recomputed.
pub(crate) struct Recomputed {
    context: Context,
    claimed: Vec<u8>,
    transcript: Vec<u8>,
}

pub(crate) fn verify(
    cpu: Cpu,
    key: &VerifyingKey,
    signature: &[u8],
    executor: &dyn Executor,
) -> Result<Recomputed, Error> {
    let params = Params::of(key.parameter_set());
    let parsed = Parsed::read(cpu, params, signature)?;
    let context = Context::new(cpu, key, parsed.salt);
    let opened = &parsed.layout.opened;

    // The opened repetitions go first: they are fewer, and can fail by themselves.
    let replayed = replay(&context, &parsed, executor)?;
    let mut replayed_in_order = opened.iter().zip(&replayed).peekable();
    let preprocessed = preprocess(&context, &parsed, executor)?;
    let mut preprocessed = preprocessed.iter();
    let commitments = (0..params.repetitions).filter_map(|index| {
        let replayed = replayed_in_order.next_if(|(opened, _)| opened.index == index);
        replayed
            .map(|(_, commitment)| commitment)
            .or_else(|| preprocessed.next())
    });

    // Step 4.
    let tree = Tree::new(params.repetitions);
    let leaves = opened
        .iter()
        .zip(&replayed)
        .map(|(at, one)| (tree.leaf(at.index), &one.online[..]));
    let digests = parsed.merkle_digests.chunks_exact(params.digest_bytes());
    let cover = parsed.layout.merkle_nodes.iter().copied().zip(digests);
    let merkle = context.merkle_tree(leaves.chain(cover));

    let transcript = context.transcript(commitments.map(|one| &one.preprocessing), merkle.node(0));
    Ok(Recomputed {
        context,
        claimed: parsed.challenge.to_vec(),
        transcript,
    })
}

/// Step 3 for the opened repetitions.
fn replay(
    context: &Context,
    parsed: &Parsed,
    executor: &dyn Executor,
) -> Result<Vec<Commitment>, Error> {
    let context = context.clone();
    let opened = parsed.layout.opened.clone();
    let bytes = parsed.proofs.to_vec();
    let parts = split(executor, opened.len(), TASKS_PER_THREAD, move |range| {
        let proofs = Proof::read_all(context.params, &opened, &bytes)?;
        Work::Replay(&proofs[range])
            .run(&context)
            .ok_or(Error::InvalidSignature)
    });
    Ok(parts.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
}

/// Steps 2 and 3 for the other repetitions.
fn preprocess(
    context: &Context,
    parsed: &Parsed,
    executor: &dyn Executor,
) -> Result<Vec<Commitment>, Error> {
    let params = context.params;
    let layout = &parsed.layout;
    let given = layout
        .seed_nodes
        .iter()
        .copied()
        .zip(parsed.seeds.chunks_exact(params.seed_bytes()));
    let seeds = context.seed_tree(given, |_| true);
    let unopened: Vec<_> = (0..params.repetitions)
        .filter(|index| {
            layout
                .opened
                .binary_search_by_key(index, |opened| opened.index)
                .is_err()
        })
        .collect();
    let context = context.clone();
    let parts = split(executor, unopened.len(), TASKS_PER_THREAD, move |range| {
        let repetitions: Vec<_> = unopened[range]
            .iter()
            .map(|&index| Repetition::of(&seeds, index))
            .collect();
        Work::Preprocess(&repetitions)
            .run(&context)
            .ok_or(Error::InvalidSignature)
    });
    Ok(parts.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
}

impl Pending for Recomputed {
    fn transcript(&self) -> Vec<&[u8]> {
        vec![&self.transcript]
    }
}

impl Verifier for Recomputed {
    /// Step 5.
    fn finish(&self, digest: &[u8]) -> Result<(), Error> {
        require(Challenge::field(self.context.cpu, self.context.params, digest) == self.claimed)
    }
}
