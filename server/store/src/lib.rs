//! Where picnicd keeps its state: authenticated records with sealed secrets, and the ledger of
//! certificates, on SQLite or PostgreSQL. It also has the seal and the backup format.
//!
//! It knows no rule about keys or CAs, and depends on no other crate of the server.
//! `docs/formats.md` describes the formats.

#![forbid(unsafe_code)]

pub mod backup;
mod blocking;
mod clock;
pub mod database;
pub mod directory;
mod draft;
mod error;
mod expiring;
mod format;
mod group_commit;
mod history;
mod lease;
mod ledger;
mod location;
mod master_key;
mod purge;
mod record;
mod records;
pub mod seal;
mod slot;
mod store;
mod tables;
#[cfg(test)]
mod tests;

pub use clock::{Clock, SystemClock};
pub use draft::Draft;
pub use error::StoreError;
pub use expiring::{Condition, Expiring, ExpiringRow};
pub use format::LATEST_FORMAT;
pub use group_commit::GroupCommit;
pub use history::{History, RollbackAlarm};
pub use ledger::{Ledger, LedgerRow};
pub use location::Location;
pub use master_key::{MasterKey, Secret};
pub use purge::Purge;
pub use record::{Record, RecordKind};
pub use records::{Records, Row};
pub use slot::{Slot, SlotKind};
pub use store::{SelfSeal, Store, Transaction};

/// Property tests that run the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
