//! Public key files as people save them.

use picnic_scheme::{KeyError, ParameterSet, VerifyingKey};

use crate::key_info;

/// The largest public key file that is read: room for a key beside a chain of certificates.
pub const MAX_KEY_FILE_BYTES: usize = 4 << 20;

const LABEL: &str = "PUBLIC KEY";
const DER_SEQUENCE: u8 = 0x30;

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

pub(crate) fn pem(der: Vec<u8>) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(LABEL, der), config)
}

pub(crate) fn decode(bytes: &[u8], set: Option<ParameterSet>) -> Result<VerifyingKey, DecodeError> {
    if bytes.len() > MAX_KEY_FILE_BYTES {
        return Err(DecodeError::TooLarge);
    }
    let text = text(bytes);
    if text.to_ascii_uppercase().contains("-----BEGIN ") {
        return key_info::decode(&unarmor(&text)?, set);
    }
    let is_text =
        |c: char| c != char::REPLACEMENT_CHARACTER && (!c.is_control() || c.is_whitespace());
    let binary = if bytes.first() == Some(&DER_SEQUENCE) {
        key_info::decode(bytes, set)
    } else {
        decode_raw(bytes, set)
    };
    binary.map_err(|error| {
        if !text.is_empty() && text.chars().all(is_text) { DecodeError::NoPem } else { error }
    })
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

/// Reads UTF-8, or the UTF-16 that Windows PowerShell's `>` writes.
fn text(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    }
}

/// The contents of the text's one public key block.
fn unarmor(text: &str) -> Result<Vec<u8>, DecodeError> {
    // The PEM parser would take the lines above a blank one for headers, and wants capitals.
    let lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty());
    let is_boundary = |line: &str| {
        line.starts_with("-----") && line.matches("-----").count() == 2 && line.ends_with("-----")
    };
    let lines: Vec<_> = lines
        .map(|line| if is_boundary(line) { line.to_ascii_uppercase() } else { line.to_owned() })
        .collect();
    let blocks = pem::parse_many(lines.join("\n")).map_err(|error| {
        DecodeError::Pem(match error {
            pem::PemError::InvalidData(_) => "its body is not base64".to_owned(),
            _ => "its BEGIN and END lines do not match".to_owned(),
        })
    })?;
    let mut keys = blocks.iter().filter(|block| block.tag() == LABEL).map(pem::Pem::contents);
    match (keys.next(), blocks.first()) {
        (Some(key), _) if keys.all(|other| other == key) => Ok(key.to_vec()),
        (Some(_), _) => Err(DecodeError::Several),
        (None, Some(other)) => Err(DecodeError::WrongLabel(other.tag().chars().take(40).collect())),
        (None, None) => Err(DecodeError::NoPem),
    }
}
