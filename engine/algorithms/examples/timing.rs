//! A statistical search for timing that depends on a secret, after Reparaz, Balasch and
//! Verbauwhede's dudect. Unlike Valgrind, it can run the AVX-512 tier. `make timing-test` runs it.
//!
//! It times signatures in pairs, one with fixed secrets and one with random ones, and tests whether
//! the mean difference is zero. It takes turns with the same test on a planted leak, and goes on
//! until it has found that leak, so a noisy machine makes it slower and not blind.

use std::cell::Cell;
use std::convert::Infallible;
use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use picnic_scheme::signature::rand_core::{Rng, SeedableRng, TryCryptoRng, TryRng};
use picnic_scheme::{Engine, Executor, ParameterSet, SigningKey, Task, Tier};
use rand_chacha::ChaCha8Rng;

const USAGE: &str = "usage: timing [TIER [PAIRS]]";
/// The fewest pairs of a test, unless the command line gives another number.
const PAIRS: usize = 4000;
const PAIRS_PER_TURN: usize = 250;
/// A test gives up on its planted leak after this many times its fewest pairs.
const MAX_EXTENSION: usize = 25;
/// A leak is reported above this value of Student's t, which chance all but never reaches.
const THRESHOLD: f64 = 6.0;
/// The planted leak's share of the time, for a key with half of its bits set.
const PLANTED_SHARE: f64 = 0.01;

/// One of each family. The other levels run the same code with other sizes.
const SETS: [ParameterSet; 4] = [
    ParameterSet::Picnic3L1Ds,
    ParameterSet::PicnicL1Fs,
    ParameterSet::PicnicL1Ur,
    ParameterSet::PicnicL1Full,
];

/// What is fixed in one signature of each pair. The time after the challenge depends on the
/// challenge, which is public, and fixed seeds would fix that too.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fixed {
    /// The key. The whole signature is timed.
    Key,
    /// The key and the fresh bits, and so every seed and tape. The time ends before the challenge.
    KeyAndSeeds,
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let tier = arguments
        .next()
        .map_or(Ok(Tier::best()), |name| name.parse())?;
    let pairs = arguments.next().map_or(Ok(PAIRS), |count| count.parse());
    let pairs = pairs
        .ok()
        .filter(|&pairs| pairs >= PAIRS_PER_TURN)
        .ok_or(USAGE)?;
    for absent in Tier::ALL.iter().filter(|tier| !tier.is_available()) {
        println!("NOT RUN: the {absent} tier, which this CPU lacks");
    }
    let engine = Engine::new(tier)?;

    let mut failures = Vec::new();
    for set in SETS {
        engine.self_test(set)?;
        for fixed in [Fixed::Key, Fixed::KeyAndSeeds] {
            let test = Test {
                engine: &engine,
                set,
                fixed,
            };
            let (real, planted) = test.run(pairs)?;
            let t = real.largest_t();
            let planted_t = planted.largest_t();
            println!(
                "{set} on {tier}, fixed {fixed:?}, {} pairs: t = {t:.1}; with the planted leak, \
                 t = {planted_t:.1}",
                real.0.len()
            );
            if t > THRESHOLD {
                failures.push(format!("the time of {set} depends on its secrets"));
            }
            if planted_t <= THRESHOLD {
                failures.push(format!(
                    "the leak planted in {set} was missed; use a quieter machine or more pairs"
                ));
            }
        }
    }
    if !failures.is_empty() {
        return Err(failures.join("; ").into());
    }
    println!("No leak found, and every planted leak was caught.");
    Ok(())
}

struct Test<'a> {
    engine: &'a Engine,
    set: ParameterSet,
    fixed: Fixed,
}

impl Test<'_> {
    /// Returns as many pairs without the planted leak as with it.
    fn run(&self, fewest: usize) -> Result<(Differences, Differences), Box<dyn Error>> {
        let mut rng = ChaCha8Rng::seed_from_u64(getrandom::u64()?);
        let mut times = Vec::new();
        for _ in 0..PAIRS_PER_TURN {
            times.push(self.time(0, 0, &mut rng)?);
        }
        times.sort_by(f64::total_cmp);
        let spins = spins_in(PLANTED_SHARE * times[times.len() / 2] / 64.0);

        let mut real = Differences::default();
        let mut planted = Differences::default();
        while real.0.len() < fewest
            || (planted.largest_t() <= THRESHOLD && real.0.len() < MAX_EXTENSION * fewest)
        {
            for (differences, spins) in [(&mut real, 0), (&mut planted, spins)] {
                for _ in 0..PAIRS_PER_TURN {
                    differences.0.push(self.time_pair(spins, &mut rng)?);
                }
            }
        }
        Ok((real, planted))
    }

    /// A pair shares whatever else the machine is doing, and its order is random.
    fn time_pair(&self, spins: u32, rng: &mut ChaCha8Rng) -> Result<f64, Box<dyn Error>> {
        let first = rng.next_u32() as usize % 2;
        let mut seconds = [0.0; 2];
        for is_random in [first, 1 - first] {
            seconds[is_random] = self.time(0xff * is_random as u8, spins, rng)?;
        }
        Ok(seconds[1] - seconds[0])
    }

    /// Times one signature. The secrets that the test fixes are ANDed with `mask`, so both kinds of
    /// signature are prepared by the same instructions and find the caches in the same state.
    /// The planted leak makes `spins` turns for each set bit of the key.
    fn time(&self, mask: u8, spins: u32, rng: &mut ChaCha8Rng) -> Result<f64, Box<dyn Error>> {
        let key = SigningKey::generate_with_rng(self.set, &mut Masked(rng, mask))?;
        let raw = key.to_bytes();
        let mut fresh_bits = match self.fixed {
            Fixed::Key => Masked(rng, 0xff),
            Fixed::KeyAndSeeds => Masked(rng, mask),
        };
        let executor = Stopwatch::default();

        let start = Instant::now();
        leak(&raw[1..17], spins);
        let mut results =
            (self.engine).sign_batch_with_rng(&[(&key, b"")], &executor, &mut fresh_bits);
        let end = match self.fixed {
            Fixed::Key => Instant::now(),
            Fixed::KeyAndSeeds => executor.0.get().ok_or("the signer shared out no work")?,
        };
        results.remove(0)?;
        Ok((end - start).as_secs_f64())
    }
}

/// For each pair, the seconds with random secrets less those with fixed ones.
#[derive(Default)]
struct Differences(Vec<f64>);

impl Differences {
    /// Interruptions give the differences long tails, so t is also taken of their signs alone, and
    /// without the largest ones. Neither moves the mean from zero if there is no leak.
    fn largest_t(&self) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
        let unequal = sorted.iter().filter(|difference| **difference != 0.0);
        let signs: Vec<_> = unequal.map(|difference| difference.signum()).collect();
        let cropped = [50, 70, 90, 100].map(|percent| &sorted[..sorted.len() * percent / 100]);
        cropped.into_iter().map(t).fold(t(&signs), f64::max)
    }
}

/// The size of Student's t, for the hypothesis that the mean is zero.
fn t(samples: &[f64]) -> f64 {
    let count = samples.len() as f64;
    let mean = samples.iter().sum::<f64>() / count;
    let squares: f64 = samples.iter().map(|one| (one - mean).powi(2)).sum();
    mean.abs() / (squares / (count - 1.0) / count).sqrt()
}

/// Works for each set bit, as a naive square-and-multiply does.
#[inline(never)]
fn leak(secret: &[u8], spins: u32) {
    spin(spins * secret.iter().map(|byte| byte.count_ones()).sum::<u32>());
}

#[inline(never)]
fn spin(count: u32) {
    for step in 0..count {
        black_box(step);
    }
}

/// How many turns of [`spin`] take `seconds`.
fn spins_in(seconds: f64) -> u32 {
    const SAMPLE: u32 = 100_000;
    let time = |_| {
        let start = Instant::now();
        spin(black_box(SAMPLE));
        start.elapsed().as_secs_f64()
    };
    let fastest = (0..20).map(time).fold(f64::INFINITY, f64::min);
    (f64::from(SAMPLE) * seconds / fastest).ceil() as u32
}

/// Runs tasks on the calling thread, and notes when the first lot ends. Those are the repetitions.
#[derive(Default)]
struct Stopwatch(Cell<Option<Instant>>);

impl Executor for Stopwatch {
    fn threads(&self) -> usize {
        // With one, the signer would not call `run`.
        2
    }

    fn run(&self, tasks: Vec<Task>) {
        tasks.into_iter().for_each(|task| task());
        self.0.set(self.0.get().or_else(|| Some(Instant::now())));
    }
}

/// Random bytes, each ANDed with a mask.
struct Masked<'a>(&'a mut ChaCha8Rng, u8);

impl TryRng for Masked<'_> {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|word| word as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.0.next_u64() & u64::from_ne_bytes([self.1; 8]))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.fill_bytes(bytes);
        bytes.iter_mut().for_each(|byte| *byte &= self.1);
        Ok(())
    }
}

impl TryCryptoRng for Masked<'_> {}
