//! Each way to sign, with a test key and fixed fresh bits.

use picnic_lowmc::Matrix;
use picnic_scheme::offload::{self, Accelerator, Job};
use picnic_scheme::signature::rand_core::{Rng, SeedableRng};
use picnic_scheme::{Engine, Error, Executor, Inline, Signature, SigningKey, Task};
use rand_chacha::ChaCha8Rng;

use crate::observer::{Committed, Observer};
use crate::plain::{Key, kkw};

/// One for each item of a batch. The other paths sign the first.
pub const MESSAGES: [&[u8]; 2] = [b"the first message", b"the second message"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    Alone,
    Batched,
    Split,
    Card,
}

/// A key, and an observer for each of the [`MESSAGES`].
pub struct Signer<'a> {
    pub key: SigningKey,
    pub observers: [Observer<'a>; 2],
    plain: &'a Key,
    inverses: Vec<Matrix>,
    rng_seed: u64,
}

impl<'a> Signer<'a> {
    pub fn new(plain: &'a Key, rng_seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(rng_seed);
        let observers = MESSAGES.map(|message| {
            let mut fresh_bits = vec![0; 2 * plain.seed_bytes()];
            rng.fill_bytes(&mut fresh_bits);
            Observer::new(plain, message, &fresh_bits)
        });
        Self {
            key: SigningKey::from_bytes(&plain.private_bytes()).unwrap(),
            observers,
            plain,
            inverses: kkw::inverses(plain),
            rng_seed,
        }
    }

    /// Without a fault, every call gives the same signatures.
    pub fn sign(&self, engine: &Engine, path: Path) -> Vec<Result<Signature, Error>> {
        let rng = &mut ChaCha8Rng::seed_from_u64(self.rng_seed);
        let key = self.key.exposed_to_faults();
        let items = MESSAGES.map(|message| (&key, message));
        match path {
            Path::Alone => engine.sign_batch_with_rng(&items[..1], &Inline, rng),
            Path::Batched => engine.sign_batch_with_rng(&items, &Inline, rng),
            Path::Split => engine.sign_batch_with_rng(&items[..1], &ThreeWays, rng),
            Path::Card => vec![offload::sign_with_rng(engine, self, &key, MESSAGES[0], rng)],
        }
    }
}

/// A card that has the right key, and commits to whatever salt and seeds it is sent.
impl Accelerator for Signer<'_> {
    fn commit(&self, job: &Job) -> Option<Vec<u8>> {
        let Committed::Kkw(known) = &self.observers[0].committed else {
            return None;
        };
        let digests = job.seeds.iter().enumerate().flat_map(|(index, &seed)| {
            let digests = |one: &kkw::Repetition| [&one.ch[..], &one.cv].concat();
            if job.salt == known.salt && seed == known.initial_seeds.leaves()[index] {
                return digests(&known.repetitions[index]);
            }
            let Self {
                plain, inverses, ..
            } = self;
            digests(&kkw::repetition(
                plain, inverses, seed, job.salt, index, None,
            ))
        });
        Some(digests.collect())
    }
}

/// Has the work divided as for three threads, but keeps the tasks on the thread that has the fault.
struct ThreeWays;

impl Executor for ThreeWays {
    fn threads(&self) -> usize {
        3
    }

    fn run(&self, tasks: Vec<Task>) {
        tasks.into_iter().rev().for_each(|task| task());
    }
}
