//! picnicd's plain HTTP front end: each CA's CRL and certificate, metrics and health.
//!
//! It authenticates nobody, and serves only what is public. Of the server's crates it depends only
//! on `picnic-core`.

#![forbid(unsafe_code)]

mod listener;
mod probes;
mod published;

pub use probes::{Probes, serve_probes};
pub use published::serve_published;
