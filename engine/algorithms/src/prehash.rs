//! Keys that sign a digest in place of the message (specification, section 8.1).

use std::fmt;
use std::str::FromStr;

use sha2::{Digest, Sha256, Sha384, Sha512};

use crate::{Algorithm, PublicKey, armor};

/// Starts a line above a public key's PEM block.
const NOTE: &str = "Prehash:";

/// The hash whose bare digests a key signs. It parses from its name in any letter case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Prehash {
    /// SHA-256.
    Sha256,
    /// SHA-384.
    Sha384,
    /// SHA-512.
    Sha512,
}

impl Prehash {
    pub(crate) const ALL: [Self; 3] = [Self::Sha256, Self::Sha384, Self::Sha512];

    /// The name, such as `sha512`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
        }
    }

    /// The length of a digest.
    pub fn digest_bytes(self) -> usize {
        match self {
            Self::Sha256 => 32,
            Self::Sha384 => 48,
            Self::Sha512 => 64,
        }
    }

    /// Whether finding a collision is no easier than forging under `algorithm`.
    pub fn suits(self, algorithm: Algorithm) -> bool {
        4 * self.digest_bytes() >= algorithm.classical_security_bits() as usize
    }

    /// The usual hash for `algorithm`: the curve's own for ECDSA, SHA-256 for RSA, and otherwise
    /// SHA-512.
    pub fn usual_for(algorithm: Algorithm) -> Self {
        match algorithm {
            Algorithm::EcdsaP256 | Algorithm::Rsa(..) => Self::Sha256,
            Algorithm::EcdsaP384 => Self::Sha384,
            Algorithm::Picnic(_)
            | Algorithm::MlDsa44
            | Algorithm::MlDsa65
            | Algorithm::MlDsa87
            | Algorithm::SlhDsaShake128s
            | Algorithm::SlhDsaShake128f
            | Algorithm::Ed25519 => Self::Sha512,
        }
    }

    /// Starts a hash.
    pub fn hasher(self) -> Hasher {
        Hasher(match self {
            Self::Sha256 => State::Sha256(Sha256::new()),
            Self::Sha384 => State::Sha384(Sha384::new()),
            Self::Sha512 => State::Sha512(Sha512::new()),
        })
    }

    /// The key's PEM form, under a line that names this hash.
    pub fn annotate(self, key: &PublicKey) -> String {
        format!("{NOTE} {self}\n{}", key.to_pem())
    }

    /// Returns the hash that a file from [`Prehash::annotate`] names, or `None` if it names none.
    ///
    /// # Errors
    /// Fails if the file names a hash that is unknown.
    pub fn of_key_file(file: &[u8]) -> Result<Option<Self>, UnknownPrehash> {
        let name = armor::note(file, NOTE);
        name.map(|name| name.parse()).transpose()
    }
}

impl fmt::Display for Prehash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Prehash {
    type Err = UnknownPrehash;

    fn from_str(text: &str) -> Result<Self, UnknownPrehash> {
        let shown: String = text.trim().chars().take(40).collect();
        let name = shown.to_ascii_lowercase().replace(['-', '_'], "");
        Self::ALL
            .into_iter()
            .find(|hash| hash.name() == name)
            .ok_or(UnknownPrehash(shown))
    }
}

/// A name that is not a [`Prehash`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown prehash {0:?}; use sha256, sha384 or sha512")]
pub struct UnknownPrehash(String);

/// A [`Prehash`] in progress.
#[derive(Clone, Debug)]
pub struct Hasher(State);

#[derive(Clone, Debug)]
enum State {
    Sha256(Sha256),
    Sha384(Sha384),
    Sha512(Sha512),
}

impl Hasher {
    /// Adds the next bytes of the message.
    pub fn update(&mut self, bytes: &[u8]) {
        match &mut self.0 {
            State::Sha256(hash) => hash.update(bytes),
            State::Sha384(hash) => hash.update(bytes),
            State::Sha512(hash) => hash.update(bytes),
        }
    }

    /// The digest.
    pub fn finish(self) -> Vec<u8> {
        match self.0 {
            State::Sha256(hash) => hash.finalize().to_vec(),
            State::Sha384(hash) => hash.finalize().to_vec(),
            State::Sha512(hash) => hash.finalize().to_vec(),
        }
    }
}
