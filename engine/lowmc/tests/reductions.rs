//! RRKC and RLL against the plain cipher.

use picnic_lowmc::{Bits, Layer, LowMc, Reduced};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

fn check(block_bits: usize, sboxes: usize, rounds: usize) -> Reduced {
    let cipher = LowMc::generate(block_bits, sboxes, rounds).unwrap();
    let rrkc = Reduced::new(&cipher);
    let rll = Reduced::with_narrow_layers(&cipher);
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..20 {
        let [key, plaintext] =
            [(); 2].map(|()| Bits::from_fn(block_bits, |_| rng.next_u32() & 1 == 1));
        let expected = cipher.encrypt(&key, &plaintext).to_bytes();
        assert_eq!(
            rrkc.encrypt(&key, &plaintext).to_bytes(),
            expected,
            "{block_bits}-{sboxes}-{rounds}"
        );
        assert_eq!(
            rll.encrypt(&key, &plaintext).to_bytes(),
            expected,
            "{block_bits}-{sboxes}-{rounds}"
        );
    }
    rll
}

#[test]
fn picnics_instances_and_the_papers_are_unchanged_and_narrow() {
    for (block_bits, sboxes, rounds) in [
        (128, 10, 20),
        (192, 10, 30),
        (256, 10, 38),
        (128, 1, 182),
        (192, 1, 284),
        (256, 1, 363),
    ] {
        let reduced = check(block_bits, sboxes, rounds);
        let holes = reduced.layers().iter().filter_map(|layer| match layer {
            Layer::Narrow { sources, .. } => Some(sources.len() - 3 * sboxes),
            Layer::Dense(_) => None,
        });
        let holes: Vec<_> = holes.collect();
        assert_eq!(holes.len(), rounds - 1);
        assert!(holes.iter().all(|&count| count <= 3));
        // Layers that the paper's form cannot reduce.
        assert!(holes.iter().any(|&count| count > 0));
    }
}

#[test]
fn odd_shapes_are_unchanged() {
    for (block_bits, sboxes, rounds) in [
        (3, 1, 1),
        (4, 1, 9),
        (65, 21, 5),
        (65, 1, 1),
        (129, 43, 4),
        (200, 30, 6),
        (330, 45, 3),
    ] {
        check(block_bits, sboxes, rounds);
    }
}
