//! Every rule of picnicd about access, keys, signing and CAs.
//!
//! A front end turns a connection into a [`Principal`] and a request into a [`Call`]. It then asks
//! the call for an [`Authorized`] value, which each operation takes as proof that its caller may do
//! this. An operation that touches a second key or CA gets a second proof from the first.
//!
//! Every operation that takes a proof checks it again when it reads or changes the store. So each
//! can also fail because the caller has lost its grant, the store is sealed or unavailable, or the
//! audit log cannot be written. The "Errors" sections list only the failures beyond these.
//!
//! It depends on `picnic-store`, `picnic-audit` and the engine. It uses no gRPC, protobuf or HTTP
//! library, has no SQL, and takes the time from the store's clock.

#![forbid(unsafe_code)]

mod access;
pub mod acme;
pub mod actions;
mod admission;
pub mod approvals;
mod audit_reader;
mod backups;
pub mod ca;
mod clock_watch;
mod destruction;
mod devices;
mod error;
mod health;
pub mod host;
pub mod identities;
mod installation;
pub mod keys;
pub mod login;
mod names;
mod observer;
mod pages;
mod reason;
mod seal;
pub mod signing;
mod tasks;
#[cfg(test)]
mod tests;
mod tls_authority;
mod trace;
mod vault;

pub use access::{
    AccessControl, Action, Authorization, Authorized, Call, Grant, Identity, Principal, RateLimit,
    Resource, Role, Rule, Server,
};
pub use admission::{Admission, AdmissionLimits, FREE_BYTES, UnreadReply};
pub use audit_reader::AuditReader;
pub use backups::Backups;
pub use clock_watch::{ClockJump, ClockWatch};
pub use destruction::destroy_due;
pub use devices::{DeviceInfo, Devices};
pub use error::ApiError;
pub use health::Health;
pub use installation::Installation;
pub use names::KeyName;
pub use observer::CoreObserver;
pub use pages::{Page, PageRequest};
pub use picnic_audit::Filter as AuditFilter;
pub use reason::ErrorReason;
pub use seal::{Seal, SealStatus, ServerStatus};
pub use tasks::{ComputePool, off_thread};
pub use tls_authority::{DEFAULT_TLS_DAYS, MAX_TLS_DAYS};
pub use trace::{CallTrace, TraceSpan, end_span};
pub use vault::Vault;
