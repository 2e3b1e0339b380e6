//! No secret outlives its key. Alone in its binary, because it searches the whole process.

#![cfg(target_os = "linux")]

#[path = "../../scheme/tests/wiping/memory.rs"]
mod memory;

use picnic_algorithms::{Algorithm, Engine, PrivateKey, Tier};

use crate::memory::{Snapshot, on_parked_thread};

const FAMILIES: [&str; 9] = [
    "picnic3-l1-ds",
    "picnic-l1-fs",
    "picnic-l1-ur",
    "picnic-l1-full",
    "ml-dsa-87",
    "slh-dsa-shake-128f",
    "ecdsa-p256",
    "ed25519",
    "rsa-pss-2048",
];

#[test]
fn no_key_of_any_family_stays_in_memory_once_it_is_dropped() {
    let mut left_behind = Vec::new();
    let tiers = Tier::ALL.iter().copied().filter(|tier| tier.is_available());
    for (name, tier) in tiers.flat_map(|tier| FAMILIES.map(|name| (name, tier))) {
        let algorithm: Algorithm = name.parse().unwrap();
        let (inverted, public) = on_parked_thread(move || {
            let key = PrivateKey::generate(algorithm).unwrap();
            let raw = key.to_raw();
            let inverted: Vec<_> = raw.iter().map(|byte| !byte).collect();
            let reloaded = PrivateKey::from_raw(algorithm, &raw).unwrap();
            Engine::new(tier).unwrap().sign(&reloaded, b"").unwrap();
            (inverted, key.public_key().to_raw())
        });
        let after_dropping = Snapshot::take();

        // A raw Picnic key starts with an identifier, and it and an SLH-DSA key end in the public key.
        let raw: Vec<_> = inverted.iter().map(|byte| !byte).collect();
        let secret = match name {
            _ if name.starts_with("picnic") => &raw[1..][..raw.len() / 3],
            // The private exponent follows the public key's numbers.
            _ if name.starts_with("rsa") => &raw[public.len() + 16..][..64],
            _ => raw.strip_suffix(&public[..]).unwrap_or(&raw),
        };
        if after_dropping.count(&[secret], &[]) > 0 {
            left_behind.push(format!("{name} on {tier}"));
        }
        assert!(
            Snapshot::take().count(&[secret], &[]) > 0,
            "the search misses a secret that is there"
        );
    }
    assert_eq!(left_behind, [""; 0]);
}
