//! picnicd's HTTP front ends. Over plain HTTP it serves only what is public: each CA's CRL,
//! certificate and OCSP answers, metrics and health. Over HTTPS it serves ACME and login, whose
//! requests the core authenticates. It also makes the connections that check ACME's challenges, and
//! that fetch the keys of token issuers.
//!
//! Of the server's crates it depends only on `picnic-core`.

#![forbid(unsafe_code)]

mod acme;
mod https;
mod listener;
mod login;
mod outbound;
mod probes;
mod published;

pub use https::serve_https;
pub use outbound::{HttpsFetcher, Outbound};
pub use probes::{Probes, serve_probes};
pub use published::serve_published;
