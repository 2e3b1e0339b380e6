//! The master key, and the keys that are derived from it.

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use hkdf::Hkdf;
use hmac::{Hmac, Mac};
use picnic_simd::Cpu;
use sha2::Sha256;
use zeroize::Zeroizing;

use crate::error::StoreError;

/// Long enough to be drawn at random without counting.
const NONCE_BYTES: usize = 24;

/// 256 random bits. They are on the heap, so that moving them leaves no copy.
#[derive(Clone)]
pub struct Secret(Box<Zeroizing<[u8; 32]>>);

impl Secret {
    /// Draws a new secret.
    ///
    /// # Errors
    /// Fails if the random source does.
    pub fn generate() -> Result<Self, getrandom::Error> {
        let mut secret = Self(Box::default());
        getrandom::fill(&mut **secret.0)?;
        Ok(secret)
    }

    /// Copies a secret, or returns `None` unless there are 32 bytes.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut secret = Self(Box::default());
        (bytes.len() == secret.0.len()).then(|| secret.0.copy_from_slice(bytes))?;
        Some(secret)
    }

    /// Returns the secret's bytes.
    pub fn bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// Derives a secret for one purpose, by HKDF-SHA-256 with no salt.
    pub fn derive(&self, purpose: &str) -> Self {
        let mut key = Self(Box::default());
        Cpu::scrubbed(|| {
            Hkdf::<Sha256>::new(None, self.bytes()).expand(purpose.as_bytes(), &mut **key.0)
        })
        .expect("one block");
        key
    }

    /// Starts an HMAC-SHA-256 under this secret.
    pub fn hmac(&self) -> Hmac<Sha256> {
        Hmac::new_from_slice(self.bytes()).expect("any length fits")
    }
}

/// A MAC in two halves. One is stored with its row. The other stays secret, so that nobody can find
/// a set of old rows with the same sum as the true ones.
#[derive(Clone, Copy)]
pub struct Tag {
    pub stored: [u8; 16],
    pub summand: u128,
}

/// The key that seals every secret and authenticates every record.
pub struct MasterKey {
    /// The secret from which the other keys are derived.
    pub secret: Secret,
    sealing: Secret,
    authentication: Box<Hmac<Sha256>>,
}

impl MasterKey {
    /// Derives the sealing and authentication keys from `secret`.
    pub fn new(secret: Secret) -> Self {
        Self {
            sealing: secret.derive("picnicd v1 sealing"),
            authentication: Cpu::scrubbed(|| {
                Box::new(secret.derive("picnicd v1 authentication").hmac())
            }),
            secret,
        }
    }

    /// Encrypts a secret as `nonce ‖ ciphertext ‖ tag`, which opens only in the record `name`.
    ///
    /// # Errors
    /// Fails if the random source does.
    pub fn seal(&self, secret: &[u8], name: &str) -> Result<Vec<u8>, StoreError> {
        let mut nonce = XNonce::default();
        getrandom::fill(&mut nonce)?;
        let payload = Payload {
            msg: secret,
            aad: name.as_bytes(),
        };
        let sealed = Cpu::scrubbed(|| self.cipher().encrypt(&nonce, payload));
        Ok([
            &nonce[..],
            &sealed.expect("a key is far below the cipher's limit"),
        ]
        .concat())
    }

    /// Decrypts the secret of the record `name`.
    ///
    /// # Errors
    /// Fails if it was sealed under another key or name, or was altered.
    pub fn open(&self, sealed: &[u8], name: &str) -> Result<Zeroizing<Vec<u8>>, StoreError> {
        let open = || {
            let (nonce, ciphertext) = sealed.split_first_chunk::<NONCE_BYTES>()?;
            let payload = Payload {
                msg: ciphertext,
                aad: name.as_bytes(),
            };
            self.cipher()
                .decrypt(nonce.into(), payload)
                .ok()
                .map(Zeroizing::new)
        };
        Cpu::scrubbed(open).ok_or_else(|| StoreError::in_record(name, "fails authentication"))
    }

    /// Authenticates a list of fields. The caller runs it under [`Cpu::scrubbed`], once for many.
    pub(crate) fn tag(&self, fields: &[&[u8]]) -> Tag {
        let mut mac = (*self.authentication).clone();
        for field in fields {
            mac.update(&(field.len() as u64).to_be_bytes());
            mac.update(field);
        }
        let digest = mac.finalize().into_bytes();
        let halves = digest.as_chunks().0;
        Tag {
            stored: halves[0],
            summand: u128::from_be_bytes(halves[1]),
        }
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(self.sealing.bytes().into())
    }
}
