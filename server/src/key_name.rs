//! Key names.

use std::fmt;

use picnic_proto::v1::ErrorReason;

use crate::error::ApiError;

const MAX_LEN: usize = 128;

/// A name that is safe in logs, URLs and file names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeyName(String);

impl KeyName {
    pub fn new(text: &str) -> Result<Self, ApiError> {
        let is_allowed = |c: &char| c.is_ascii_alphanumeric() || ".-_".contains(*c);
        let problem = if text.is_empty() {
            "is empty".to_owned()
        } else if text.len() > MAX_LEN {
            format!("is {} bytes long", text.len())
        } else if let Some(bad) = text.chars().find(|c| !is_allowed(c)) {
            format!("contains {bad:?}")
        } else if !text.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            format!("starts with {:?}", &text[..1])
        } else {
            return Ok(Self(text.to_owned()));
        };
        let rule = "ASCII letters, digits, '.', '_' and '-', starting with a letter or a digit";
        Err(ApiError::new(
            ErrorReason::InvalidKeyName,
            format!("the key name {problem}; use 1 to {MAX_LEN} {rule}"),
        ))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for KeyName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
