//! The algorithms by name, and their public facts.

use std::fmt;
use std::str::FromStr;

use crate::ParameterSet;
use crate::standard::{STANDARDS, Standard};

/// A signature algorithm. It parses from its name in any letter case, with `_` or `-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Algorithm {
    /// A Picnic parameter set.
    Picnic(ParameterSet),
    /// ML-DSA-44 of FIPS 204, pure and with an empty context.
    MlDsa44,
    /// ML-DSA-65, likewise.
    MlDsa65,
    /// ML-DSA-87, likewise.
    MlDsa87,
    /// SLH-DSA-SHAKE-128s of FIPS 205, pure and with an empty context.
    SlhDsaShake128s,
    /// SLH-DSA-SHAKE-128f, likewise.
    SlhDsaShake128f,
    /// ECDSA on P-256 with SHA-256. A signature is DER.
    EcdsaP256,
    /// ECDSA on P-384 with SHA-384. A signature is DER.
    EcdsaP384,
    /// Ed25519 of RFC 8032.
    Ed25519,
    /// RSA of RFC 8017, with SHA-256.
    Rsa(RsaPadding, RsaSize),
}

/// How an RSA key pads what it signs. A key has one padding for life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RsaPadding {
    /// PKCS#1 v1.5.
    Pkcs1,
    /// PSS, with MGF1 over the same hash and a salt as long as the digest.
    Pss,
}

/// The size of an RSA key's modulus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum RsaSize {
    /// 2,048 bits.
    Bits2048,
    /// 3,072 bits.
    Bits3072,
    /// 4,096 bits.
    Bits4096,
}

impl RsaSize {
    /// Returns the size that has exactly this many bits.
    pub fn from_bits(bits: usize) -> Option<Self> {
        let mut all = [Self::Bits2048, Self::Bits3072, Self::Bits4096].into_iter();
        all.find(|size| size.bits() == bits)
    }

    /// The number of bits.
    pub const fn bits(self) -> usize {
        match self {
            Self::Bits2048 => 2048,
            Self::Bits3072 => 3072,
            Self::Bits4096 => 4096,
        }
    }
}

pub(crate) enum Family {
    Picnic(ParameterSet),
    Standard(&'static Standard),
}

impl Algorithm {
    /// Every algorithm, those that sign first.
    pub fn all() -> impl Iterator<Item = Self> {
        let sets = |leaks| ParameterSet::all().filter(move |set| set.leaks_key() == leaks);
        let standards = STANDARDS.iter().map(|standard| standard.algorithm);
        sets(false)
            .map(Self::Picnic)
            .chain(standards)
            .chain(sets(true).map(Self::Picnic))
    }

    /// The name, in lower case with hyphens.
    pub fn name(self) -> &'static str {
        self.fact(ParameterSet::name, |standard| standard.name)
    }

    /// Whether anyone who has seen one signature can forge others. Such an algorithm never signs,
    /// and a program should verify it only when its user asks for that.
    pub fn is_insecure(self) -> bool {
        self.fact(ParameterSet::leaks_key, |_| false)
    }

    /// Checks that the algorithm is safe to rely on.
    ///
    /// # Errors
    /// Fails, with the reason, if it [is insecure](Algorithm::is_insecure).
    pub fn require_secure(self) -> Result<(), InsecureAlgorithm> {
        if self.is_insecure() {
            Err(InsecureAlgorithm(self))
        } else {
            Ok(())
        }
    }

    /// The length of a raw public key. For RSA, that of one with the usual exponent, 65537.
    pub fn public_key_bytes(self) -> usize {
        self.fact(ParameterSet::public_key_bytes, |standard| {
            standard.public_key_bytes
        })
    }

    /// The length of a raw private key. For RSA, that of the longest with the usual exponent.
    pub fn private_key_bytes(self) -> usize {
        self.fact(ParameterSet::private_key_bytes, |standard| {
            standard.private_key_bytes
        })
    }

    /// The length of the longest signature.
    pub fn max_signature_bytes(self) -> usize {
        self.fact(ParameterSet::max_signature_bytes, |standard| {
            standard.max_signature_bytes
        })
    }

    /// The bits of security that the designers claim against a classical computer.
    pub fn classical_security_bits(self) -> u32 {
        self.fact(ParameterSet::claimed_security_bits, |standard| {
            standard.security_bits.0
        })
    }

    /// The bits of security that the designers claim against a quantum computer.
    pub fn quantum_security_bits(self) -> u32 {
        self.fact(
            |set| set.claimed_security_bits() / 2,
            |standard| standard.security_bits.1,
        )
    }

    /// The work of one signature on a short message, in Keccak permutations or their worth in
    /// time. An estimate for scheduling, which may change.
    pub fn cost(self) -> u64 {
        self.fact(ParameterSet::cost, |standard| standard.costs.0)
    }

    /// As [`Algorithm::cost`], for a verification.
    pub fn verification_cost(self) -> u64 {
        self.fact(ParameterSet::cost, |standard| standard.costs.1)
    }

    /// The padding, if this is RSA.
    pub fn rsa_padding(self) -> Option<RsaPadding> {
        if let Self::Rsa(padding, _) = self {
            Some(padding)
        } else {
            None
        }
    }

    /// Whether a key of this algorithm is also one of `other`. The two RSA paddings share theirs.
    pub fn has_keys_of(self, other: Self) -> bool {
        if let (Self::Rsa(_, size), Self::Rsa(_, other_size)) = (self, other) {
            size == other_size
        } else {
            self == other
        }
    }

    /// The OID in its key files. Not a stable interface.
    #[doc(hidden)]
    pub fn key_oid(self) -> const_oid::ObjectIdentifier {
        crate::key_info::algorithm_identifier(self).oid
    }

    pub(crate) fn family(self) -> Family {
        if let Self::Picnic(set) = self {
            return Family::Picnic(set);
        }
        let facts = STANDARDS.iter().find(|standard| standard.algorithm == self);
        Family::Standard(facts.expect("the table has every standard algorithm"))
    }

    fn fact<T>(self, picnic: fn(ParameterSet) -> T, standard: fn(&Standard) -> T) -> T {
        match self.family() {
            Family::Picnic(set) => picnic(set),
            Family::Standard(facts) => standard(facts),
        }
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
        let fold = |byte: u8| {
            if byte == b'_' {
                b'-'
            } else {
                byte.to_ascii_lowercase()
            }
        };
        let is_named =
            |algorithm: &Self| algorithm.name().bytes().eq(name.trim().bytes().map(fold));
        Self::all().find(is_named).ok_or_else(unknown)
    }
}

/// An algorithm that is verified only on request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0} is insecure: its signatures reveal the private key, so anyone who has seen one can forge \
     others; have the signer move to a -ds set, or pass --allow-insecure (allow_insecure in the \
     API) to verify anyway"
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
