//! The inside of a Picnic3 repetition, with one repetition in each lane.
//!
//! Seeds, tapes, masks, messages and hash inputs are all arrays of vectors, so nothing is
//! transposed between hashing and the MPC. Each size is a constant of the level, which turns every
//! field of a tape or a hash input into fixed shifts.

mod constants;
mod group;
mod merged;
mod parties;
mod simulation;
mod triples;

use picnic_simd::{Kernel, Lanes, Shake};

use crate::instance::{Instance, Level};
use crate::keys::KeyPair;
use crate::kkw::{Commitment, Context, Mpc, Opened, Opening, Proof, Repetition};
use group::Group;

pub(crate) const PARTIES: usize = 16;
const ROUNDS: usize = 4;

/// A seed, a key or a LowMC state.
type Block<L> = [L; 4];
/// A bit string with one bit for each AND gate: the four rounds side by side.
type Gates<L> = [L; 16];
type Digest<L> = [L; 8];

/// A level's sizes, known at compile time.
trait Sizes {
    const LEVEL: Level;
    const INSTANCE: Instance = Instance { level: Self::LEVEL, full: true };
    const SHAKE: Shake = Self::LEVEL.shake();
    const SEED_BYTES: usize = Self::LEVEL.seed_bytes();
    const SEED_WORDS: usize = Self::SEED_BYTES / 8;
    const DIGEST_BYTES: usize = Self::LEVEL.digest_bytes();
    const DIGEST_WORDS: usize = Self::DIGEST_BYTES / 8;
    const BLOCK_BITS: usize = Self::INSTANCE.block_bits();
    const BLOCK_BYTES: usize = Self::INSTANCE.block_bytes();
    const BLOCK_WORDS: usize = Self::BLOCK_BITS.div_ceil(64);
    const GATE_BYTES: usize = Self::INSTANCE.gate_bytes();
    const GATE_WORDS: usize = Self::GATE_BYTES.div_ceil(8);
}

struct L1;
struct L3;
struct L5;

impl Sizes for L1 {
    const LEVEL: Level = Level::L1;
}

impl Sizes for L3 {
    const LEVEL: Level = Level::L3;
}

impl Sizes for L5 {
    const LEVEL: Level = Level::L5;
}

/// Repeats `body` for each round, so that every offset in it is a constant.
macro_rules! for_each_round {
    ($round:ident => $body:block) => {
        for_each_round!($round in [0, 1, 2, 3] $body)
    };
    ($round:ident in [$($value:literal),*] $body:block) => {{
        $({
            let $round: usize = $value;
            $body
        })*
    }};
}
use for_each_round;

pub(crate) struct Picnic3;

impl Mpc for Picnic3 {
    fn commit(
        &self,
        context: &Context,
        key: &KeyPair,
        repetitions: &[Repetition],
    ) -> Vec<Commitment> {
        run(context, repetitions.len(), Work::Commit(key, repetitions)).0
    }

    fn open(
        &self,
        context: &Context,
        key: &KeyPair,
        openings: &mut [Opening],
    ) -> Option<Vec<Commitment>> {
        let (commitments, correct) = run(context, openings.len(), Work::Open(key, openings));
        correct.then_some(commitments)
    }

    fn preprocess(&self, context: &Context, repetitions: &[Repetition]) -> Vec<Commitment> {
        run(context, repetitions.len(), Work::Preprocess(repetitions)).0
    }

    fn replay(
        &self,
        context: &Context,
        proofs: &[(Opened, Proof<&[u8]>)],
    ) -> Option<Vec<Commitment>> {
        let (commitments, correct) = run(context, proofs.len(), Work::Replay(proofs));
        correct.then_some(commitments)
    }
}

enum Work<'a, 'b> {
    Commit(&'a KeyPair, &'a [Repetition<'a>]),
    Open(&'a KeyPair, &'a mut [Opening<'b>]),
    Preprocess(&'a [Repetition<'a>]),
    Replay(&'a [(Opened, Proof<&'a [u8]>)]),
}

/// Returns the commitments, and whether every simulation that ran gave the ciphertext.
fn run(context: &Context, count: usize, work: Work) -> (Vec<Commitment>, bool) {
    let mut commitments = vec![Commitment::BLANK; count];
    let correct = context.cpu.run(Job { context, work, commitments: &mut commitments });
    (commitments, correct)
}

struct Job<'a, 'b> {
    context: &'a Context,
    work: Work<'a, 'b>,
    commitments: &'a mut [Commitment],
}

impl Kernel for Job<'_, '_> {
    type Output = bool;

    #[inline(always)]
    fn run<L: Lanes>(self) -> bool {
        match self.context.params.instance.level {
            Level::L1 => self.run_at::<L, L1>(),
            Level::L3 => self.run_at::<L, L3>(),
            Level::L5 => self.run_at::<L, L5>(),
        }
    }
}

impl Job<'_, '_> {
    #[inline(always)]
    fn run_at<L: Lanes, S: Sizes>(mut self) -> bool {
        let mut group = Group::<L, S>::new(self.context);
        for (number, commitments) in self.commitments.chunks_mut(L::WIDTH).enumerate() {
            let range = number * L::WIDTH..number * L::WIDTH + commitments.len();
            match &mut self.work {
                Work::Commit(key, repetitions) => {
                    group.commit(key, &repetitions[range], commitments)
                }
                Work::Open(key, openings) => group.open(key, &mut openings[range], commitments),
                Work::Preprocess(repetitions) => group.preprocess(&repetitions[range], commitments),
                Work::Replay(proofs) => group.replay(&proofs[range], commitments),
            }
        }
        group.all_outputs_were_correct()
    }
}
