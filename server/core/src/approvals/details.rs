//! What a call would do, as its approvers see it.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// All that an approval covers. Two calls of one caller share an approval only if these are equal,
/// so whatever changes a call's effect must be among them, at least as a digest.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Details {
    /// Such as `sign`, or `set-primary`.
    pub action: String,
    /// Labels and their values, in the order to show them. A label may repeat.
    pub entries: Vec<(String, String)>,
}

impl Details {
    pub fn of(action: &str) -> Self {
        Self {
            action: action.to_owned(),
            entries: Vec::new(),
        }
    }

    pub fn with(self, label: &str, value: impl Display) -> Self {
        self.with_each(label, [value])
    }

    /// Adds an entry for each item of a list, or for an option that has a value.
    pub fn with_each(mut self, label: &str, values: impl IntoIterator<Item: Display>) -> Self {
        let entry = |value: _| (label.to_owned(), format!("{value}"));
        self.entries.extend(values.into_iter().map(entry));
        self
    }

    pub fn text_bytes(&self) -> usize {
        let bytes = |(label, value): &(String, String)| label.len() + value.len();
        self.entries.iter().map(bytes).sum()
    }
}
