//! The LowMC instances and security levels of the specification's table 2.

use std::sync::OnceLock;

use picnic_lowmc::{LowMc, Reduced};
use picnic_simd::Shake;

/// The longest seed; also the longest key, plaintext or ciphertext.
pub(crate) const MAX_SEED: usize = 32;
pub(crate) const MAX_DIGEST: usize = 2 * MAX_SEED;
/// The length of a salt.
pub const SALT: usize = 32;

/// Holds a digest of any level in its first bytes.
pub(crate) type Digest = [u8; MAX_DIGEST];
/// The public value that sets one signature's hashes apart from another's.
pub type Salt = [u8; SALT];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    L1,
    L3,
    L5,
}

impl Level {
    pub(crate) const fn seed_bytes(self) -> usize {
        [16, 24, 32][self as usize]
    }

    pub(crate) const fn digest_bytes(self) -> usize {
        2 * self.seed_bytes()
    }

    pub(crate) const fn shake(self) -> Shake {
        match self {
            Self::L1 => Shake::Bits128,
            Self::L3 | Self::L5 => Shake::Bits256,
        }
    }
}

/// A level's cipher, with S-boxes on the whole state or on its first 30 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Instance {
    pub(crate) level: Level,
    pub(crate) full: bool,
}

impl Instance {
    pub(crate) const COUNT: usize = 6;

    pub(crate) const fn index(self) -> usize {
        self.level as usize + if self.full { 3 } else { 0 }
    }

    /// `n`
    pub(crate) const fn block_bits(self) -> usize {
        [128, 192, 256, 129, 192, 255][self.index()]
    }

    pub(crate) const fn block_bytes(self) -> usize {
        self.block_bits().div_ceil(8)
    }

    /// `s`
    pub(crate) const fn sboxes(self) -> usize {
        if self.full { self.block_bits() / 3 } else { 10 }
    }

    /// `r`
    pub(crate) const fn rounds(self) -> usize {
        if self.full {
            4
        } else {
            [20, 30, 38][self.index()]
        }
    }

    /// The AND gates of one encryption, `3rs`.
    pub(crate) const fn gates(self) -> usize {
        3 * self.rounds() * self.sboxes()
    }

    pub(crate) const fn gate_bytes(self) -> usize {
        self.gates().div_ceil(8)
    }

    /// The constants, generated on first use.
    pub(crate) fn cipher(self) -> &'static LowMc {
        static CIPHERS: [OnceLock<LowMc>; Instance::COUNT] = [const { OnceLock::new() }; _];
        CIPHERS[self.index()].get_or_init(|| {
            LowMc::generate(self.block_bits(), self.sboxes(), self.rounds())
                .expect("the specification's instances are valid")
        })
    }

    /// The same cipher with reduced round keys and linear layers.
    pub(crate) fn reduced_cipher(self) -> &'static Reduced {
        static CIPHERS: [OnceLock<Reduced>; Instance::COUNT] = [const { OnceLock::new() }; _];
        CIPHERS[self.index()].get_or_init(|| Reduced::with_narrow_layers(self.cipher()))
    }
}
