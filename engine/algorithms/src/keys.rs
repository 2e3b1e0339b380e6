//! Keys of any algorithm.

use picnic_scheme::{SigningKey, VerifyingKey};
use zeroize::Zeroizing;

use crate::{Algorithm, DecodeError, Error, PrivateKeyError, key_file, key_info, private_key_file};

/// A private key, checked when it was made or read. Clones share one copy of the secret.
#[derive(Clone, Debug)]
pub struct PrivateKey(pub(crate) SigningKey);

impl PrivateKey {
    /// Makes a key from the operating system's random source.
    pub fn generate(algorithm: Algorithm) -> Result<Self, Error> {
        SigningKey::generate(algorithm.set()).map(Self)
    }

    /// Reads the output of [`PrivateKey::to_raw`].
    pub fn from_raw(algorithm: Algorithm, bytes: &[u8]) -> Result<Self, Error> {
        let (key, expected) = (SigningKey::from_bytes(bytes)?, algorithm.set());
        if key.parameter_set() != expected {
            let found = key.parameter_set().identifier();
            return Err(picnic_scheme::KeyError::WrongSet { expected, found }.into());
        }
        Ok(Self(key))
    }

    /// The algorithm's own encoding of the key.
    pub fn to_raw(&self) -> Zeroizing<Vec<u8>> {
        self.0.to_bytes()
    }

    /// Reads an unencrypted PKCS#8 file in PEM or DER form, or a raw key, as [`PublicKey::decode`]
    /// reads its files.
    pub fn decode(bytes: &[u8]) -> Result<Self, PrivateKeyError> {
        private_key_file::decode(bytes).map(Self)
    }

    /// The key as unencrypted PKCS#8, in a `PRIVATE KEY` block.
    pub fn to_pem(&self) -> Zeroizing<String> {
        private_key_file::pem(&self.0)
    }

    /// Secret bytes that are equal when two keys, of any algorithms, have one secret.
    ///
    /// Signing with one secret under two Picnic sets can reveal it, so a store compares a keyed
    /// hash of these. They are the first 128 bits, which also match a secret that was padded or cut
    /// to another block size.
    pub fn secret_identity(&self) -> Zeroizing<Vec<u8>> {
        Zeroizing::new(self.to_raw()[1..17].to_vec())
    }

    /// The key's algorithm.
    pub fn algorithm(&self) -> Algorithm {
        Algorithm::Picnic(self.0.parameter_set())
    }

    /// The public key.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().clone())
    }
}

impl From<SigningKey> for PrivateKey {
    fn from(key: SigningKey) -> Self {
        Self(key)
    }
}

/// A public key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PublicKey(pub(crate) VerifyingKey);

impl PublicKey {
    /// Reads a key in PEM, DER or raw form, which it tells apart by itself.
    ///
    /// PEM may have any line endings, a byte order mark, UTF-16 encoding and text around it. With
    /// `algorithm`, the key must be one of that algorithm.
    pub fn decode(bytes: &[u8], algorithm: Option<Algorithm>) -> Result<Self, DecodeError> {
        key_file::decode(bytes, algorithm.map(Algorithm::set)).map(Self)
    }

    /// Reads the output of [`PublicKey::to_raw`].
    pub fn from_raw(algorithm: Algorithm, bytes: &[u8]) -> Result<Self, DecodeError> {
        key_file::decode_raw(bytes, Some(algorithm.set())).map(Self)
    }

    /// The algorithm's own encoding of the key.
    pub fn to_raw(&self) -> Vec<u8> {
        self.0.as_bytes().to_vec()
    }

    /// The key as an X.509 `SubjectPublicKeyInfo`.
    pub fn to_der(&self) -> Vec<u8> {
        key_info::encode(&self.0)
    }

    /// [`PublicKey::to_der`] in a `PUBLIC KEY` block.
    pub fn to_pem(&self) -> String {
        key_file::pem(&self.to_der())
    }

    /// The key's algorithm.
    pub fn algorithm(&self) -> Algorithm {
        Algorithm::Picnic(self.0.parameter_set())
    }
}

impl From<VerifyingKey> for PublicKey {
    fn from(key: VerifyingKey) -> Self {
        Self(key)
    }
}
