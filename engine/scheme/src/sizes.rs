//! An instance's sizes as compile-time constants, which turn each field of a tape or a hash input
//! into fixed shifts.

use picnic_simd::bits::{splat_bytes, swap_bytes};
use picnic_simd::{Lanes, Shake};

use crate::check::Check;
use crate::instance::{Instance, Level};

/// A seed, a key or a LowMC state in each lane.
pub(crate) type Block<L> = [L; 4];
pub(crate) type LaneDigest<L> = [L; 8];

pub(crate) trait Sizes: Send + Sync + 'static {
    const INSTANCE: Instance;
    const SHAKE: Shake = Self::INSTANCE.level.shake();
    const SEED_BYTES: usize = Self::INSTANCE.level.seed_bytes();
    const SEED_WORDS: usize = Self::SEED_BYTES / 8;
    const DIGEST_BYTES: usize = Self::INSTANCE.level.digest_bytes();
    const DIGEST_WORDS: usize = Self::DIGEST_BYTES / 8;
    const BLOCK_BITS: usize = Self::INSTANCE.block_bits();
    const BLOCK_BYTES: usize = Self::INSTANCE.block_bytes();
    const BLOCK_WORDS: usize = Self::BLOCK_BITS.div_ceil(64);
    const GATES: usize = Self::INSTANCE.gates();
    const GATE_BYTES: usize = Self::INSTANCE.gate_bytes();
    const GATE_WORDS: usize = Self::GATES.div_ceil(64);
}

/// The instance whose block has `BITS` bits. Only at 192 do two share a length.
pub(crate) struct Fixed<const BITS: usize, const FULL: bool>;

impl<const BITS: usize, const FULL: bool> Sizes for Fixed<BITS, FULL> {
    const INSTANCE: Instance = Instance {
        level: match BITS {
            ..192 => Level::L1,
            192 => Level::L3,
            _ => Level::L5,
        },
        full: FULL,
    };
}

/// Evaluates `$full` or `$partial` with the type `$sizes` standing for `$instance`.
macro_rules! with_sizes {
    ($instance:expr, $sizes:ident => $any:expr) => {
        with_sizes!($instance, $sizes => full: $any, partial: $any)
    };
    ($instance:expr, $sizes:ident => full: $full:expr, partial: $partial:expr) => {{
        use $crate::instance::{Instance, Level};
        use $crate::sizes::Fixed;
        match $instance {
            Instance { level: Level::L1, full: true } => { type $sizes = Fixed<129, true>; $full }
            Instance { level: Level::L3, full: true } => { type $sizes = Fixed<192, true>; $full }
            Instance { level: Level::L5, full: true } => { type $sizes = Fixed<255, true>; $full }
            Instance { level: Level::L1, full: false } => { type $sizes = Fixed<128, false>; $partial }
            Instance { level: Level::L3, full: false } => { type $sizes = Fixed<192, false>; $partial }
            Instance { level: Level::L5, full: false } => { type $sizes = Fixed<256, false>; $partial }
        }
    }};
}
pub(crate) use with_sizes;

/// A key, plaintext or ciphertext as a bit string in every lane.
#[inline(always)]
pub(crate) fn splat_block<L: Lanes>(bytes: &[u8]) -> Block<L> {
    let mut block = splat_bytes(bytes);
    swap_bytes(&mut block);
    block
}

/// The item for `lane`. A short group repeats its last item, so every lane holds a real one.
#[inline(always)]
pub(crate) fn in_lane<T>(items: &[T], lane: usize) -> &T {
    &items[lane.min(items.len() - 1)]
}

/// Collects, without branching, where simulations missed the ciphertext.
#[derive(Clone, Copy)]
pub(crate) struct OutputCheck<L>(L);

impl<L: Lanes> OutputCheck<L> {
    pub(crate) const NEW: Self = Self(L::ZERO);

    #[inline(always)]
    pub(crate) fn expect_equal(&mut self, found: &Block<L>, expected: &Block<L>) {
        for (&found, &expected) in found.iter().zip(expected) {
            self.0 = self.0 | (found ^ expected);
        }
    }

    #[inline(always)]
    pub(crate) fn passed(self) -> bool {
        let differences = self.0.words().iter().fold(0, |any, word| any | word);
        Check::Output.require_zero(differences).is_ok()
    }
}
