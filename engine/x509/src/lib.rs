//! X.509 for picnicd and its command: RFC 5280 over every algorithm of `picnic-algorithms`.
//! It holds no private key: it makes the bytes to sign, and puts the signature on.
//!
//! Not a stable interface. `docs/formats.md` has the encodings, and `docs/certificates.md` the rules.
//!
//! Of the project's crates it depends only on `picnic-algorithms`.

mod asn1;
mod certificate;
mod chain;
mod constraints;
mod crl;
mod digest;
mod distribution;
mod dn;
mod ecdsa;
mod error;
mod extensions;
mod file;
mod folding;
mod issuer;
mod key;
mod names;
pub mod ocsp;
mod oid;
mod path;
mod permit;
mod picnic;
mod policies;
mod profile;
mod radix;
mod request;
mod revocation;
mod serial;
mod signature;
mod syntax;
mod template;
mod time;
mod usage;

pub use certificate::{Certificate, Fields};
pub use chain::{MAX_CHAIN, order_chain};
pub use constraints::{Constraints, Subtree};
pub use crl::{Crl, CrlEntry, CrlTemplate, Reason};
pub use digest::{Digest, Hasher};
pub use distribution::DistributionPoint;
pub use dn::Dn;
pub use ecdsa::{ecdsa_from_der, ecdsa_to_der};
pub use error::{Error, Result};
pub use extensions::{Basic, Extension, Extensions};
pub use file::{Kind, MAX_CRL_FILE_BYTES, MAX_FILE_BYTES};
pub use issuer::Issuer;
pub use key::SubjectKey;
pub use names::Name;
pub use oid::Oid;
pub use path::{Policy, Valid};
pub use permit::PermittedNames;
pub use picnic::PicnicFamily;
pub use profile::{BUILT_IN_PROFILES, IssuanceRequest, MAX_DAYS, Profile};
pub use request::Request;
pub use serial::{Serial, TypedSerial};
pub use signature::{SignatureAlgorithm, Unsigned};
pub use template::Template;
pub use time::show_time;
pub use usage::{Purpose, Usage};
