//! Keys of any algorithm.

use picnic_scheme::{SigningKey, VerifyingKey};
use zeroize::Zeroizing;

use crate::algorithm::Family;
use crate::standard::rsa;
use crate::{
    Algorithm, DecodeError, Error, PrivateKeyError, RsaPadding, key_file, key_info,
    private_key_file, standard,
};

/// A private key, checked when it was made or read. Clones share one copy of the secret.
#[derive(Clone, Debug)]
pub struct PrivateKey(pub(crate) Private);

#[derive(Clone, Debug)]
pub(crate) enum Private {
    Picnic(SigningKey),
    Standard(standard::Private),
}

impl PrivateKey {
    /// Makes a key from the operating system's random source. An RSA key can take seconds.
    ///
    /// # Errors
    /// Fails if the algorithm leaks its key, or the random source fails.
    pub fn generate(algorithm: Algorithm) -> Result<Self, Error> {
        Ok(Self(match algorithm.family() {
            Family::Picnic(set) => Private::Picnic(SigningKey::generate(set)?),
            Family::Standard(facts) => Private::Standard(standard::Private::generate(facts)?),
        }))
    }

    /// Reads the output of [`PrivateKey::to_raw`].
    ///
    /// # Errors
    /// Fails if the bytes are not a key of `algorithm`, or the algorithm leaks its key.
    pub fn from_raw(algorithm: Algorithm, bytes: &[u8]) -> Result<Self, Error> {
        let expected = match algorithm.family() {
            Family::Picnic(set) => set,
            Family::Standard(facts) => {
                return Ok(Self(Private::Standard(standard::Private::from_raw(
                    facts, bytes,
                )?)));
            }
        };
        let key = SigningKey::from_bytes(bytes)?;
        if key.parameter_set() != expected {
            let found = key.parameter_set().identifier();
            return Err(Error::Key(
                picnic_scheme::KeyError::WrongSet { expected, found }.to_string(),
            ));
        }
        Ok(key.into())
    }

    /// The algorithm's own encoding of the key. For ML-DSA that is the seed, unless the key was
    /// read without one.
    pub fn to_raw(&self) -> Zeroizing<Vec<u8>> {
        match &self.0 {
            Private::Picnic(key) => key.to_bytes(),
            Private::Standard(key) => key.raw().clone(),
        }
    }

    /// Reads an unencrypted PKCS#8, PKCS#1 or SEC 1 file in PEM or DER form, or a raw Picnic key,
    /// as [`PublicKey::decode`] reads its files.
    ///
    /// An RSA key has the padding of PKCS#1 v1.5, unless the file says that it is for PSS.
    /// [`PrivateKey::from_raw`] gives it the other.
    ///
    /// # Errors
    /// Fails if the file is malformed or encrypted, or its algorithm does not sign here.
    pub fn decode(bytes: &[u8]) -> Result<Self, PrivateKeyError> {
        private_key_file::decode(bytes)
    }

    /// The key as unencrypted PKCS#8, in a `PRIVATE KEY` block. A line above it marks a key for PSS.
    pub fn to_pem(&self) -> Zeroizing<String> {
        private_key_file::pem(self)
    }

    /// The same key, for inputs that are SHA-256, SHA-384 or SHA-512 digests. ECDSA and RSA sign
    /// those as they are; to the other algorithms a digest is a message.
    #[must_use]
    pub fn prehashed(mut self) -> Self {
        if let Private::Standard(key) = &mut self.0 {
            key.public.is_prehashed = key.standard.signs_digests();
        }
        self
    }

    /// The same key, for a caller that itself verifies each signature before anyone sees it. A
    /// standard algorithm then does not verify it first. For picnicd; not a stable interface.
    #[doc(hidden)]
    #[must_use]
    pub fn verified_by_caller(mut self) -> Self {
        if let Private::Standard(key) = &mut self.0 {
            key.is_verified_by_caller = true;
        }
        self
    }

    /// Bytes, which may be secret, that are equal when two keys have one secret.
    ///
    /// Signing with one secret under two Picnic sets can reveal it, so a store compares a keyed
    /// hash of these. For Picnic they are the first 128 bits, which also match a secret that was
    /// padded or cut to another block size. For RSA they are the modulus, since the secret is its
    /// factors, whatever the exponents are.
    pub fn secret_identity(&self) -> Zeroizing<Vec<u8>> {
        Zeroizing::new(match &self.0 {
            Private::Picnic(_) => self.to_raw()[1..17].to_vec(),
            Private::Standard(_) => {
                let public = self.public_key();
                (public.rsa_numbers()).map_or_else(|| public.to_der(), |[n, _]| n.to_vec())
            }
        })
    }

    /// Returns the first 128 bits of the secret, whatever the algorithm, or `None` for an RSA key and
    /// for an ML-DSA key that came without its seed. Not a stable interface.
    #[doc(hidden)]
    pub fn secret_prefix(&self) -> Option<Zeroizing<Vec<u8>>> {
        Some(Zeroizing::new(self.secret()?[..16].to_vec()))
    }

    /// Returns the [`PrivateKey::secret_identity`] of every standard key that the same secret bytes
    /// would make. Not a stable interface.
    #[doc(hidden)]
    pub fn secret_aliases(&self) -> Vec<Zeroizing<Vec<u8>>> {
        let Some(secret) = self.secret() else {
            return Vec::new();
        };
        standard::STANDARDS
            .iter()
            .filter(|other| other.private_key_bytes == secret.len())
            .filter_map(|other| Self::from_raw(other.algorithm, &secret).ok())
            .map(|alias| alias.secret_identity())
            .collect()
    }

    /// Returns the random bytes that the key was made from, if it still has them.
    fn secret(&self) -> Option<Zeroizing<Vec<u8>>> {
        let raw = self.to_raw();
        match &self.0 {
            // A raw Picnic key is an identifier and three blocks, of which the secret is the first.
            Private::Picnic(_) => Some(Zeroizing::new(raw[1..][..raw.len() / 3].to_vec())),
            Private::Standard(key) if key.standard.is_rsa() => None,
            Private::Standard(key) if raw.len() != key.standard.private_key_bytes => None,
            Private::Standard(_) => {
                // A P-256 scalar is a P-384 scalar too, with 16 zeros in front.
                let shorter = raw.strip_prefix(&[0; 16]).filter(|rest| rest.len() == 32);
                Some(Zeroizing::new(shorter.unwrap_or(&raw).to_vec()))
            }
        }
    }

    /// The key's algorithm.
    pub fn algorithm(&self) -> Algorithm {
        match &self.0 {
            Private::Picnic(key) => Algorithm::Picnic(key.parameter_set()),
            Private::Standard(key) => key.standard.algorithm,
        }
    }

    /// The public key.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(match &self.0 {
            Private::Picnic(key) => Public::Picnic(key.verifying_key().clone()),
            Private::Standard(key) => Public::Standard(key.public.clone()),
        })
    }
}

impl From<SigningKey> for PrivateKey {
    fn from(key: SigningKey) -> Self {
        Self(Private::Picnic(key))
    }
}

/// A public key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PublicKey(pub(crate) Public);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Public {
    Picnic(VerifyingKey),
    Standard(standard::Public),
}

impl PublicKey {
    /// Reads a key in PEM, DER or raw form, which it tells apart by itself.
    ///
    /// PEM may have any line endings, a byte order mark, UTF-16 encoding and text around it. With
    /// `algorithm`, the key must be one of that algorithm. Without, a raw key must be Picnic's or
    /// RSA's, and an RSA key has the padding of PKCS#1 v1.5, unless its identifier is that of PSS.
    ///
    /// # Errors
    /// Fails if the file holds no public key of a known algorithm, or holds one of another
    /// algorithm than the one given.
    pub fn decode(bytes: &[u8], algorithm: Option<Algorithm>) -> Result<Self, DecodeError> {
        key_file::decode(bytes, algorithm)
    }

    /// Reads the output of [`PublicKey::to_der`], and nothing else.
    ///
    /// # Errors
    /// Fails if the bytes are not a `SubjectPublicKeyInfo` of a known algorithm.
    pub fn from_der(der: &[u8]) -> Result<Self, DecodeError> {
        key_info::decode(der, None)
    }

    /// Reads the output of [`PublicKey::to_raw`].
    ///
    /// # Errors
    /// Fails if the bytes are not a key of `algorithm`.
    pub fn from_raw(algorithm: Algorithm, bytes: &[u8]) -> Result<Self, DecodeError> {
        key_file::decode_raw(bytes, Some(algorithm))
    }

    /// Returns the RSA key that has this modulus and exponent, both big-endian.
    ///
    /// # Errors
    /// Fails if they are not those of a key of 2,048, 3,072 or 4,096 bits.
    pub fn from_rsa_numbers(padding: RsaPadding, numbers: [&[u8]; 2]) -> Result<Self, DecodeError> {
        key_file::decode_rsa(
            &rsa::raw_public_key(numbers).unwrap_or_default(),
            padding,
            None,
        )
    }

    /// Returns the modulus and the exponent of an RSA key, big-endian and without leading zeros.
    pub fn rsa_numbers(&self) -> Option<[&[u8]; 2]> {
        match &self.0 {
            Public::Standard(key) if key.algorithm.rsa_padding().is_some() => {
                rsa::public_numbers(&key.raw)
            }
            Public::Standard(_) | Public::Picnic(_) => None,
        }
    }

    /// Returns the same key for PSS, if it is one for PKCS#1 v1.5. The two have the same files, so
    /// a key that was read without an algorithm may be either.
    pub fn pss_twin(&self) -> Option<Self> {
        let Algorithm::Rsa(RsaPadding::Pkcs1, size) = self.algorithm() else {
            return None;
        };
        Self::from_raw(Algorithm::Rsa(RsaPadding::Pss, size), &self.to_raw()).ok()
    }

    /// The algorithm's own encoding of the key.
    pub fn to_raw(&self) -> Vec<u8> {
        match &self.0 {
            Public::Picnic(key) => key.as_bytes().to_vec(),
            Public::Standard(key) => key.raw.to_vec(),
        }
    }

    /// The key as an X.509 `SubjectPublicKeyInfo`.
    pub fn to_der(&self) -> Vec<u8> {
        key_info::encode(self)
    }

    /// [`PublicKey::to_der`] in a `PUBLIC KEY` block.
    pub fn to_pem(&self) -> String {
        key_file::pem(&self.to_der())
    }

    /// Returns the same key for inputs that are digests. See [`PrivateKey::prehashed`].
    #[must_use]
    pub fn prehashed(mut self) -> Self {
        if let Public::Standard(key) = &mut self.0 {
            key.is_prehashed = match key.algorithm.family() {
                Family::Standard(standard) => standard.signs_digests(),
                Family::Picnic(_) => false,
            };
        }
        self
    }

    /// The key's algorithm.
    pub fn algorithm(&self) -> Algorithm {
        match &self.0 {
            Public::Picnic(key) => Algorithm::Picnic(key.parameter_set()),
            Public::Standard(key) => key.algorithm,
        }
    }
}

impl From<VerifyingKey> for PublicKey {
    fn from(key: VerifyingKey) -> Self {
        Self(Public::Picnic(key))
    }
}
