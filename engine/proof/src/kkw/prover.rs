//! Proving: commit to every repetition, then run the opened ones again.
//!
//! The first run keeps only digests, so memory follows the proof's size and not all the views. The
//! second starts from seeds that were derived again, and nothing is released unless the two agree.

use std::sync::Arc;

use picnic_scheme::shared::{SeedTree, difference};

use super::challenge::Challenge;
use super::encoding::fields;
use super::merged::Merged;
use super::open::Open;
use super::trees::{build_merkle, grow_seeds, merkle_shape, seed_leaf, seed_shape};
use super::{Commitments, PARTIES};
use crate::check::{release, require_zero};
use crate::context::Context;
use crate::hash::Use;
use crate::seeds::{Root, Secrets, SeedList};
use crate::witness::Witness;
use crate::{Error, Executor};

/// How the first run is done.
#[derive(Clone, Copy)]
pub(crate) enum Prover {
    Merged,
    #[cfg(feature = "two-phase")]
    TwoPhase,
}

/// All that a run of the repetitions starts from.
#[derive(Clone)]
pub(super) struct Sources {
    pub(super) witness: Arc<Witness>,
    pub(super) seeds: Arc<SeedTree>,
    pub(super) blinders: Arc<SeedList>,
}

impl Sources {
    /// Derives the seeds below each node that is `wanted`.
    fn derive(
        context: &Context,
        secrets: &Secrets,
        root: &Root,
        wanted: impl Fn(usize) -> bool,
    ) -> Self {
        Self {
            witness: Arc::clone(&secrets.witness),
            seeds: Arc::new(grow_seeds(context, [(0, &*root.seed)], wanted)),
            blinders: Arc::new(root.expand(
                context.hasher,
                Use::Blinders,
                context.params().repetitions(),
            )),
        }
    }
}

pub(crate) fn prove(
    context: &Arc<Context>,
    secrets: &Secrets,
    prover: Prover,
    executor: &dyn Executor,
) -> Result<Vec<u8>, Error> {
    let first = Sources::derive(context, secrets, &secrets.root, |_| true);
    prove_from(context, secrets, first, prover, executor)
}

fn prove_from(
    context: &Arc<Context>,
    secrets: &Secrets,
    first: Sources,
    prover: Prover,
    executor: &dyn Executor,
) -> Result<Vec<u8>, Error> {
    let params = context.params();
    let groups = match prover {
        Prover::Merged => context.run(executor, params.repetitions(), Merged(first.clone())),
        #[cfg(feature = "two-phase")]
        Prover::TwoPhase => context.run(
            executor,
            params.repetitions(),
            super::two_phase::TwoPhase(first.clone()),
        ),
    };
    let (preprocessing, online): (Vec<_>, Vec<_>) =
        groups.iter().flat_map(Commitments::iter).unzip();
    let merkle = build_merkle(
        context,
        (merkle_shape(params).leaf(0)..).zip(online.iter().copied()),
    );
    let digest = context.challenge(preprocessing.iter().copied().chain([merkle.node(0)]));
    let challenge = Challenge::expand(context.hasher, &digest);

    let second_root = secrets.second_root(context);
    let needed = parents_of_needed_seeds(context, &challenge);
    let second = Sources::derive(context, secrets, &second_root, |node| needed[node]);
    let pass = Open {
        sources: second.clone(),
        opened: challenge.opened.clone(),
    };
    let recorded = context.run(executor, params.opened(), pass);

    let again = Challenge::expand(context.hasher, &digest);
    let mut differences = u64::from(reveals_a_hidden_seed(
        context,
        &challenge.seed_nodes,
        &again,
    ));
    // Those of the repetitions that are not opened matter most, and nothing else looks at them.
    differences |= difference(&first.blinders.bytes, &second.blinders.bytes);
    let rebuilt = recorded.iter().flat_map(|group| group.commitments.iter());
    for (opened, rebuilt) in again.opened.iter().zip(rebuilt) {
        differences |= difference(rebuilt.0, preprocessing[opened.repetition])
            | difference(rebuilt.1, online[opened.repetition]);
    }
    require_zero(differences)?;

    let [body, expected] = [(&challenge, &second), (&again, &first)].map(|(challenge, sources)| {
        let openings = recorded
            .iter()
            .flat_map(|group| group.openings(&sources.blinders));
        fields(challenge, &sources.seeds, &merkle, openings)
    });
    release(context, &digest, &body, &second_root.salt, &expected)
}

/// Marks the nodes above the seeds of the opened repetitions. Those that a proof reveals are all
/// children of these.
fn parents_of_needed_seeds(context: &Context, challenge: &Challenge) -> Vec<bool> {
    let tree = seed_shape(context.params());
    tree.paths(
        challenge.opened.iter().flat_map(|one| {
            (0..PARTIES).map(move |party| tree.leaf(seed_leaf(one.repetition, party)))
        }),
    )
}

/// Whether one of `nodes` is a hidden party's leaf, or lies above one. Both expansions of the
/// challenge choose their nodes with the same function, so comparing the two would not show this.
fn reveals_a_hidden_seed(context: &Context, nodes: &[usize], challenge: &Challenge) -> bool {
    let tree = seed_shape(context.params());
    let secret = tree.paths(
        challenge
            .opened
            .iter()
            .map(|one| tree.leaf(seed_leaf(one.repetition, one.hidden))),
    );
    nodes.iter().any(|&node| secret[node])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::tests::begin;
    use crate::{Inline, System};

    /// Most of these are not opened, and the proof would be valid.
    #[test]
    fn a_zeroed_blinder_releases_nothing() {
        let (context, secrets) = begin(System::Kkw);
        let context = Arc::new(context);
        for repetition in (0..256).step_by(17) {
            let mut first = Sources::derive(&context, &secrets, &secrets.root, |_| true);
            Arc::get_mut(&mut first.blinders).unwrap().bytes[16 * repetition..][..16].fill(0);
            assert_eq!(
                prove_from(&context, &secrets, first, Prover::Merged, &Inline),
                Err(Error::Fault)
            );
        }
    }

    #[test]
    fn a_hidden_leaf_or_any_node_above_it_is_found() {
        let (context, _) = begin(System::Kkw);
        let challenge = Challenge::expand(context.hasher, &[7; 32]);
        assert!(!reveals_a_hidden_seed(
            &context,
            &challenge.seed_nodes,
            &challenge
        ));
        let opened = challenge.opened[5];
        let leaf = seed_shape(context.params()).leaf(seed_leaf(opened.repetition, opened.hidden));
        for height in 0..=leaf.ilog2() {
            let node = ((leaf + 1) >> height) - 1;
            assert!(reveals_a_hidden_seed(&context, &[node], &challenge));
        }
    }
}
