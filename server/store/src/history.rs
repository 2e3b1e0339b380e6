//! Telling a later state of the store from one that grew out of an earlier copy.
//!
//! The revision cannot tell them apart, since changes to the copy raise it too. So each change also
//! notes its writer and its revision in one record, a version vector. A writer never builds on a
//! state that lacks its own changes. A state that has the same note of a writer, or a later one,
//! therefore has that writer's change and all that came before it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::draft::Draft;
use crate::error::StoreError;
use crate::record::{Record, RecordKind};
use crate::records::{Header, Records, Update};

/// Every change rewrites the record, so it must stay small.
const MAX_WRITERS: usize = 256;

/// The last change of each recent writer, latest first.
#[derive(Default, Serialize, Deserialize)]
pub struct History(Vec<LastChange>);

#[derive(Clone, Serialize, Deserialize)]
struct LastChange {
    writer: WriterId,
    revision: i64,
}

/// A random name for one process's changes.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct WriterId(#[serde(with = "hex")] [u8; 8]);

/// Where authenticated records stood in the store's history.
pub(crate) struct Position {
    header: Header,
    last_change: Option<LastChange>,
}

/// What is kept of authenticated records, to compare with a store that is read anew.
pub(crate) struct Seen {
    position: Position,
    /// The MAC of each row, if the first release made the latest change. It notes no history.
    macs: Option<HashMap<String, Vec<u8>>>,
}

/// Tells a store that its database has lost rows of the log or the ledger. Clones are connected.
#[derive(Clone, Default)]
pub struct RollbackAlarm(Arc<OnceLock<StoreError>>);

impl Record for History {
    const KIND: RecordKind = RecordKind::History;
}

impl History {
    const NAME: &str = "writers";
    /// Has the last change that removed a record, which would leave no row of its own otherwise.
    const LAST_REMOVAL: &str = "removal";

    /// Notes that `writer` makes the change in `draft`.
    pub(crate) fn note(draft: &mut Draft, writer: WriterId) -> Result<(), StoreError> {
        let Self(mut changes) = Self::of(draft)?;
        let revision = draft.revision() + 1;
        let this_change = LastChange { writer, revision };
        if draft.has_removal() {
            draft.put(Self::LAST_REMOVAL, &Self(vec![this_change.clone()]));
        }
        changes.retain(|change| change.writer != writer);
        changes.insert(0, this_change);
        changes.truncate(MAX_WRITERS);
        draft.put(Self::NAME, &Self(changes));
        Ok(())
    }

    /// Returns whether each change writes the row at `path`, whatever else it does.
    pub(crate) fn is_in_every_change(path: &str) -> bool {
        path == Self::path(Self::NAME)
    }

    fn of(records: &Records) -> Result<Self, StoreError> {
        Ok(records.get(Self::NAME)?.unwrap_or_default())
    }

    fn check_has(&self, seen: &LastChange) -> Result<(), StoreError> {
        let Self(changes) = self;
        let may_be_forgotten = changes
            .get(MAX_WRITERS - 1)
            .is_some_and(|oldest| oldest.revision > seen.revision);
        match changes.iter().find(|change| change.writer == seen.writer) {
            Some(change) if change.revision >= seen.revision => Ok(()),
            None if may_be_forgotten => Err(StoreError::RolledBack(format!(
                "{MAX_WRITERS} other processes have changed it since revision {}, which is too \
                 many to tell",
                seen.revision
            ))),
            _ => Err(lacks(seen.revision)),
        }
    }
}

impl WriterId {
    pub fn generate() -> Result<Self, StoreError> {
        Ok(Self(getrandom::u64()?.to_be_bytes()))
    }
}

impl Position {
    pub fn of(records: &Records) -> Result<Self, StoreError> {
        Ok(Self {
            header: records.header.clone(),
            last_change: History::of(records)?.0.into_iter().next(),
        })
    }

    /// Checks that an authenticated update of the records at this position continues their history.
    pub fn check_update(&self, records: &Records, update: &Update) -> Result<(), StoreError> {
        let path = History::path(History::NAME);
        let history = match update.changes.get(&path) {
            Some(Some(row)) => row.parse(&path)?,
            Some(None) => History::default(),
            None => History::of(records)?,
        };
        self.check(&update.header, &history)
    }

    fn check(&self, header: &Header, history: &History) -> Result<(), StoreError> {
        if header.revision <= self.header.revision {
            return Err(lacks(self.header.revision));
        }
        self.last_change
            .iter()
            .try_for_each(|change| history.check_has(change))
    }
}

impl Seen {
    pub fn of(records: &Records) -> Self {
        let position = Position::of(records).unwrap_or_else(|_| Position {
            header: records.header.clone(),
            last_change: None,
        });
        let noted = position.last_change.as_ref().map(|change| change.revision);
        let macs = (noted != Some(records.revision())).then(|| {
            records
                .rows()
                .map(|(path, row)| (path.to_owned(), row.mac.clone()))
                .collect()
        });
        Self { position, macs }
    }

    /// Checks that authenticated records are those that were seen, or continue their history.
    pub fn check(&self, next: &Records) -> Result<(), StoreError> {
        let seen = &self.position.header;
        if next.header == *seen {
            return Ok(());
        }
        self.position.check(&next.header, &History::of(next)?)?;
        let Some(macs) = &self.macs else {
            return Ok(());
        };
        let has_older_row = next
            .rows()
            .any(|(path, row)| row.revision <= seen.revision && macs.get(path) != Some(&row.mac));
        let has_lost_row = macs
            .keys()
            .any(|path| next.row(path).is_none() && !RecordKind::is_removable(path));
        if has_older_row || has_lost_row {
            return Err(lacks(seen.revision));
        }
        Ok(())
    }
}

impl RollbackAlarm {
    /// Seals the store for as long as this process runs, and returns the error that says why.
    pub fn raise(&self, problem: String) -> StoreError {
        let error = StoreError::RolledBack(problem);
        drop(self.0.set(error.clone()));
        error
    }

    /// Returns why it was raised, if it has been.
    pub fn cause(&self) -> Option<&StoreError> {
        self.0.get()
    }
}

fn lacks(revision: i64) -> StoreError {
    StoreError::RolledBack(format!(
        "it lacks revision {revision} as this process saw it"
    ))
}
