//! The RTL, in its simulator, behind the driver. `make card-test` builds what these need.
//! Those of `pairing`, and some of `check`, use a software stand-in instead.

mod bad_jobs;
mod check;
mod known_answers;
mod pairing;
mod quarantine;
mod secrets;
mod stand_in;
mod support;
mod twice;
mod xdma;
