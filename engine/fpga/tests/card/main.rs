//! The RTL, in its simulator, behind the driver. `make card-test` builds what these need.

mod bad_jobs;
mod known_answers;
mod quarantine;
mod secrets;
mod support;
mod xdma;
