//! Rust bindings of the `picnic.v1` gRPC API. They gain fields as the API does, so programs that
//! want a stable interface use `picnic-client`.
//!
//! It depends on no other crate of the project.

mod codec;

pub use codec::{MAX_FIELDS, TOO_MANY_FIELDS};

/// The messages, clients and servers of `picnic.v1`.
#[allow(
    missing_docs,
    clippy::all,
    clippy::missing_errors_doc,
    reason = "generated"
)]
pub mod v1 {
    tonic::include_proto!("picnic.v1");
}

/// The encoded `FileDescriptorSet` of the API, for reflection.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The domain of every `google.rpc.ErrorInfo` that the server sends.
pub const ERROR_DOMAIN: &str = "picnicd";

/// The entry of an `ErrorInfo`'s metadata that has the ID of a request which waits for approvers.
pub const APPROVAL_ID: &str = "approval_id";

impl v1::ErrorReason {
    /// The reason as `google.rpc.ErrorInfo` spells it, such as `KEY_NOT_FOUND`.
    pub fn short_name(self) -> &'static str {
        self.as_str_name().trim_start_matches("ERROR_REASON_")
    }
}
