//! Interleaved timing, so that whatever disturbs the machine disturbs every contender alike.

use std::hint::black_box;
use std::time::{Duration, Instant};

const ROUNDS: usize = 41;
/// A turn repeats its call for at least this long.
const TURN: Duration = Duration::from_millis(8);

/// The median seconds of one call of each contender, over rounds in which each has a turn.
pub fn race<const N: usize>(mut contenders: [&mut dyn FnMut(); N]) -> [f64; N] {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..ROUNDS {
        for (contender, samples) in contenders.iter_mut().zip(&mut samples) {
            // Untimed, to refill the caches that the one before emptied.
            contender();
            let start = Instant::now();
            let mut calls = 0;
            while start.elapsed() < TURN {
                contender();
                calls += 1;
            }
            samples.push(start.elapsed().as_secs_f64() / f64::from(calls));
        }
    }
    samples.map(median)
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Keeps the optimiser from dropping the work that made `value`.
pub fn keep<T>(value: T) {
    black_box(value);
}

pub fn heading(title: &str, columns: &[&str]) {
    println!(
        "\n### {title}\n\n| {} |\n|---|{}",
        columns.join(" | "),
        "--:|".repeat(columns.len() - 1)
    );
}
