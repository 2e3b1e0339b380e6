//! OCSP requests and responses (RFC 6960), as RFC 9919 narrows them: each is about one certificate,
//! and has nothing in it that is particular to one client.

mod id;
mod request;
mod response;
#[cfg(test)]
mod tests;

pub use id::{CertId, IdHash, IssuerId};
pub use request::{MAX_REQUEST_BYTES, read_request, write_request};
pub use response::{Refusal, Response, Status, successful};
