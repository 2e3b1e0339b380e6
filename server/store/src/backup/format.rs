//! The parts of a backup file.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ledger::LedgerRow;
use crate::master_key::{MasterKey, Secret};
use crate::slot::Slot;

pub const MAGIC: &str = "picnicd backup";
pub const CHUNK_BYTES: usize = 64 << 10;

/// The second line of a backup, which is not encrypted.
#[derive(Serialize, Deserialize)]
pub struct Header {
    /// When the backup was made.
    pub created: Timestamp,
    /// The slots that open it.
    pub slots: Vec<Slot>,
    #[serde(with = "hex")]
    pub(super) nonce: [u8; 19],
}

/// One line of what is encrypted.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Line {
    Record {
        name: String,
        body: String,
        /// In base64, and still sealed.
        secret: Option<String>,
    },
    Certificate(LedgerRow),
}

pub fn key(master: &MasterKey) -> Secret {
    master.secret.derive("picnicd v1 backup")
}
