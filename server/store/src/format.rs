//! The store's format. It rises only when the store first holds something that an earlier release
//! would misread or ignore, so until then that release can be put back.

use serde::{Deserialize, Serialize};

use crate::record::{Record, RecordKind};

/// The latest format that this release reads.
pub const LATEST_FORMAT: u32 = 3;

/// The format of a store that has left format 1. As a record, it is authenticated and goes into
/// backups. The column that earlier releases read follows it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Format(pub u32);

impl Format {
    pub const NAME: &str = "store";
}

impl Record for Format {
    const KIND: RecordKind = RecordKind::Format;
}
