//! The security levels. A card is built for one.

use std::fmt;

use picnic_algorithms::{Algorithm, ParameterSet};

/// A security level of Picnic3.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the specification's names")]
pub enum Level {
    L1 = 1,
    L3 = 3,
    L5 = 5,
}

impl Level {
    /// Reads `l1`, `l3` or `l5`, in either letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::L1, Self::L3, Self::L5]
            .into_iter()
            .find(|level| level.to_string().eq_ignore_ascii_case(name))
    }

    /// What a card of this level signs with.
    pub fn algorithm(self) -> Algorithm {
        Algorithm::Picnic(match self {
            Self::L1 => ParameterSet::Picnic3L1Ds,
            Self::L3 => ParameterSet::Picnic3L3Ds,
            Self::L5 => ParameterSet::Picnic3L5Ds,
        })
    }

    pub(crate) fn repetitions(self) -> usize {
        [250, 419, 601][self as usize / 2]
    }

    pub(crate) fn seed_bytes(self) -> usize {
        [16, 24, 32][self as usize / 2]
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "l{}", *self as u8)
    }
}
