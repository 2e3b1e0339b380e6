//! No seed outlives its proof. Alone in its binary, because it searches the whole process.

#![cfg(target_os = "linux")]

#[path = "../../scheme/tests/wiping/memory.rs"]
mod memory;
#[allow(dead_code, unused_imports, reason = "the other tests use the rest")]
#[path = "proof/plain/mod.rs"]
mod plain;

use picnic_proof::rand_core::SeedableRng;
use picnic_proof::{Engine, Level, Params, Tier};
use rand_chacha::ChaCha8Rng;

use crate::memory::{Snapshot, on_parked_thread};
use crate::plain::{Cheat, Claim, Netlist, bytes};

#[test]
fn no_secret_hidden_seed_tape_or_view_stays_in_memory() {
    for (seed, params) in (0..).zip(Params::all().filter(|params| params.level == Level::L1)) {
        // A claim holds each bit in a byte, so the search does not find its own copy of the secret.
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let claim = Claim::random(Netlist::random(&mut rng, &[128], 256, &[64]), &mut rng);
        let mut proof = Vec::new();
        for &tier in Tier::ALL.iter().filter(|tier| tier.is_available()) {
            let claim = claim.clone();
            proof = on_parked_thread(move || {
                claim.prove_fast(&Engine::new(tier).unwrap(), params, 100)
            });
        }
        let after_proving = Snapshot::take();

        let mut known = claim.prove(params, 100, &Cheat::NONE);
        assert!(known.proof == proof);
        known.secrets.push(bytes(&claim.secret()));
        let secrets: Vec<_> = known.secrets.iter().map(Vec::as_slice).collect();
        assert_eq!(after_proving.count(&secrets, &proof), 0, "{params:?}");
        assert!(
            Snapshot::take().count(&secrets[..100], &proof) > 0,
            "the search misses secrets that are there"
        );
    }
}
