//! The Keccak floor: the time of an operation's permutations alone.

use picnic_scheme::ParameterSet;
use picnic_simd::{Cpu, Kernel, Lanes, Shake, Sponge, Stream};

use crate::timing::keep;

/// The permutations in one call of [`in_lanes`] or [`in_series`].
pub const SAMPLE: usize = 512;

/// Permutations for a 32-byte message with the specification's seeds: all of signing, all of
/// verifying, and the serial ones of the challenge. Signing with a `-ds` set adds the opened repetitions.
const COUNTS: [(&str, [u32; 3]); 12] = [
    ("picnic3-l1-ds", [15054 + 36 * 58, 13088, 51]),
    ("picnic3-l3-ds", [35357 + 52 * 82, 30162, 152]),
    ("picnic3-l5-ds", [54994 + 68 * 88, 45008, 288]),
    ("picnic-l1-fs", [2882, 1943, 191]),
    ("picnic-l3-fs", [6294, 4244, 526]),
    ("picnic-l5-fs", [10439, 7063, 931]),
    ("picnic-l1-ur", [4573, 3196, 568]),
    ("picnic-l3-ur", [11294, 7946, 1578]),
    ("picnic-l5-ur", [17489, 12361, 2725]),
    ("picnic-l1-full", [2886, 1947, 195]),
    ("picnic-l3-full", [5636, 3816, 526]),
    ("picnic-l5-full", [8687, 5903, 931]),
];

/// The seconds of one permutation.
#[derive(Clone, Copy)]
pub struct Permutation {
    pub in_lanes: f64,
    pub in_series: f64,
}

impl Permutation {
    /// The floors of signing and verifying, each for one request and for an item of a batch.
    pub fn floors(self, set: ParameterSet) -> [[f64; 2]; 2] {
        let (_, counts) = COUNTS
            .iter()
            .find(|(name, _)| *name == set.name())
            .expect("a set that signs");
        let [sign, verify, challenge] = counts.map(f64::from);
        // Hedged seeds are expanded in lanes, so only the challenge and one more are serial.
        [(sign, challenge + 1.0), (verify, challenge)].map(|(all, serial)| {
            [
                (all - serial) * self.in_lanes + serial * self.in_series,
                all * self.in_lanes,
            ]
        })
    }
}

pub fn in_lanes(cpu: Cpu) {
    struct Permutations;

    impl Kernel for Permutations {
        type Output = ();

        #[inline(always)]
        fn run<L: Lanes>(self) {
            let mut state = [L::ZERO; 25];
            let mut output = [L::ZERO; 21 * 8];
            for _ in 0..SAMPLE / L::WIDTH / 8 {
                Sponge::new(Shake::Bits128, &mut state).squeeze(&mut output);
                keep(&output);
            }
        }
    }

    cpu.run(Permutations);
}

pub fn in_series(cpu: Cpu) {
    static INPUT: [u8; SAMPLE * Shake::Bits128.rate() - 1] = [0; _];
    let mut digest = [0; 32];
    cpu.shake([Stream::new(Shake::Bits128, &INPUT, &mut digest)]);
    keep(digest);
}
