//! The algorithms that have a name in IANA's JOSE registry.

use picnic_algorithms::RsaPadding::{Pkcs1, Pss};
use picnic_algorithms::{Algorithm, Prehash, RsaPadding};

use crate::signed::Result;
use crate::signed::error::{ensure, error};

/// What a name stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    Only(Algorithm),
    /// With a key of any size.
    Rsa(RsaPadding, Prehash),
}

/// A scheme's first row has the name to write. RFC 9864 prefers `Ed25519`, which fewer read.
const NAMES: [(Scheme, &str); 13] = [
    (Scheme::Only(Algorithm::EcdsaP256), "ES256"),
    (Scheme::Only(Algorithm::EcdsaP384), "ES384"),
    (Scheme::Only(Algorithm::Ed25519), "EdDSA"),
    (Scheme::Only(Algorithm::Ed25519), "Ed25519"),
    (Scheme::Only(Algorithm::MlDsa44), "ML-DSA-44"),
    (Scheme::Only(Algorithm::MlDsa65), "ML-DSA-65"),
    (Scheme::Only(Algorithm::MlDsa87), "ML-DSA-87"),
    (Scheme::Rsa(Pkcs1, Prehash::Sha256), "RS256"),
    (Scheme::Rsa(Pkcs1, Prehash::Sha384), "RS384"),
    (Scheme::Rsa(Pkcs1, Prehash::Sha512), "RS512"),
    (Scheme::Rsa(Pss, Prehash::Sha256), "PS256"),
    (Scheme::Rsa(Pss, Prehash::Sha384), "PS384"),
    (Scheme::Rsa(Pss, Prehash::Sha512), "PS512"),
];

pub fn named(name: &str) -> Option<Scheme> {
    NAMES.iter().find(|row| row.1 == name).map(|row| row.0)
}

/// The name of the signatures that a key makes.
pub fn name(algorithm: Algorithm, prehash: Option<Prehash>) -> Result<&'static str> {
    let usual = Prehash::usual_for(algorithm);
    let scheme = match algorithm.rsa_padding() {
        Some(padding) => Scheme::Rsa(padding, prehash.unwrap_or(usual)),
        None => Scheme::Only(algorithm),
    };
    let (_, name) = NAMES.iter().find(|row| row.0 == scheme).ok_or_else(|| {
        error!(
            "JOSE has no registered name for {algorithm}; use a key of ECDSA, Ed25519, ML-DSA or \
             RSA, or sign with --format cms"
        )
    })?;
    // Only ECDSA and RSA sign a digest as they would sign the message.
    let is_named = |hash| match scheme {
        Scheme::Rsa(..) => true,
        Scheme::Only(_) => scalar_bytes(algorithm).is_some() && hash == usual,
    };
    ensure!(
        prehash.is_none_or(is_named),
        "JOSE has no registered name for {algorithm} with this prehash; use a key without one"
    );
    Ok(name)
}

/// For ECDSA, the length of each half of a signature.
pub fn scalar_bytes(algorithm: Algorithm) -> Option<usize> {
    matches!(algorithm, Algorithm::EcdsaP256 | Algorithm::EcdsaP384)
        .then(|| algorithm.private_key_bytes())
}
