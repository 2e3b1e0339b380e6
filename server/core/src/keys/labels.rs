//! A key's labels.

use super::records::Labels;
use crate::approvals::Details;
use crate::error::ApiError;
use crate::names::check_label;

const MAX_LABELS: usize = 64;
const MAX_VALUE_BYTES: usize = 256;

pub(super) fn check_labels(labels: &Labels) -> Result<(), ApiError> {
    if labels.len() > MAX_LABELS {
        return Err(ApiError::invalid(format!(
            "a key has at most {MAX_LABELS} labels; remove some"
        )));
    }
    for (name, value) in labels {
        check_label(name)?;
        if value.len() > MAX_VALUE_BYTES || value.contains(char::is_control) {
            return Err(ApiError::invalid(format!(
                "the value of label \"{name}\" is over {MAX_VALUE_BYTES} bytes or has a control \
                 character; change it"
            )));
        }
    }
    Ok(())
}

pub(super) fn with_labels(details: Details, labels: &Labels) -> Details {
    let pairs = labels.iter().map(|(name, value)| format!("{name}={value}"));
    details.with_each("label", pairs)
}
