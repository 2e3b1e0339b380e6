//! No seed outlives its signature. Alone in its binary, because it searches the whole process.

#![cfg(target_os = "linux")]

mod memory;
#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "../scheme/plain/mod.rs"]
mod plain;
#[path = "../scheme/plain/secrets.rs"]
mod secrets;

use picnic_scheme::signature::rand_core::{Rng, SeedableRng};
use picnic_scheme::{Engine, Inline, ParameterSet, SigningKey, Tier};
use rand_chacha::ChaCha8Rng;

use crate::memory::{Snapshot, on_parked_thread};
use crate::plain::{Key, Seeding, kkw, zkb};

#[test]
fn no_unrevealed_seed_tape_or_view_of_any_family_stays_in_memory() {
    let sets = ParameterSet::all().filter(|set| !set.leaks_key() && set.name().contains("l1"));
    assert_eq!(sets.clone().count(), 4);
    for set in sets {
        let key = Key::generate(set, &mut ChaCha8Rng::seed_from_u64(set as u64));
        let signature = sign_on_every_tier(&SigningKey::from_bytes(&key.private_bytes()).unwrap());
        let after_signing = Snapshot::take();

        let mut fresh_bits = [0; 32];
        rng().fill_bytes(&mut fresh_bits);
        let seeding = Seeding::Hedged(&fresh_bits);
        let check = |salt: &[u8], secrets: &[&[u8]]| {
            assert!(signature.windows(salt.len()).any(|bytes| bytes == salt));
            assert_eq!(after_signing.count(secrets, &signature), 0, "{set}");
            assert!(
                Snapshot::take().count(&secrets[..100], &signature) > 0,
                "the search misses secrets that are there"
            );
        };
        if key.is_zkb() {
            let known = zkb::Committed::new(&key, b"", seeding, None);
            check(&known.salt, &secrets::of_zkb(&known));
        } else {
            let known = kkw::Committed::new(&key, b"", seeding, None);
            check(&known.salt, &secrets::of_kkw(&known));
        }
    }
}

/// Every tier makes the same signature, so one search finds what any of them left.
fn sign_on_every_tier(key: &SigningKey) -> Vec<u8> {
    let engines = Tier::ALL.iter().filter_map(|&tier| Engine::new(tier).ok());
    let signatures: Vec<Vec<u8>> = engines
        .map(|engine| {
            let key = key.clone();
            let sign = move || engine.sign_batch_with_rng(&[(&key, b"")], &Inline, &mut rng());
            on_parked_thread(sign).remove(0).unwrap().into()
        })
        .collect();
    assert!(signatures.iter().all(|other| *other == signatures[0]));
    signatures[0].clone()
}

fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(100)
}
