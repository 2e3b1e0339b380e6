//! The Keccak floor: the time of an operation's permutations alone.

use picnic_scheme::ParameterSet;
use picnic_simd::{Cpu, Kernel, Lanes, Shake, Sponge, Stream};

use crate::timing::keep;

/// The permutations in one call of [`in_lanes`] or [`in_series`].
pub const SAMPLE: usize = 512;

/// Permutations for a 32-byte message: signing as specified, the signer's checks, all of verifying,
/// and the serial ones of the challenge.
const COUNTS: [(&str, [u32; 4]); 12] = [
    ("picnic3-l1-ds", [15054, ds_checks(36, 58, 114), 13088, 51]),
    ("picnic3-l3-ds", [35357, ds_checks(52, 82, 175), 30162, 152]),
    ("picnic3-l5-ds", [54994, ds_checks(68, 88, 237), 45008, 288]),
    ("picnic-l1-fs", [2882, zkb_checks(219, 6, 63), 1943, 191]),
    ("picnic-l3-fs", [6294, zkb_checks(329, 8, 175), 4244, 526]),
    ("picnic-l5-fs", [10439, zkb_checks(438, 9, 310), 7063, 931]),
    ("picnic-l1-ur", [4573, zkb_checks(219, 6, 63), 3196, 568]),
    ("picnic-l3-ur", [11294, zkb_checks(329, 8, 175), 7946, 1578]),
    (
        "picnic-l5-ur",
        [17489, zkb_checks(438, 9, 310), 12361, 2725],
    ),
    ("picnic-l1-full", [2886, zkb_checks(219, 6, 63), 1947, 195]),
    ("picnic-l3-full", [5636, zkb_checks(329, 6, 175), 3816, 526]),
    ("picnic-l5-full", [8687, zkb_checks(438, 8, 310), 5903, 931]),
];

/// Every signer derives its root seed again, and expands its challenge again.
const COMMON_CHECKS: u32 = 1 + 2;

/// The seed tree is grown again along `path_nodes`, on average. Each of the `opened` repetitions is
/// built again, at `each`, and the four seeds above its hidden party and the start of that party's
/// tape are derived once more.
const fn ds_checks(opened: u32, each: u32, path_nodes: u32) -> u32 {
    COMMON_CHECKS + path_nodes + opened * (each + 5)
}

/// The `seed_blocks` are derived again, and so is one of each repetition's `three_tapes`.
const fn zkb_checks(repetitions: u32, three_tapes: u32, seed_blocks: u32) -> u32 {
    COMMON_CHECKS + seed_blocks + repetitions * three_tapes / 3
}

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
        let [specified, checks, verify, challenge] = counts.map(f64::from);
        // Hedged seeds are expanded in lanes, so only the challenge and one more are serial.
        [(specified + checks, challenge + 1.0), (verify, challenge)].map(|(all, serial)| {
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
