//! The hashes that signature algorithms and signed messages name.

use std::fmt;

use aws_lc_rs::digest::{Context, SHA3_256, SHA3_384, SHA3_512, SHA256, SHA384, SHA512};
use const_oid::ObjectIdentifier as Oid;
use picnic_algorithms::Prehash;
use shake::digest::{ExtendableOutput, Update};
use shake::{Shake128, Shake256};

/// A hash with at least 128 bits of strength against collisions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digest {
    /// SHA-256.
    Sha256,
    /// SHA-384.
    Sha384,
    /// SHA-512.
    Sha512,
    /// SHA3-256.
    Sha3_256,
    /// SHA3-384.
    Sha3_384,
    /// SHA3-512.
    Sha3_512,
    /// SHAKE128, with 32 bytes of output (RFC 8702).
    Shake128,
    /// SHAKE256, with 64 bytes of output.
    Shake256,
}

const NIST_HASHES: Oid = Oid::new_unwrap("2.16.840.1.101.3.4.2");

impl Digest {
    const ALL: [Self; 8] = [
        Self::Sha256,
        Self::Sha384,
        Self::Sha512,
        Self::Sha3_256,
        Self::Sha3_384,
        Self::Sha3_512,
        Self::Shake128,
        Self::Shake256,
    ];

    /// Its name, its number under [`NIST_HASHES`], and the length of a digest.
    fn facts(self) -> (&'static str, u32, usize) {
        match self {
            Self::Sha256 => ("SHA256", 1, 32),
            Self::Sha384 => ("SHA384", 2, 48),
            Self::Sha512 => ("SHA512", 3, 64),
            Self::Sha3_256 => ("SHA3-256", 8, 32),
            Self::Sha3_384 => ("SHA3-384", 9, 48),
            Self::Sha3_512 => ("SHA3-512", 10, 64),
            Self::Shake128 => ("SHAKE128", 11, 32),
            Self::Shake256 => ("SHAKE256", 12, 64),
        }
    }

    /// Finds a hash by any of OpenSSL's usual names for it, such as `SHA2-512` or `sha512`.
    pub fn named(name: &str) -> Option<Self> {
        let fold = |name: &str| {
            let upper = name.to_ascii_uppercase();
            upper.replace("SHA2-", "SHA").replace('-', "")
        };
        let wanted = fold(name);
        (Self::ALL.into_iter()).find(|digest| fold(digest.facts().0) == wanted)
    }

    /// Finds a hash by its OID.
    pub fn identified_by(oid: Oid) -> Option<Self> {
        Self::ALL.into_iter().find(|digest| digest.oid() == oid)
    }

    /// Its OID.
    pub fn oid(self) -> Oid {
        let oid = NIST_HASHES.push_arc(self.facts().1);
        oid.expect("the arc has room for one more number")
    }

    /// The length of a digest.
    pub fn bytes(self) -> usize {
        self.facts().2
    }

    /// Starts a hash.
    pub fn hasher(self) -> Hasher {
        let fixed = |algorithm| State::Fixed(Context::new(algorithm));
        let state = match self {
            Self::Sha256 => fixed(&SHA256),
            Self::Sha384 => fixed(&SHA384),
            Self::Sha512 => fixed(&SHA512),
            Self::Sha3_256 => fixed(&SHA3_256),
            Self::Sha3_384 => fixed(&SHA3_384),
            Self::Sha3_512 => fixed(&SHA3_512),
            Self::Shake128 => State::Shake128(Shake128::default()),
            Self::Shake256 => State::Shake256(Shake256::default()),
        };
        Hasher(self, state)
    }

    /// The digest of `bytes`.
    pub fn of(self, bytes: &[u8]) -> Vec<u8> {
        let mut hasher = self.hasher();
        hasher.update(bytes);
        hasher.finish()
    }
}

impl From<Prehash> for Digest {
    fn from(prehash: Prehash) -> Self {
        Self::named(prehash.name()).expect("the table has every prehash")
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.facts().0)
    }
}

/// A [`Digest`] in progress.
#[derive(Clone)]
pub struct Hasher(Digest, State);

#[derive(Clone)]
enum State {
    Fixed(Context),
    Shake128(Shake128),
    Shake256(Shake256),
}

impl Hasher {
    /// Which hash it is.
    pub fn digest(&self) -> Digest {
        self.0
    }

    /// Adds the next bytes of the message.
    pub fn update(&mut self, bytes: &[u8]) {
        match &mut self.1 {
            State::Fixed(hash) => hash.update(bytes),
            State::Shake128(hash) => hash.update(bytes),
            State::Shake256(hash) => hash.update(bytes),
        }
    }

    /// The digest.
    pub fn finish(self) -> Vec<u8> {
        let mut digest = vec![0; self.0.bytes()];
        match self.1 {
            State::Fixed(hash) => digest.copy_from_slice(hash.finish().as_ref()),
            State::Shake128(hash) => hash.finalize_xof_into(&mut digest),
            State::Shake256(hash) => hash.finalize_xof_into(&mut digest),
        }
        digest
    }
}
