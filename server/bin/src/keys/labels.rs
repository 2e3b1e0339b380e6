//! Labels on keys.

use std::collections::HashMap;

use picnic_audit::Event;
use picnic_store::Draft;

use super::Found;
use super::records::Labels;
use crate::error::ApiError;
use crate::names::{KeyName, check_label};

const MAX_LABELS: usize = 64;
const MAX_VALUE_BYTES: usize = 256;

pub fn checked(labels: HashMap<String, String>) -> Result<Labels, ApiError> {
    check_count(labels.len())?;
    for (name, value) in &labels {
        check_label(name)?;
        if value.len() > MAX_VALUE_BYTES || value.contains(char::is_control) {
            return Err(ApiError::invalid(format!(
                "the value of label \"{name}\" is over {MAX_VALUE_BYTES} bytes or has a control character; change it"
            )));
        }
    }
    Ok(labels.into_iter().collect())
}

pub fn update(
    draft: &mut Draft,
    event: &mut Event,
    name: &KeyName,
    set: Labels,
    remove: &[String],
) -> Result<(), ApiError> {
    let mut key = Found::new(draft, name, 0)?.key;
    remove.iter().for_each(|label| drop(key.labels.remove(label)));
    key.labels.extend(set);
    check_count(key.labels.len())?;
    event.note("labels", &key.labels);
    draft.put(name.as_str(), &key);
    Ok(())
}

fn check_count(count: usize) -> Result<(), ApiError> {
    if count > MAX_LABELS {
        return Err(ApiError::invalid(format!(
            "a key has at most {MAX_LABELS} labels; remove some"
        )));
    }
    Ok(())
}
