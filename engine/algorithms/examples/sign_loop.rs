//! Signs a 32-byte message `COUNT` times with a fresh key of `ALGORITHM`, and nothing else.
//! The load test compares the server with it, and it suits a profiler.

use std::error::Error;
use std::hint::black_box;

use picnic_algorithms::{Engine, PrivateKey};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [algorithm, count] = &arguments[..] else {
        return Err("usage: sign_loop ALGORITHM COUNT".into());
    };
    let engine = Engine::best();
    let key = PrivateKey::generate(algorithm.parse()?)?;
    for _ in 0..count.parse::<u32>()? {
        black_box(engine.sign(&key, &[0; 32])?);
    }
    Ok(())
}
