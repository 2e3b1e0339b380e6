//! SHA-256 in lanes against RustCrypto's, on every tier that this CPU has.

use picnic_simd::{Cpu, Tier};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use sha2::{Digest, Sha256};

#[test]
fn batches_of_mixed_lengths_match_around_each_block_boundary() {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    let mut pool = vec![0; 1000];
    rng.fill_bytes(&mut pool);
    for cpu in Tier::ALL.iter().filter_map(|&tier| Cpu::new(tier).ok()) {
        for count in [0, 1, 3, 8, 9, 200] {
            let inputs: Vec<_> = (0..count)
                .map(|len| &pool[rng.next_u32() as usize % 64..][..len + len % 3 * 256])
                .collect();
            let expected: Vec<[u8; 32]> = (inputs.iter())
                .map(|input| Sha256::digest(input).into())
                .collect();
            assert_eq!(cpu.sha256(&inputs), expected, "{cpu:?}");
        }
    }
}
