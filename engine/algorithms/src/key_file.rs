//! Public key files as people save them.

use picnic_scheme::{KeyError, ParameterSet, VerifyingKey};

use crate::{armor, key_info};

/// The largest key file that is read: room for a key beside a chain of certificates.
pub const MAX_KEY_FILE_BYTES: usize = 4 << 20;

const LABEL: &str = "PUBLIC KEY";
pub(crate) const DER_SEQUENCE: u8 = 0x30;

/// Why bytes are not a public key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// There are more than [`MAX_KEY_FILE_BYTES`].
    #[error("it is over {MAX_KEY_FILE_BYTES} bytes, far too large for a public key")]
    TooLarge,
    /// It is text, with no complete PEM block.
    #[error(
        "it is text without a complete PEM block; keep the -----BEGIN PUBLIC KEY----- and -----END PUBLIC KEY----- lines"
    )]
    NoPem,
    /// A PEM block is damaged.
    #[error("its PEM block is damaged ({0}); copy the key again")]
    Pem(String),
    /// The PEM block holds something else.
    #[error("it holds a {0:?} block; pass a PUBLIC KEY block")]
    WrongLabel(String),
    /// There are several different keys.
    #[error("it holds more than one public key; keep only the one to use")]
    Several,
    /// The DER is not a `SubjectPublicKeyInfo` of the expected form.
    #[error("it is not a well-formed SubjectPublicKeyInfo ({0}); export the public key again")]
    Der(String),
    /// The key is of an algorithm that is not supported.
    #[error("its algorithm, OID {0}, is not supported; pass a Picnic key")]
    UnknownOid(String),
    /// The key follows the Open Quantum Safe convention.
    #[error("it is a Picnic key in the Open Quantum Safe encoding; pass the raw key inside it")]
    OpenQuantumSafe,
    /// The raw key is malformed.
    #[error("{0}; pass a public key in PEM, DER or raw form")]
    Raw(KeyError),
}

pub(crate) fn pem(der: &[u8]) -> String {
    armor::encode(LABEL, der)
}

impl From<armor::Problem> for DecodeError {
    fn from(problem: armor::Problem) -> Self {
        match problem {
            armor::Problem::TooLarge => Self::TooLarge,
            armor::Problem::Incomplete => Self::NoPem,
            armor::Problem::Damaged(cause) => Self::Pem(cause.to_owned()),
            armor::Problem::WrongLabel(label) => Self::WrongLabel(label),
            armor::Problem::Several => Self::Several,
        }
    }
}

pub(crate) fn decode(bytes: &[u8], set: Option<ParameterSet>) -> Result<VerifyingKey, DecodeError> {
    let bytes = match armor::decode(bytes, LABEL) {
        // A raw key can happen to be all text.
        Err(armor::Problem::Incomplete) => {
            return decode_raw(bytes, set).or(Err(DecodeError::NoPem));
        }
        contents => contents?,
    };
    if bytes.first() == Some(&DER_SEQUENCE) {
        key_info::decode(&bytes, set)
    } else {
        decode_raw(&bytes, set)
    }
}

pub(crate) fn decode_raw(
    raw: &[u8],
    set: Option<ParameterSet>,
) -> Result<VerifyingKey, DecodeError> {
    let key = match set {
        Some(set) => VerifyingKey::from_bytes_of(set, raw),
        None => VerifyingKey::from_bytes(raw),
    };
    key.map_err(DecodeError::Raw)
}
