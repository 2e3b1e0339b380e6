//! The identity of a store.

use jiff::Timestamp;
use picnic_store::{Record, RecordKind, Records, StoreError};
use serde::{Deserialize, Serialize};

/// What never changes about a store.
#[derive(Clone, Serialize, Deserialize)]
pub struct Installation {
    /// The same in every backup and restore of it.
    #[serde(with = "hex")]
    pub store_id: [u8; 8],
    /// New with each restore on a clean host. It names the audit chains.
    #[serde(with = "hex")]
    pub id: [u8; 4],
    /// Made by `dev`, which lets anyone do anything.
    pub development: bool,
}

impl Record for Installation {
    const KIND: RecordKind = RecordKind::Installation;
}

impl Installation {
    pub(crate) const NAME: &str = "this";

    /// Reads the store's record.
    ///
    /// # Errors
    /// Fails if it is missing or malformed.
    pub fn of(records: &Records) -> Result<Self, StoreError> {
        records.require(Self::NAME)
    }

    /// Replicas come and go, so each process has a chain of its own, named for when it started.
    pub(crate) fn chain(
        &self,
        writer: &str,
        is_replica: bool,
        now: Timestamp,
    ) -> Result<String, getrandom::Error> {
        let chain = format!("{writer}-{}", hex::encode(self.id));
        if !is_replica {
            return Ok(chain);
        }
        Ok(format!(
            "{chain}-{}-{:08x}",
            now.strftime("%Y%m%dT%H%M%SZ"),
            getrandom::u32()?
        ))
    }

    /// Returns whether this installation wrote the audit chain `name`.
    pub fn owns_chain(&self, name: &str) -> bool {
        let mut words = name.split('-');
        matches!(words.next(), Some("server" | "host"))
            && words.next() == Some(&hex::encode(self.id))
    }
}
