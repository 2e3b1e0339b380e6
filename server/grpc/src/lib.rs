//! picnicd's gRPC front end: it turns connections into principals and protobuf into the core's
//! requests, and bounds what a connection can hold.
//!
//! It decides nothing about access, keys or CAs. Of the server's crates it depends only on
//! `picnic-core`, so it reaches the store only through an authorized operation.

#![forbid(unsafe_code)]

mod activity;
mod bodies;
mod connection;
mod convert;
mod cork;
mod deadline;
mod handshake;
mod health;
mod layer;
mod limits;
mod listener;
mod observer;
mod readiness;
mod server;
mod service;
mod services;
mod status;
mod traces;
mod transport;

pub use limits::{Limits, MAX_BATCH_ITEMS};
pub use observer::{TransportObserver, Usage};
pub use readiness::Readiness;
pub use server::serve;
pub use services::{AcmeApi, AdminApi, CaApi, KeysApi, Services, SignerApi};
pub use traces::Traces;
pub use transport::{TlsSource, Transport};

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
