//! The algorithms by name, and their public facts.

use std::fmt;
use std::str::FromStr;

use crate::ParameterSet;

/// A signature algorithm. It parses from its name in any letter case, with `_` or `-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Algorithm {
    /// A Picnic parameter set.
    Picnic(ParameterSet),
}

impl Algorithm {
    /// Every algorithm, those that sign first.
    pub fn all() -> impl Iterator<Item = Self> {
        ParameterSet::all().map(Self::Picnic)
    }

    /// The name, in lower case with hyphens.
    pub fn name(self) -> &'static str {
        self.set().name()
    }

    /// Whether anyone who has seen one signature can forge others. Such an algorithm never signs,
    /// and a program should verify it only when its user asks for that.
    pub fn is_insecure(self) -> bool {
        self.set().leaks_key()
    }

    /// Fails, with the reason, if the algorithm [is insecure](Algorithm::is_insecure).
    pub fn require_secure(self) -> Result<(), InsecureAlgorithm> {
        if self.is_insecure() { Err(InsecureAlgorithm(self)) } else { Ok(()) }
    }

    /// The length of a raw public key.
    pub fn public_key_bytes(self) -> usize {
        self.set().public_key_bytes()
    }

    /// The length of a raw private key.
    pub fn private_key_bytes(self) -> usize {
        self.set().private_key_bytes()
    }

    /// The length of the longest signature.
    pub fn max_signature_bytes(self) -> usize {
        self.set().max_signature_bytes()
    }

    /// The bits of security that the designers claim against a classical computer.
    pub fn classical_security_bits(self) -> u32 {
        self.set().claimed_security_bits()
    }

    /// The bits of security that the designers claim against a quantum computer.
    pub fn quantum_security_bits(self) -> u32 {
        self.set().claimed_security_bits() / 2
    }

    /// The work of one signature on a short message, in Keccak permutations or their worth in
    /// time. An estimate for scheduling, which may change.
    pub fn cost(self) -> u64 {
        use ParameterSet::*;
        match self.set() {
            Picnic3L1Ds | Picnic3L1 => 17_400,
            Picnic3L3Ds | Picnic3L3 => 39_800,
            Picnic3L5Ds | Picnic3L5 => 61_200,
            PicnicL1Fs | PicnicL1Full => 3_300,
            PicnicL3Fs | PicnicL3Full | PicnicL1Ur => 6_500,
            PicnicL5Fs | PicnicL5Full | PicnicL3Ur => 12_000,
            PicnicL5Ur => 19_500,
            Picnic2L1 => 120_000,
            Picnic2L3 => 280_000,
            // picnic2-l5, the costliest.
            _ => 500_000,
        }
    }

    pub(crate) fn set(self) -> ParameterSet {
        let Self::Picnic(set) = self;
        set
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Algorithm {
    type Err = UnknownAlgorithm;

    fn from_str(name: &str) -> Result<Self, UnknownAlgorithm> {
        let unknown = || UnknownAlgorithm(name.chars().take(40).collect());
        ParameterSet::from_name(name.trim()).map(Self::Picnic).ok_or_else(unknown)
    }
}

/// An algorithm that is verified only on request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0} is insecure: its signatures reveal the private key, so anyone who has seen one can forge others; \
     have the signer move to a -ds set, or pass --allow-insecure (allow_insecure in the API) to verify anyway"
)]
pub struct InsecureAlgorithm(Algorithm);

/// A name that is not an algorithm's. It shows the names of those that sign.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown algorithm {0:?}; use one of {names}", names = signing_names())]
pub struct UnknownAlgorithm(String);

fn signing_names() -> String {
    let signing = Algorithm::all().filter(|algorithm| !algorithm.is_insecure());
    signing.map(Algorithm::name).collect::<Vec<_>>().join(", ")
}
