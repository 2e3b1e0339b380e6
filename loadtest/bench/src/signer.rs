//! Times signing for another process. Each line `TIER SET BATCH` is answered with the seconds for
//! one item of such a batch.
//!
//! `build-baseline` compiles this file alone inside an earlier commit, so it uses only what the
//! first release of `picnic_scheme` offers.

use std::error::Error;
use std::time::{Duration, Instant};

use picnic_scheme::{Engine, Inline, ParameterSet, SigningKey};

const MESSAGE: &[u8] = &[0; 32];
/// A turn repeats its batch for at least this long.
const TURN: Duration = Duration::from_millis(8);

/// Answers until its input closes.
pub fn main() -> Result<(), Box<dyn Error>> {
    for line in std::io::stdin().lines() {
        let line = line?;
        let [tier, set, batch] = line.split(' ').collect::<Vec<_>>()[..] else {
            return Err("expected TIER SET BATCH".into());
        };
        let engine = Engine::new(tier.parse()?)?;
        let set = ParameterSet::from_name(set).ok_or("no such parameter set")?;
        println!("{}", turn(&engine, set, batch.parse()?)?);
    }
    Ok(())
}

fn turn(engine: &Engine, set: ParameterSet, batch: usize) -> Result<f64, Box<dyn Error>> {
    let keys: Vec<_> = (0..batch)
        .map(|_| SigningKey::generate(set))
        .collect::<Result<_, _>>()?;
    let items: Vec<_> = keys.iter().map(|key| (key, MESSAGE)).collect();
    let sign = || {
        let mut results = engine.sign_batch(&items, &Inline).into_iter();
        results.try_for_each(|result| result.map(drop))
    };

    // Untimed, to refill the caches that the other process emptied.
    sign()?;
    let start = Instant::now();
    let mut signatures = 0;
    while start.elapsed() < TURN {
        sign()?;
        signatures += batch;
    }
    Ok(start.elapsed().as_secs_f64() / signatures as f64)
}
