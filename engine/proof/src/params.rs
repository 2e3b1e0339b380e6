//! The proof systems, the security levels, and the repetitions that each pair needs.
//!
//! `docs/proofs.md` derives the counts.

use std::fmt;
use std::str::FromStr;

use picnic_simd::Shake;

/// A way to make a proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum System {
    /// Giacomelli, Madsen and Orlandi's, which is the baseline of the other two.
    ZkBoo = 1,
    /// ZKB++, by Chase et al.: ZKBoo without what the verifier can compute. It is the fastest.
    ZkbPlusPlus = 2,
    /// Katz, Kolesnikov and Wang's, with preprocessing. Its proofs are the smallest.
    Kkw = 3,
}

impl System {
    /// Every system.
    pub const ALL: &[Self] = &[Self::Kkw, Self::ZkbPlusPlus, Self::ZkBoo];

    pub(crate) const fn parties(self) -> usize {
        match self {
            Self::ZkBoo | Self::ZkbPlusPlus => 3,
            // With 16, as in Picnic3, proofs would be about 15% smaller and take twice as long.
            Self::Kkw => 8,
        }
    }

    /// The name that the command line uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::ZkBoo => "zkboo",
            Self::ZkbPlusPlus => "zkb++",
            Self::Kkw => "kkw",
        }
    }
}

/// A security level, as in Picnic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Level {
    /// 128 bits.
    L1 = 1,
    /// 192 bits.
    L3 = 3,
    /// 256 bits.
    L5 = 5,
}

impl Level {
    /// Every level, from the lowest.
    pub const ALL: &[Self] = &[Self::L1, Self::L3, Self::L5];

    /// The name that the command line uses.
    pub fn name(self) -> &'static str {
        self.choose(["l1", "l3", "l5"])
    }

    /// One attempt at a false proof succeeds at most once in two to the power of this.
    pub fn bits(self) -> usize {
        self.choose([128, 192, 256])
    }

    fn choose<T>(self, [l1, l3, l5]: [T; 3]) -> T {
        match self {
            Self::L1 => l1,
            Self::L3 => l3,
            Self::L5 => l5,
        }
    }
}

/// A system at a level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Params {
    /// The proof system.
    pub system: System,
    /// The security level.
    pub level: Level,
}

impl Params {
    /// Every system at every level.
    pub fn all() -> impl Iterator<Item = Self> {
        (System::ALL.iter())
            .flat_map(|&system| Level::ALL.iter().map(move |&level| Self { system, level }))
    }

    /// The parties that share the secret in each repetition.
    pub fn parties(self) -> usize {
        self.system.parties()
    }

    /// How many times the prover has the parties compute the circuit.
    pub fn repetitions(self) -> usize {
        match self.system {
            System::ZkBoo | System::ZkbPlusPlus => self.level.choose([219, 329, 438]),
            System::Kkw => self.level.choose([256, 384, 512]),
        }
    }

    /// The repetitions in which the proof shows the views of all parties but one.
    pub fn opened(self) -> usize {
        match self.system {
            System::ZkBoo | System::ZkbPlusPlus => self.repetitions(),
            System::Kkw => self.level.choose([44, 66, 88]),
        }
    }

    pub(crate) fn seed_bytes(self) -> usize {
        self.level.bits() / 8
    }

    pub(crate) fn digest_bytes(self) -> usize {
        2 * self.seed_bytes()
    }

    pub(crate) fn shake(self) -> Shake {
        (self.level).choose([Shake::Bits128, Shake::Bits256, Shake::Bits256])
    }
}

/// A name that is not that of a system or a level.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("use one of {0}")]
pub struct UnknownName(String);

/// Implements `Display` and `FromStr` from a type's `name` and `ALL`.
macro_rules! named {
    ($($type:ty),+) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $type {
            type Err = UnknownName;

            fn from_str(text: &str) -> Result<Self, UnknownName> {
                let names: Vec<_> = Self::ALL.iter().map(|one| one.name()).collect();
                let place = names.iter().position(|name| name.eq_ignore_ascii_case(text));
                place.map(|place| Self::ALL[place]).ok_or_else(|| UnknownName(names.join(", ")))
            }
        }
    )+};
}

named!(System, Level);
