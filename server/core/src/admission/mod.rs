//! What calls may hold of the server: places among the calls in progress, and bytes.
//!
//! A call reserves its request's bytes before they are read, and its reply's before the work that
//! makes it. It holds them until the reply is read, so memory follows from the limits whatever
//! callers do. The scheduler's queue reserves the workers' time in the same way.

mod budget;
mod permit;

pub use permit::{Admission, AdmissionLimits, FREE_BYTES, UnreadReply};

pub(crate) use budget::Holder;
pub(crate) use permit::Permit;
