//! How calls name keys.

use bytes::Bytes;
use picnic_proto::v1::{SignRequest, VerifyRequest, verify_request};

/// A key on the server. A plain name converts into one, and means the primary version.
#[derive(Clone, Debug)]
pub struct KeyRef {
    pub(crate) name: String,
    pub(crate) version: u32,
}

impl KeyRef {
    /// One version of a key; zero means the primary.
    pub fn version(name: impl Into<String>, version: u32) -> Self {
        Self { name: name.into(), version }
    }

    pub(crate) fn sign_request(self, message: Bytes) -> SignRequest {
        SignRequest { key: self.name, key_version: self.version, message }
    }
}

impl<Name: AsRef<str>> From<Name> for KeyRef {
    fn from(name: Name) -> Self {
        Self::version(name.as_ref(), 0)
    }
}

/// Whose signature to expect. A key's name or a [`KeyRef`] converts into one.
#[derive(Clone, Debug)]
pub struct Signer(VerifyRequest);

impl Signer {
    /// A public key in PEM, DER or raw form, which the server need not hold.
    pub fn public_key(encoded: impl Into<Bytes>) -> Self {
        let signer = Some(verify_request::Signer::PublicKey(encoded.into()));
        Self(VerifyRequest { signer, ..VerifyRequest::default() })
    }

    /// Requires the key to be of this algorithm.
    #[must_use]
    pub fn algorithm(self, algorithm: impl Into<String>) -> Self {
        Self(VerifyRequest { algorithm: algorithm.into(), ..self.0 })
    }

    /// Whether to accept an algorithm under which anyone who has seen one signature can forge.
    #[must_use]
    pub fn allow_insecure(self, allow_insecure: bool) -> Self {
        Self(VerifyRequest { allow_insecure, ..self.0 })
    }

    pub(crate) fn verify_request(self, message: Bytes, signature: Bytes) -> VerifyRequest {
        VerifyRequest { message, signature, ..self.0 }
    }
}

impl<Key: Into<KeyRef>> From<Key> for Signer {
    fn from(key: Key) -> Self {
        let KeyRef { name, version } = key.into();
        let signer = Some(verify_request::Signer::Key(name));
        Self(VerifyRequest { signer, key_version: version, ..VerifyRequest::default() })
    }
}
