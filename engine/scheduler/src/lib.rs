//! Runs signing and verifying on threads of its own, behind a bounded queue. Internal to picnicd.
//!
//! It never waits to fill a batch. An idle worker starts at once, work that queued while the
//! workers were busy leaves as a batch, and idle workers help with a lone request where
//! that is faster. Devices take single signatures from the same queue.
//!
//! It knows nothing of stored keys, and of callers only a name to be fair by. Of the project's crates it depends only on
//! `picnic-algorithms`.

mod backend;
mod devices;
mod pool;
mod queue;
mod scheduler;
mod split;
mod split_timings;
mod work;

pub use backend::{Backend, CpuBackend};
pub use devices::{Device, Devices, Sharing};
pub use queue::{Depth, Limits};
pub use scheduler::{Batch, Error, Observer, Scheduler, Signed, Verified};
pub use work::{Admission, Dropped, JobOptions, Operation, SignWork, VerifyWork};
