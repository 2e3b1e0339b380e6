//! The parameter sets and their public facts.

use std::fmt;
use std::sync::OnceLock;

use crate::instance::{Instance, Level};
use crate::{kkw, zkb};

/// A Picnic parameter set. A key belongs to one for life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ParameterSet {
    /// `picnic3-l1-ds`: Picnic3 with domain-separated commitments, which only this crate verifies.
    Picnic3L1Ds,
    /// `picnic3-l3-ds`
    Picnic3L3Ds,
    /// `picnic3-l5-ds`
    Picnic3L5Ds,
    /// `picnic-l1-fs`: ZKB++ with the Fiat-Shamir transform.
    PicnicL1Fs,
    /// `picnic-l3-fs`
    PicnicL3Fs,
    /// `picnic-l5-fs`
    PicnicL5Fs,
    /// `picnic-l1-ur`: ZKB++ with Unruh's transform, which has a proof in the quantum
    /// random-oracle model.
    PicnicL1Ur,
    /// `picnic-l3-ur`
    PicnicL3Ur,
    /// `picnic-l5-ur`
    PicnicL5Ur,
    /// `picnic-l1-full`: as `picnic-l1-fs`, with Picnic3's four-round cipher.
    PicnicL1Full,
    /// `picnic-l3-full`
    PicnicL3Full,
    /// `picnic-l5-full`
    PicnicL5Full,
    /// `picnic3-l1` as specified, for verification only.
    Picnic3L1,
    /// `picnic3-l3` as specified, for verification only.
    Picnic3L3,
    /// `picnic3-l5` as specified, for verification only.
    Picnic3L5,
    /// `picnic2-l1`, for verification only.
    Picnic2L1,
    /// `picnic2-l3`, for verification only.
    Picnic2L3,
    /// `picnic2-l5`, for verification only.
    Picnic2L5,
}

/// How a set proves knowledge of the key.
///
/// It has no `==`, so that each question about a family is a match that names them all.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Family {
    Picnic3Ds,
    FiatShamir,
    Unruh,
    Full,
    Picnic3,
    Picnic2,
}

impl Family {
    pub(crate) fn is_zkb(self) -> bool {
        match self {
            Self::FiatShamir | Self::Unruh | Self::Full => true,
            Self::Picnic3Ds | Self::Picnic3 | Self::Picnic2 => false,
        }
    }

    /// Whether a party's commitment and its tape have different hash inputs.
    pub(crate) fn is_domain_separated(self) -> bool {
        match self {
            Self::Picnic3Ds | Self::FiatShamir | Self::Unruh | Self::Full => true,
            Self::Picnic3 | Self::Picnic2 => false,
        }
    }

    /// Whether each party has a second commitment, `G`.
    pub(crate) fn has_unruh_transform(self) -> bool {
        match self {
            Self::Unruh => true,
            Self::Picnic3Ds | Self::FiatShamir | Self::Full | Self::Picnic3 | Self::Picnic2 => {
                false
            }
        }
    }

    /// Whether a signature starts with the challenge's digest, and not with what it expands to.
    pub(crate) fn publishes_digest(self) -> bool {
        match self {
            Self::Picnic3Ds | Self::Picnic3 => true,
            Self::FiatShamir | Self::Unruh | Self::Full | Self::Picnic2 => false,
        }
    }

    /// Whether the cipher has S-boxes on its whole state.
    fn has_full_sbox_layer(self) -> bool {
        match self {
            Self::Picnic3Ds | Self::Full | Self::Picnic3 => true,
            Self::FiatShamir | Self::Unruh | Self::Picnic2 => false,
        }
    }
}

/// Name, identifier byte, family and level, in the order of the variants.
const SETS: [(ParameterSet, &str, u8, Family, Level); ParameterSet::COUNT] = {
    use {Family::*, Level::*, ParameterSet::*};
    [
        (Picnic3L1Ds, "picnic3-l1-ds", 0x87, Picnic3Ds, L1),
        (Picnic3L3Ds, "picnic3-l3-ds", 0x88, Picnic3Ds, L3),
        (Picnic3L5Ds, "picnic3-l5-ds", 0x89, Picnic3Ds, L5),
        (PicnicL1Fs, "picnic-l1-fs", 1, FiatShamir, L1),
        (PicnicL3Fs, "picnic-l3-fs", 3, FiatShamir, L3),
        (PicnicL5Fs, "picnic-l5-fs", 5, FiatShamir, L5),
        (PicnicL1Ur, "picnic-l1-ur", 2, Unruh, L1),
        (PicnicL3Ur, "picnic-l3-ur", 4, Unruh, L3),
        (PicnicL5Ur, "picnic-l5-ur", 6, Unruh, L5),
        (PicnicL1Full, "picnic-l1-full", 10, Full, L1),
        (PicnicL3Full, "picnic-l3-full", 11, Full, L3),
        (PicnicL5Full, "picnic-l5-full", 12, Full, L5),
        (Picnic3L1, "picnic3-l1", 7, Picnic3, L1),
        (Picnic3L3, "picnic3-l3", 8, Picnic3, L3),
        (Picnic3L5, "picnic3-l5", 9, Picnic3, L5),
        (Picnic2L1, "picnic2-l1", 7, Picnic2, L1),
        (Picnic2L3, "picnic2-l3", 8, Picnic2, L3),
        (Picnic2L5, "picnic2-l5", 9, Picnic2, L5),
    ]
};

impl ParameterSet {
    pub(crate) const COUNT: usize = 18;

    /// Every set, those that sign first.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        SETS.iter().map(|row| row.0)
    }

    /// Finds a set by its name, in any letter case and with `_` or `-`.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase().replace('_', "-");
        // Version 2.1 of the specification ends Picnic2's names in "-FS".
        let short = name
            .strip_suffix("-fs")
            .filter(|short| short.starts_with("picnic2"));
        Self::all().find(|set| set.name() == short.unwrap_or(&name))
    }

    /// The name, in lower case with hyphens.
    pub fn name(self) -> &'static str {
        SETS[self as usize].1
    }

    /// The first byte of the set's keys. Picnic2 and Picnic3 share 7, 8 and 9.
    pub fn identifier(self) -> u8 {
        SETS[self as usize].2
    }

    /// Whether one signature reveals the private key, so that anyone who has seen one can forge.
    ///
    /// In Picnic2 and Picnic3 as specified, a party's commitment is the start of its random tape.
    /// No [`SigningKey`](crate::SigningKey) of these sets can exist.
    pub fn leaks_key(self) -> bool {
        !self.family().is_domain_separated()
    }

    /// The classical security that the designers claim, in bits; the quantum claim is half of it.
    pub fn claimed_security_bits(self) -> u32 {
        8 * self.level().seed_bytes() as u32
    }

    /// Estimates the work of one signature, in Keccak permutations. Not a stable interface.
    #[doc(hidden)]
    pub fn cost(self) -> u64 {
        match self {
            Self::Picnic3L1Ds | Self::Picnic3L1 => 17_400,
            Self::Picnic3L3Ds | Self::Picnic3L3 => 39_800,
            Self::Picnic3L5Ds | Self::Picnic3L5 => 61_200,
            Self::PicnicL1Fs | Self::PicnicL1Full => 3_300,
            Self::PicnicL3Fs | Self::PicnicL3Full | Self::PicnicL1Ur => 6_500,
            Self::PicnicL5Fs | Self::PicnicL5Full | Self::PicnicL3Ur => 12_000,
            Self::PicnicL5Ur => 19_500,
            Self::Picnic2L1 => 120_000,
            Self::Picnic2L3 => 280_000,
            Self::Picnic2L5 => 500_000,
        }
    }

    /// The length of a raw public key.
    pub fn public_key_bytes(self) -> usize {
        1 + 2 * self.instance().block_bytes()
    }

    /// The length of a raw private key.
    pub fn private_key_bytes(self) -> usize {
        1 + 3 * self.instance().block_bytes()
    }

    /// The length of the longest signature.
    pub fn max_signature_bytes(self) -> usize {
        static SIZES: [OnceLock<usize>; ParameterSet::COUNT] = [const { OnceLock::new() }; _];
        *SIZES[self as usize].get_or_init(|| {
            if self.family().is_zkb() {
                zkb::max_signature_bytes(zkb::Params::of(self))
            } else {
                kkw::max_signature_bytes(kkw::Params::of(self))
            }
        })
    }

    /// The set to use in place of one that leaks its key.
    pub(crate) fn replacement(self) -> Self {
        [Self::Picnic3L1Ds, Self::Picnic3L3Ds, Self::Picnic3L5Ds][self.level() as usize]
    }

    pub(crate) fn family(self) -> Family {
        SETS[self as usize].3
    }

    pub(crate) fn level(self) -> Level {
        SETS[self as usize].4
    }

    pub(crate) fn instance(self) -> Instance {
        Instance {
            level: self.level(),
            full: self.family().has_full_sbox_layer(),
        }
    }
}

impl fmt::Display for ParameterSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_in_the_order_of_the_variants() {
        assert!(
            ParameterSet::all()
                .map(|set| set as usize)
                .eq(0..ParameterSet::COUNT)
        );
    }

    #[test]
    fn names_ignore_case_and_separator() {
        assert_eq!(
            ParameterSet::from_name("Picnic3_L1-DS"),
            Some(ParameterSet::Picnic3L1Ds)
        );
        assert_eq!(
            ParameterSet::from_name("picnic2-L3-FS"),
            Some(ParameterSet::Picnic2L3)
        );
        assert_eq!(ParameterSet::from_name("picnic3-l1-d"), None);
    }
}
