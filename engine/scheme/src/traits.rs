//! RustCrypto's `signature` traits.

use std::fmt;

use signature::rand_core::TryCryptoRng;
use signature::{KeypairRef, RandomizedSigner, SignatureEncoding, Signer, Verifier};

use crate::{Engine, Inline, SigningKey, VerifyingKey};

/// A signature as the specification serializes it, with no framing.
///
/// Any bytes convert into one: only a key's set says whether they are well formed.
#[derive(Clone, PartialEq, Eq)]
pub struct Signature(Vec<u8>);

impl fmt::Debug for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Signature({} bytes)", self.0.len())
    }
}

impl AsRef<[u8]> for Signature {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for Signature {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }
}

impl From<Vec<u8>> for Signature {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl From<Signature> for Vec<u8> {
    fn from(signature: Signature) -> Self {
        signature.0
    }
}

impl SignatureEncoding for Signature {
    type Repr = Vec<u8>;

    fn encoded_len(&self) -> usize {
        self.0.len()
    }
}

/// Hedges with the operating system's random source.
impl Signer<Signature> for SigningKey {
    fn try_sign(&self, message: &[u8]) -> Result<Signature, signature::Error> {
        self.try_sign_with_rng(&mut getrandom::SysRng, message)
    }
}

impl RandomizedSigner<Signature> for SigningKey {
    fn try_sign_with_rng<R: TryCryptoRng + ?Sized>(
        &self,
        rng: &mut R,
        message: &[u8],
    ) -> Result<Signature, signature::Error> {
        let mut results = Engine::best().sign_batch_with_rng(&[(self, message)], &Inline, rng);
        results.remove(0).map_err(signature::Error::from_source)
    }
}

impl Verifier<Signature> for VerifyingKey {
    fn verify(&self, message: &[u8], signature: &Signature) -> Result<(), signature::Error> {
        Engine::best()
            .verify(self, message, &signature.0)
            .map_err(|_| signature::Error::new())
    }
}

impl AsRef<VerifyingKey> for SigningKey {
    fn as_ref(&self) -> &VerifyingKey {
        self.verifying_key()
    }
}

impl KeypairRef for SigningKey {
    type VerifyingKey = VerifyingKey;
}
