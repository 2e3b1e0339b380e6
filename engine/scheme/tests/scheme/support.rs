//! What the tests share.

use std::io::Write;

use picnic_scheme::signature::rand_core::{Rng, SeedableRng};
use picnic_scheme::{Engine, Inline, ParameterSet, SigningKey, Tier};
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

use crate::plain;

/// Prints past the test harness's capture.
pub fn notice(text: &str) {
    std::io::stderr()
        .write_all(format!("NOT RUN: {text}\n").as_bytes())
        .unwrap();
}

/// An engine for each tier of this CPU, and for the portable lanes at widths 4 and 8. Under an
/// emulator, `PICNIC_TEST_TIER` names the only one to use, which must then be there.
pub fn engines() -> Vec<Engine> {
    if let Ok(name) = std::env::var("PICNIC_TEST_TIER") {
        return vec![Engine::new(name.parse().unwrap()).unwrap()];
    }
    Tier::ALL
        .iter()
        .filter_map(|&tier| Engine::new(tier).ok())
        .collect()
}

#[test]
fn every_tier_runs_or_is_named() {
    let ran: Vec<_> = engines()
        .iter()
        .map(|engine| engine.tier().name())
        .collect();
    for tier in Tier::ALL.iter().filter(|tier| !ran.contains(&tier.name())) {
        notice(&format!("the {tier} tier, which this CPU lacks"));
    }
    let wanted = match std::env::var("PICNIC_TEST_TIER") {
        // An emulator's CPU is chosen for its tier, which must so be the one that users get.
        Ok(_) => &[Tier::best().name()][..],
        Err(_) => &["portable", "portable4", "portable8", Tier::best().name()],
    };
    for name in wanted {
        assert!(ran.contains(name), "{name}");
    }
}

pub fn signing_sets() -> impl Iterator<Item = ParameterSet> + Clone {
    ParameterSet::all().filter(|set| !set.leaks_key())
}

pub fn rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

pub fn random_bytes(rng: &mut impl Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill_bytes(&mut bytes);
    bytes
}

pub fn signing_key(set: ParameterSet, seed: u64) -> SigningKey {
    SigningKey::generate_with_rng(set, &mut rng(seed)).unwrap()
}

/// A raw private key of any set, and its raw public key.
pub fn raw_keys(set: ParameterSet, seed: u64) -> (Vec<u8>, Vec<u8>) {
    let key = plain::Key::generate(set, &mut rng(seed));
    (key.private_bytes(), key.public_bytes())
}

/// Signs, hedged with the first bytes of `rng(seed)`.
pub fn sign_seeded(engine: &Engine, key: &SigningKey, message: &[u8], seed: u64) -> Vec<u8> {
    let mut results = engine.sign_batch_with_rng(&[(key, message)], &Inline, &mut rng(seed));
    results.remove(0).unwrap().into()
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
