//! Private keys in transit: HPKE (RFC 9180) over X-Wing, which is ML-KEM-768 and X25519 together.
//! `docs/formats.md` has the format.

use std::fmt;

use hpke::aead::ChaCha20Poly1305;
use hpke::kdf::HkdfSha256;
use hpke::kem::XWing;
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable};
use picnic_simd::Cpu;
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::{Prehash, PrivateKey, PrivateKeyError, armor, private_key_file};

const WRAPPING_LABEL: &str = "PICNIC WRAPPING KEY";
const WRAPPED_LABEL: &str = "PICNIC WRAPPED KEY";
const MAGIC: [u8; 8] = *b"PICNICWK";
/// The first format, which every release reads.
const PLAIN_FORMAT: u8 = 1;
/// The same layout, for a key that signs only for a CA. A release that would drop this limit
/// refuses the format.
const CA_ONLY_FORMAT: u8 = 2;
const ID_BYTES: usize = 8;
/// The magic number, the format, the prehash's digest length, whether it is exportable, and the
/// recipient's ID.
const HEADER_BYTES: usize = MAGIC.len() + 3 + ID_BYTES;

type Encapsulated = <XWing as Kem>::EncappedKey;

/// Why a key cannot be wrapped or unwrapped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WrapError {
    /// The bytes are not a wrapping key.
    #[error("it is not a wrapping key ({0}); get one with `picnic key wrapping-key`")]
    NotWrappingKey(String),
    /// The bytes are not a wrapped key.
    #[error("it is not a wrapped key ({0}); wrap the key, or export it again")]
    NotWrapped(String),
    /// A later release wrote it.
    #[error("it has format {0}, from a later release; upgrade")]
    LaterFormat(u8),
    /// It was wrapped to another key.
    #[error(
        "it was wrapped for another server, or before its master key was rotated; wrap it again \
         with the current wrapping key"
    )]
    OtherRecipient,
    /// It was changed or cut short.
    #[error("it is damaged; wrap or export the key again")]
    Damaged,
    /// What it holds is not a key that can sign.
    #[error(transparent)]
    Contents(#[from] PrivateKeyError),
    /// The random source failed.
    #[error("the random source failed: {0}")]
    Randomness(String),
}

/// What is bound to a wrapped key, so that whoever imports it cannot change it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyTerms {
    /// The hash whose digests it signs, if it does not sign messages.
    pub prehash: Option<Prehash>,
    /// Whether it may be imported as an exportable key.
    pub exportable: bool,
    /// Whether it signs only for a CA.
    pub ca_only: bool,
}

impl KeyTerms {
    /// Returns the terms of a key that any caller with a grant may sign with.
    pub fn new(prehash: Option<Prehash>, exportable: bool) -> Self {
        Self {
            prehash,
            exportable,
            ca_only: false,
        }
    }

    /// Sets whether the key signs only for a CA.
    #[must_use]
    pub fn ca_only(self, ca_only: bool) -> Self {
        Self { ca_only, ..self }
    }
}

/// The public key to which private keys are wrapped.
#[derive(Clone)]
pub struct WrappingKey(<XWing as Kem>::PublicKey);

impl WrappingKey {
    /// Reads the output of [`WrappingKey::to_pem`], or the bytes in it.
    ///
    /// # Errors
    /// Fails if the file holds no X-Wing public key.
    pub fn decode(file: &[u8]) -> Result<Self, WrapError> {
        let refuse = |cause: &dyn fmt::Display| WrapError::NotWrappingKey(cause.to_string());
        let bytes = armor::decode(file, WRAPPING_LABEL).map_err(|problem| refuse(&problem))?;
        Deserializable::from_bytes(&bytes)
            .map(Self)
            .map_err(|_| refuse(&"it is no X-Wing public key"))
    }

    /// The key in a `PICNIC WRAPPING KEY` block.
    pub fn to_pem(&self) -> String {
        armor::encode(WRAPPING_LABEL, &self.0.to_bytes())
    }

    /// The SHA-256 of the key.
    pub fn fingerprint(&self) -> [u8; 32] {
        Sha256::digest(self.0.to_bytes()).into()
    }

    /// Encrypts `key` into a `PICNIC WRAPPED KEY` block.
    ///
    /// # Errors
    /// Fails if HPKE refuses the wrapping key.
    ///
    /// # Panics
    /// If the operating system's random source fails.
    pub fn wrap(&self, key: &PrivateKey, terms: KeyTerms) -> Result<String, WrapError> {
        let digest_bytes = terms.prehash.map_or(0, Prehash::digest_bytes) as u8;
        let format = if terms.ca_only {
            CA_ONLY_FORMAT
        } else {
            PLAIN_FORMAT
        };
        let header = [
            &MAGIC[..],
            &[format, digest_bytes, terms.exportable.into()],
            &self.fingerprint()[..ID_BYTES],
        ]
        .concat();
        let sealed = Cpu::scrubbed(|| {
            let contents = private_key_file::der(key);
            hpke::single_shot_seal::<ChaCha20Poly1305, HkdfSha256, XWing>(
                &OpModeS::Base,
                &self.0,
                &header,
                &contents,
                &[],
            )
        });
        let (encapsulated, ciphertext) =
            sealed.map_err(|error| WrapError::NotWrappingKey(error.to_string()))?;
        Ok(armor::encode(
            WRAPPED_LABEL,
            &[&header, &encapsulated.to_bytes()[..], &ciphertext].concat(),
        ))
    }
}

impl fmt::Debug for WrappingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WrappingKey").finish_non_exhaustive()
    }
}

/// The private half of a [`WrappingKey`].
pub struct UnwrappingKey {
    private: <XWing as Kem>::PrivateKey,
    public: WrappingKey,
}

impl UnwrappingKey {
    /// Makes a key from the operating system's random source.
    ///
    /// # Errors
    /// Fails if the random source does.
    pub fn generate() -> Result<Self, WrapError> {
        let mut seed = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *seed).map_err(|error| WrapError::Randomness(error.to_string()))?;
        Ok(Self::derive(&seed))
    }

    /// Derives a key from a secret, random `seed`. The same seed always gives the same key.
    pub fn derive(seed: &[u8; 32]) -> Self {
        let (private, public) = Cpu::scrubbed(|| XWing::derive_keypair(seed));
        Self {
            private,
            public: WrappingKey(public),
        }
    }

    /// The key that senders use.
    pub fn wrapping_key(&self) -> &WrappingKey {
        &self.public
    }

    /// Whether `file` is meant as a wrapped key, and so needs no wrapping.
    pub fn is_wrapped(file: &[u8]) -> bool {
        file.starts_with(&MAGIC)
            || armor::text(file)
                .to_ascii_uppercase()
                .contains(WRAPPED_LABEL)
    }

    /// Decrypts the output of [`WrappingKey::wrap`], or the bytes in it.
    ///
    /// # Errors
    /// Fails if the file is damaged, was wrapped to another key, has a later format, or holds no
    /// key that can sign.
    pub fn open(&self, file: &[u8]) -> Result<(PrivateKey, KeyTerms), WrapError> {
        let bytes = armor::decode(file, WRAPPED_LABEL)
            .map_err(|problem| WrapError::NotWrapped(problem.to_string()))?;
        if !bytes.starts_with(&MAGIC) {
            return Err(WrapError::NotWrapped(
                "it does not start with PICNICWK".to_owned(),
            ));
        }
        let (header, body) = bytes
            .split_first_chunk::<HEADER_BYTES>()
            .ok_or(WrapError::Damaged)?;
        let [
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            _,
            format,
            digest_bytes,
            exportable,
            id @ ..,
        ] = *header;
        if format > CA_ONLY_FORMAT {
            return Err(WrapError::LaterFormat(format));
        }
        if id != self.public.fingerprint()[..ID_BYTES] {
            return Err(WrapError::OtherRecipient);
        }
        let prehash = Prehash::ALL
            .into_iter()
            .find(|hash| hash.digest_bytes() == digest_bytes.into());
        let open = || {
            let (encapsulated, ciphertext) = body.split_at_checked(Encapsulated::size())?;
            let encapsulated = Encapsulated::from_bytes(encapsulated).ok()?;
            hpke::single_shot_open::<ChaCha20Poly1305, HkdfSha256, XWing>(
                &OpModeR::Base,
                &self.private,
                &encapsulated,
                header,
                ciphertext,
                &[],
            )
            .ok()
        };
        let is_known =
            format >= PLAIN_FORMAT && exportable <= 1 && (prehash.is_some() || digest_bytes == 0);
        let contents = Cpu::scrubbed(open)
            .map(Zeroizing::new)
            .filter(|_| is_known)
            .ok_or(WrapError::Damaged)?;
        Ok((
            private_key_file::decode_der(&contents)?,
            KeyTerms::new(prehash, exportable == 1).ca_only(format == CA_ONLY_FORMAT),
        ))
    }
}

impl fmt::Debug for UnwrappingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UnwrappingKey").finish_non_exhaustive()
    }
}
