//! The algorithms that have a name in IANA's JOSE registry.

use picnic_algorithms::{Algorithm, Prehash};

use crate::signed::Result;
use crate::signed::error::{ensure, error};

/// An algorithm's first row has the name to write. RFC 9864 prefers `Ed25519`, which fewer read.
const NAMES: [(Algorithm, &str); 7] = [
    (Algorithm::EcdsaP256, "ES256"),
    (Algorithm::EcdsaP384, "ES384"),
    (Algorithm::Ed25519, "EdDSA"),
    (Algorithm::Ed25519, "Ed25519"),
    (Algorithm::MlDsa44, "ML-DSA-44"),
    (Algorithm::MlDsa65, "ML-DSA-65"),
    (Algorithm::MlDsa87, "ML-DSA-87"),
];

pub fn named(name: &str) -> Option<Algorithm> {
    NAMES.iter().find(|row| row.1 == name).map(|row| row.0)
}

/// The name of the signatures that a key makes.
pub fn name(algorithm: Algorithm, prehash: Option<Prehash>) -> Result<&'static str> {
    let (_, name) = NAMES.iter().find(|row| row.0 == algorithm).ok_or_else(|| {
        error!(
            "JOSE has no registered name for {algorithm}; use a key of ECDSA, Ed25519 or ML-DSA, or \
             sign with --format cms"
        )
    })?;
    // Only ECDSA signs a digest as it would sign the message.
    let is_own_hash =
        |hash| scalar_bytes(algorithm).is_some() && hash == Prehash::usual_for(algorithm);
    ensure!(
        prehash.is_none_or(is_own_hash),
        "JOSE has no registered name for {algorithm} with this prehash; use a key without one"
    );
    Ok(name)
}

/// For ECDSA, the length of each half of a signature.
pub fn scalar_bytes(algorithm: Algorithm) -> Option<usize> {
    matches!(algorithm, Algorithm::EcdsaP256 | Algorithm::EcdsaP384)
        .then(|| algorithm.private_key_bytes())
}
