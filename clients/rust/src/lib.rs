//! A client for the picnicd signing service. It needs a tokio runtime.
//!
//! Of the project's crates it depends only on `picnic-proto` and `picnic-formats`.
//!
//! ```no_run
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), picnic_client::Error> {
//! let client = picnic_client::Client::new("http://127.0.0.1:50051")?;
//! let signed = client.sign("demo", "hello").await?;
//! // A wrong signature is an error, so that it cannot be overlooked.
//! client.verify("demo", "hello", signed.signature).await?;
//! # Ok(())
//! # }
//! ```
//!
//! # Errors
//! Every call can fail because the server is unreachable, sealed or overloaded, because the
//! deadline passes, or because the caller is unknown or has no grant for it. A call that signs
//! or changes something can need approval; see [`Error::approval_id`]. Each method lists only the
//! failures beyond these. [`Error::kind`] tells them apart.

mod acme;
mod admin;
mod approval_rules;
mod approvals;
mod ca;
mod client;
mod connection;
mod credentials;
mod error;
mod identities;
mod keys;
mod profile;
mod replies;
mod requests;
mod retry;
mod trust_rules;
mod waiting;

pub use acme::{Acme, AcmeAccount, AcmeKey, NewAcmeKey};
pub use admin::{AuditFilter, Device, Download, SealState, Status};
pub use approval_rules::{ApprovalRule, Approver, NewApprovalRule};
pub use approvals::{Approval, ApprovalState, Tally};
pub use ca::{
    Ca, CaImport, CaState, Certificate, CertificateFilter, CertificateState, CrlSummary, DeletedCa,
    Issue, Issued, NewCa, Revocation, Revoke, UpdatedCa,
};
pub use client::Client;
pub use credentials::{Lifetime, OwnRenewal};
pub use error::{Error, ErrorKind};
pub use identities::{Grant, Identity, RateLimit};
pub use keys::{Key, KeyOptions, KeyState, KeyVersion};
pub use profile::Profile;
pub use replies::{AlgorithmInfo, Capabilities, PublicKey, Signed, Verified};
pub use requests::{KeyRef, Signatory};
pub use trust_rules::{NewTrustRule, TrustRule};
