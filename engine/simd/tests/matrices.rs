//! Bit-sliced products against their definition, on every tier that this CPU has.

use picnic_simd::sliced::{Matrix, Multiplier};
use picnic_simd::{Cpu, Kernel, Lanes, Tier};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// Rows and columns around the edges of passes and of blocks.
const SHAPES: [(usize, usize); 8] = [
    (1, 1),
    (8, 7),
    (9, 35),
    (16, 36),
    (30, 256),
    (98, 33),
    (129, 129),
    (255, 255),
];

struct CheckProducts(Cpu, (usize, usize), usize);

impl Kernel for CheckProducts {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Self(cpu, (rows, columns), places) = self;
        let mut rng = ChaCha8Rng::seed_from_u64(4);
        let entries: Vec<_> = (0..rows * columns).map(|_| rng.next_u32() & 1).collect();
        let entry = |row, column| entries[row * columns + column] == 1;
        // One plane more than the matrix takes, which must not count or change.
        let mut planes = |count: usize| -> Vec<L> {
            (0..=count)
                .map(|_| L::from_fn(|_| rng.next_u64()))
                .collect()
        };
        let inputs = [(); 3].map(|()| planes(columns));
        let before = [(); 3].map(|()| planes(rows));

        let mut multiplier = Multiplier::<L, 3>::new(cpu);
        multiplier.places = places;
        let mut sums = before.clone();
        multiplier.multiply_add(
            sums.each_mut().map(Vec::as_mut_slice),
            &Matrix::<5, 7>::new(rows, columns, entry),
            inputs.each_ref().map(Vec::as_slice),
        );
        let mut alone = before[0].clone();
        let short = Matrix::<4, 8>::new(rows, columns, entry);
        multiplier.multiply_add([&mut alone], &short, [&inputs[0]]);

        let in_use = u64::MAX << (64 - places);
        for (share, sum) in [0, 1, 2, 0].into_iter().zip(sums.iter().chain([&alone])) {
            for (row, plane) in sum.iter().enumerate() {
                for lane in 0..L::WIDTH {
                    let picked = (0..columns).filter(|&column| row < rows && entry(row, column));
                    let expected = picked.fold(before[share][row].words()[lane], |sum, column| {
                        sum ^ inputs[share][column].words()[lane]
                    });
                    assert_eq!(
                        plane.words()[lane] & in_use,
                        expected & in_use,
                        "{cpu:?}, {rows} × {columns}, {places} places, row {row}"
                    );
                }
            }
        }
    }
}

#[test]
fn products_match_in_every_place_that_is_in_use() {
    let forced = std::env::var("PICNIC_TEST_TIER").map(|name| name.parse().unwrap());
    let cpus: Vec<_> = match forced {
        Ok(tier) => vec![Cpu::new(tier).unwrap()],
        Err(_) => (Tier::ALL.iter().filter_map(|&tier| Cpu::new(tier).ok())).collect(),
    };
    for cpu in cpus {
        for shape in SHAPES {
            for places in [1, 32, 33, 48, 49, 64] {
                cpu.run(CheckProducts(cpu, shape, places));
            }
        }
    }
}
