//! picnicd's audit log: a hash chain of JSON lines with signed checkpoints, and the code that
//! writes, verifies and searches it.
//!
//! Of the server's crates, it depends only on `picnic-store`. `docs/formats.md` describes the format.

#![forbid(unsafe_code)]

mod anchors;
mod failures;
pub mod files;
mod key;
mod lines;
mod log;
mod observer;
mod part;
mod record;
mod recorder;
mod recovery;
mod rows;
mod search;
mod segment;
mod sink;
pub mod table;
mod verify;
pub mod witness;
mod writer;

pub use anchors::{Anchor, Archived, Ended};
pub use key::{AuditKey, AuditPublicKey};
pub use lines::Lines;
pub use log::Log;
pub use observer::AuditObserver;
pub use part::{Part, SegmentInfo};
pub use record::{Actor, Event, Head, Line, sha256};
pub use recorder::{Audit, Unwritable};
pub use search::{Filter, Search, SearchPiece};
pub use verify::Verifier;
pub use writer::Checkpoint;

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
