//! Names that are safe in logs, URLs and file names.

use std::fmt;
use std::sync::Arc;

use crate::error::ApiError;
use crate::reason::ErrorReason;

/// The name of a key or of a CA. Grants treat the two alike.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeyName(String);

impl KeyName {
    /// Checks a name.
    ///
    /// # Errors
    /// Fails unless it is 1 to 128 ASCII letters, digits, `.`, `_` and `-`, and starts with a
    /// letter or a digit.
    pub fn new(text: &str) -> Result<Self, ApiError> {
        check("key name", text, 128, "")
            .map_err(|problem| ApiError::new(ErrorReason::InvalidKeyName, problem))?;
        Ok(Self(text.to_owned()))
    }

    /// Returns the name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for KeyName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// 64 characters is the most that a certificate's common name can have.
pub(crate) fn check_identity(text: &str) -> Result<(), ApiError> {
    check("identity's name", text, 64, "@").map_err(ApiError::invalid)
}

/// Returns the name under which a caller takes its share of the workers and of memory. All callers
/// of one kind, such as `acme:…`, have one share, since anyone may be able to add more of them.
pub(crate) fn share_name(caller: &Arc<str>) -> Arc<str> {
    match caller.find(':') {
        Some(colon) => caller[..=colon].into(),
        None => caller.clone(),
    }
}

pub(crate) fn check_trust_rule(text: &str) -> Result<(), ApiError> {
    check("trust rule's name", text, 64, "").map_err(ApiError::invalid)
}

pub(crate) fn check_label(text: &str) -> Result<(), ApiError> {
    check("label's name", text, 63, "").map_err(ApiError::invalid)
}

/// The names of certificate profiles take any letter case, and `_` or `-`.
pub(crate) fn normal_profile_name(name: &str) -> String {
    name.trim().to_ascii_lowercase().replace('_', "-")
}

pub(crate) fn check_profile(text: &str) -> Result<(), ApiError> {
    check("profile's name", text, 63, "").map_err(ApiError::invalid)
}

/// A caller's text in a message: cut short, quoted and escaped.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(100).collect::<String>())
}

fn check(what: &str, text: &str, max_len: usize, extra: &str) -> Result<(), String> {
    let is_allowed =
        |c: &char| c.is_ascii_alphanumeric() || "._-".contains(*c) || extra.contains(*c);
    let problem = if text.is_empty() {
        "is empty".to_owned()
    } else if text.len() > max_len {
        format!("is {} bytes long", text.len())
    } else if let Some(bad) = text.chars().find(|c| !is_allowed(c)) {
        format!("contains {bad:?}")
    } else if !text.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        format!("starts with {:?}", &text[..1])
    } else {
        return Ok(());
    };
    let extra: String = extra.chars().map(|c| format!("'{c}', ")).collect();
    Err(format!(
        "the {what} {problem}; use 1 to {max_len} ASCII letters, digits, {extra}'.', '_' and '-', \
         starting with a letter or a digit"
    ))
}
