//! Public key files as people save them.

use picnic_scheme::VerifyingKey;

use crate::algorithm::Family;
use crate::keys::Public;
use crate::standard::rsa;
use crate::{Algorithm, PublicKey, RsaPadding, armor, key_info, standard};

/// The largest key file that is read: room for a key beside a chain of certificates.
pub const MAX_KEY_FILE_BYTES: usize = 4 << 20;

const LABEL: &str = "PUBLIC KEY";
const PKCS1_LABEL: &str = "RSA PUBLIC KEY";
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
        "it is text without a complete PEM block; keep the -----BEGIN PUBLIC KEY----- and \
         -----END PUBLIC KEY----- lines"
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
    #[error(
        "its algorithm, OID {0}, is not supported; pass a key of one that `picnic algorithms` \
         lists"
    )]
    UnknownOid(String),
    /// The key follows the Open Quantum Safe convention.
    #[error("it is a Picnic key in the Open Quantum Safe encoding; pass the raw key inside it")]
    OpenQuantumSafe,
    /// The raw key is malformed.
    #[error("{0}; pass a public key in PEM or DER form, or a raw one and its algorithm")]
    Raw(String),
    /// The RSA key is malformed, or of a kind that is not supported.
    #[error("{0}; use another key")]
    Rsa(String),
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

pub(crate) fn decode(bytes: &[u8], expected: Option<Algorithm>) -> Result<PublicKey, DecodeError> {
    // A raw key can happen to be all text, or to start as DER does. No other form has its length.
    if expected.is_some_and(|algorithm| algorithm.public_key_bytes() == bytes.len()) {
        return decode_raw(bytes, expected);
    }
    let bytes = match armor::decode_any(bytes, &[LABEL, PKCS1_LABEL]) {
        Err(armor::Problem::Incomplete) => {
            return decode_raw(bytes, expected).or(Err(DecodeError::NoPem));
        }
        contents => contents?,
    };
    if rsa::public_numbers(&bytes).is_some() {
        decode_rsa(&bytes, RsaPadding::Pkcs1, expected)
    } else if bytes.first() == Some(&DER_SEQUENCE) {
        key_info::decode(&bytes, expected)
    } else {
        decode_raw(&bytes, expected)
    }
}

/// `implied` is the padding that the file suggests. A key that is not marked for PSS suits both.
pub(crate) fn decode_rsa(
    raw: &[u8],
    implied: RsaPadding,
    expected: Option<Algorithm>,
) -> Result<PublicKey, DecodeError> {
    let padding = match implied {
        RsaPadding::Pkcs1 => expected.and_then(Algorithm::rsa_padding).unwrap_or(implied),
        RsaPadding::Pss => implied,
    };
    let found = rsa::of_public_key(raw, padding).map_err(DecodeError::Rsa)?;
    match expected {
        Some(expected) if expected != found => Err(DecodeError::Rsa(format!(
            "it is a key of {found}, not of {expected}"
        ))),
        _ => decode_raw(raw, Some(found)),
    }
}

pub(crate) fn decode_raw(
    raw: &[u8],
    expected: Option<Algorithm>,
) -> Result<PublicKey, DecodeError> {
    let key = match expected.map(Algorithm::family) {
        Some(Family::Standard(facts)) => {
            let key = standard::Public::new(facts, raw).map_err(DecodeError::Raw)?;
            return Ok(PublicKey(Public::Standard(key)));
        }
        Some(Family::Picnic(set)) => VerifyingKey::from_bytes_of(set, raw),
        None => VerifyingKey::from_bytes(raw),
    };
    key.map(PublicKey::from)
        .map_err(|error| DecodeError::Raw(error.to_string()))
}
