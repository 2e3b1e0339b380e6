//! How calls name keys.

use bytes::Bytes;
use picnic_proto::v1::{SignRequest, VerifyRequest, verify_request};

/// A key on the server. A plain name converts into one, and means the primary version; but to the
/// calls that enable, disable and destroy, it means the whole key.
#[derive(Clone, Debug)]
pub struct KeyRef {
    pub(crate) name: String,
    pub(crate) version: u32,
    is_prehashed: bool,
}

impl KeyRef {
    /// Names one version of a key. Zero means the primary, as the plain name does.
    pub fn version(name: impl Into<String>, version: u32) -> Self {
        Self {
            name: name.into(),
            version,
            is_prehashed: false,
        }
    }

    /// Marks the input as a digest, for a key with a prehash.
    #[must_use]
    pub fn prehashed(self) -> Self {
        Self {
            is_prehashed: true,
            ..self
        }
    }

    pub(crate) fn sign_request(self, input: Bytes) -> SignRequest {
        let (message, digest) = place(input, self.is_prehashed);
        SignRequest {
            key: self.name,
            key_version: self.version,
            message,
            digest,
            preimage: Bytes::new(),
        }
    }
}

impl<Name: AsRef<str>> From<Name> for KeyRef {
    fn from(name: Name) -> Self {
        Self::version(name.as_ref(), 0)
    }
}

/// Whose signature to expect. A key's name or a [`KeyRef`] converts into one.
#[derive(Clone, Debug)]
pub struct Signatory {
    request: VerifyRequest,
    is_prehashed: bool,
}

impl Signatory {
    /// A public key in PEM, DER or raw form, which the server need not hold.
    pub fn public_key(encoded: impl Into<Bytes>) -> Self {
        let signer = Some(verify_request::Signer::PublicKey(encoded.into()));
        Self {
            request: VerifyRequest {
                signer,
                ..VerifyRequest::default()
            },
            is_prehashed: false,
        }
    }

    /// Marks the input as a digest, for a key with a prehash.
    #[must_use]
    pub fn prehashed(self) -> Self {
        Self {
            is_prehashed: true,
            ..self
        }
    }

    /// For a key's name: accepts a signature of any enabled version. The answer names the version.
    #[must_use]
    pub fn any_version(self) -> Self {
        Self {
            request: VerifyRequest {
                any_version: true,
                ..self.request
            },
            ..self
        }
    }

    /// Requires the key to be of this algorithm.
    #[must_use]
    pub fn algorithm(self, algorithm: impl Into<String>) -> Self {
        Self {
            request: VerifyRequest {
                algorithm: algorithm.into(),
                ..self.request
            },
            ..self
        }
    }

    /// Sets whether to accept an algorithm under which anyone who has seen one signature can forge.
    #[must_use]
    pub fn allow_insecure(self, allow_insecure: bool) -> Self {
        Self {
            request: VerifyRequest {
                allow_insecure,
                ..self.request
            },
            ..self
        }
    }

    pub(crate) fn verify_request(self, input: Bytes, signature: Bytes) -> VerifyRequest {
        let (message, digest) = place(input, self.is_prehashed);
        VerifyRequest {
            message,
            digest,
            signature,
            ..self.request
        }
    }
}

impl<Key: Into<KeyRef>> From<Key> for Signatory {
    fn from(key: Key) -> Self {
        let KeyRef {
            name,
            version,
            is_prehashed,
        } = key.into();
        let signer = Some(verify_request::Signer::Key(name));
        Self {
            request: VerifyRequest {
                signer,
                key_version: version,
                ..VerifyRequest::default()
            },
            is_prehashed,
        }
    }
}

/// A request's message and digest.
fn place(input: Bytes, is_prehashed: bool) -> (Bytes, Bytes) {
    if is_prehashed {
        (Bytes::new(), input)
    } else {
        (input, Bytes::new())
    }
}

/// The server refuses anything near the longest, and says what it takes.
pub(crate) fn duration(duration: std::time::Duration) -> prost_types::Duration {
    let seconds = duration.as_secs().min(u32::MAX.into()) as i64;
    prost_types::Duration {
        seconds,
        nanos: duration.subsec_nanos() as i32,
    }
}
