//! Signs a 32-byte message `COUNT` times with a fresh key of `ALGORITHM`, and nothing else.
//! It suits a profiler, and `scripts/test-aarch64` counts its instructions.

use std::error::Error;
use std::hint::black_box;

use picnic_algorithms::{Engine, PrivateKey};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (algorithm, count, engine) = match &arguments[..] {
        [algorithm, count] => (algorithm, count, Engine::best()),
        [algorithm, count, tier] => (algorithm, count, Engine::new(tier.parse()?)?),
        _ => return Err("usage: sign_loop ALGORITHM COUNT [TIER]".into()),
    };
    let key = PrivateKey::generate(algorithm.parse()?)?;
    for _ in 0..count.parse::<u32>()? {
        black_box(engine.sign(&key, &[0; 32])?);
    }
    Ok(())
}
