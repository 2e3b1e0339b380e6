//! Working memory. Alone in its binary, because it replaces the allocator.

use picnic_scheme::{Engine, Inline, ParameterSet, SigningKey, Tier};

/// Every set has at least this many repetitions.
const FEWEST_REPETITIONS: u64 = 219;

#[test]
fn a_full_batch_takes_under_8_mib_and_allocates_nothing_per_repetition() {
    for engine in Tier::ALL.iter().filter_map(|&tier| Engine::new(tier).ok()) {
        for set in ParameterSet::all().filter(|set| !set.leaks_key()) {
            let key = SigningKey::generate(set).unwrap();
            let signature = engine.sign(&key, b"").unwrap();
            let to_sign = (&key, &b""[..]);
            let to_verify = (key.verifying_key(), &b""[..], signature.as_ref());
            let signing = allocation_counter::measure(|| {
                assert!(
                    engine
                        .sign_batch(&[to_sign; 8], &Inline)
                        .iter()
                        .all(Result::is_ok)
                );
            });
            let verifying = allocation_counter::measure(|| {
                assert!(
                    engine
                        .verify_batch(&[to_verify; 8], &Inline)
                        .iter()
                        .all(Result::is_ok)
                );
            });
            for used in [signing, verifying] {
                assert!(
                    used.bytes_max < 8 << 20,
                    "{set} on {}: {used:?}",
                    engine.tier()
                );
                assert!(
                    used.count_total / 8 < FEWEST_REPETITIONS / 2,
                    "{set} on {}: {used:?}",
                    engine.tier()
                );
            }
        }
    }
}
