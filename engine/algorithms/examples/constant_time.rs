//! Makes keys, signs and proves with every secret marked, for Valgrind to follow. `make constant-time`
//! runs it. With `--plant-leaks` it also branches on, and indexes by, bytes of a signature that
//! are still marked, which shows that the marks reach through the whole signer.

use std::convert::Infallible;
use std::error::Error;
use std::hint::black_box;

use picnic_proof::{Builder, Input, Params, Value};
use picnic_scheme::signature::rand_core::{Rng, SeedableRng, TryCryptoRng, TryRng};
use picnic_scheme::{Engine, Inline, ParameterSet, SigningKey, Tier};
use picnic_simd::taint;
use rand_chacha::ChaCha8Rng;

/// Every secret comes from here: keys, and the randomness of signatures.
struct Marked(ChaCha8Rng);

impl TryRng for Marked {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|word| word as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        let mut bytes = [0; 8];
        self.try_fill_bytes(&mut bytes)
            .map(|()| u64::from_le_bytes(bytes))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.fill_bytes(bytes);
        taint::secret(bytes);
        Ok(())
    }
}

impl TryCryptoRng for Marked {}

fn main() -> Result<(), Box<dyn Error>> {
    let plant_leaks = std::env::args().any(|argument| argument == "--plant-leaks");
    let mut rng = Marked(ChaCha8Rng::seed_from_u64(1));
    for &tier in Tier::ALL {
        let Ok(engine) = Engine::new(tier) else {
            println!("NOT RUN: the {tier} tier, which this CPU or Valgrind lacks");
            continue;
        };
        for set in ParameterSet::all().filter(|set| !set.leaks_key()) {
            let key =
                SigningKey::from_bytes(&SigningKey::generate_with_rng(set, &mut rng)?.to_bytes())?;
            // Two items, so that their serial hashes share the lanes.
            for signature in
                engine.sign_batch_with_rng(&[(&key, &b"message"[..]); 2], &Inline, &mut rng)
            {
                let mut signature = Vec::from(signature?);
                if plant_leaks {
                    leak(signature[signature.len() - 1]);
                    return Ok(());
                }
                taint::public(&mut signature);
                engine.verify(key.verifying_key(), b"message", &signature)?;
            }
        }
        prove(tier, &mut rng)?;
        println!("signed with every set, and proved with every system, on the {tier} tier");
    }
    Ok(())
}

/// Proves knowledge of 70 bits, through two blocks of AND gates.
fn prove(tier: Tier, rng: &mut Marked) -> Result<(), Box<dyn Error>> {
    let mut builder = Builder::new(&[70, 70])?;
    let mut wires = builder.input(0);
    for (place, public) in builder.input(1).into_iter().enumerate() {
        let product = builder.and(wires[place], wires[(place + 1) % 70]);
        wires[place] = builder.xor(product, public);
    }
    builder.output(&wires);
    let circuit = builder.finish()?;
    let mut bits = [0; 70];
    rng.fill_bytes(&mut bits);
    let inputs = [
        Input::Secret(Value::from_fn(70, |wire| bits[wire] & 1 == 1)),
        Input::Public(Value::from_fn(70, |wire| wire % 3 == 0)),
    ];
    let engine = picnic_proof::Engine::new(tier)?;
    for params in Params::all() {
        let mut proved = engine.prove_with_rng(params, &circuit, &inputs, b"", rng)?;
        taint::public(&mut proved.proof);
        engine.verify(&proved.statement, params.level, &proved.proof)?;
    }
    Ok(())
}

#[inline(never)]
fn leak(secret: u8) {
    black_box(black_box(&[0u8; 256])[usize::from(secret)]);
    if secret & 1 == 1 {
        black_box(std::process::id());
    }
}
