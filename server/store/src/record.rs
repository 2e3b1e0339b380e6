//! The types that are stored as records.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Something that is stored as JSON under `KIND/name`, with or without a sealed secret.
pub trait Record: Serialize + DeserializeOwned {
    /// The first part of the path of each record of this type.
    const KIND: &str;

    /// Returns the path of the record `name`.
    fn path(name: &str) -> String {
        format!("{}/{name}", Self::KIND)
    }
}
