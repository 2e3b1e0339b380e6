//! What the store remembers of each chain.

use picnic_store::{Record, RecordKind};
use serde::{Deserialize, Serialize};

use crate::record::Head;

/// A checkpoint of the chain that it is named for. It shows a log that was cut short or removed.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Anchor(pub Head);

impl Record for Anchor {
    const KIND: RecordKind = RecordKind::AuditAnchor;
}

/// The last record of its chain that was moved to an archive.
#[derive(Serialize, Deserialize)]
pub struct Archived(pub Head);

impl Record for Archived {
    const KIND: RecordKind = RecordKind::AuditArchived;
}

/// The last record of a chain whose writer has stopped for good.
#[derive(Serialize, Deserialize)]
pub struct Ended(pub Head);

impl Record for Ended {
    const KIND: RecordKind = RecordKind::AuditEnded;
}
