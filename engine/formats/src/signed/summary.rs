//! What the bytes that are about to be signed say of a file, for those who must approve that.

use picnic_x509::Digest;

use super::{Format, cms, jose};

/// The file that a signature of some bytes would vouch for, in CMS or in a JWS.
pub struct Summary {
    /// The format that the bytes belong to.
    pub format: Format,
    /// The hash of `file_digest`.
    pub digest: Digest,
    /// The file's digest.
    pub file_digest: Vec<u8>,
    /// The header of a JWS, without its certificates.
    pub header: Option<String>,
}

impl Summary {
    /// Returns `None` unless `bytes` are the signed attributes of a file, or a JWS's signing input.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        cms::summarise(bytes).or_else(|| jose::summarise(bytes))
    }
}
