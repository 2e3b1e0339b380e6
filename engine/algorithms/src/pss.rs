//! The parameters of RSASSA-PSS (RFC 4055, section 3.1).

use const_oid::db::rfc5912::{ID_MGF_1, ID_SHA_256, ID_SHA_384, ID_SHA_512};
use der::asn1::{AnyRef, ObjectIdentifier};
use der::{Any, Sequence};
use spki::AlgorithmIdentifierOwned;

use crate::Prehash;

const DEFAULT_SALT_BYTES: u16 = 20;

/// What a signature was made with, or what a key is limited to. Not a stable interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PssParameters {
    /// The hash of the message, and of MGF1.
    pub hash: Prehash,
    /// For a key, the least that is allowed.
    pub salt_bytes: u16,
}

/// The defaults name SHA-1, so the first two must be there.
#[derive(Sequence)]
struct Encoded {
    #[asn1(context_specific = "0")]
    hash: AlgorithmIdentifierOwned,
    #[asn1(context_specific = "1")]
    mask: AlgorithmIdentifierOwned,
    #[asn1(context_specific = "2", optional = "true")]
    salt_bytes: Option<u16>,
    #[asn1(context_specific = "3", optional = "true")]
    trailer: Option<u8>,
}

impl PssParameters {
    /// Those of our own signatures.
    pub fn usual(hash: Prehash) -> Self {
        let salt_bytes = hash.digest_bytes() as u16;
        Self { hash, salt_bytes }
    }

    /// Returns `None` unless they are well formed, and have one SHA-2 hash for both of its uses.
    pub fn decode(parameters: AnyRef<'_>) -> Option<Self> {
        let read: Encoded = parameters.decode_as().ok()?;
        let mask_hash: AlgorithmIdentifierOwned = read.mask.parameters?.decode_as().ok()?;
        let is_usual = (read.mask.oid, mask_hash.oid) == (ID_MGF_1, read.hash.oid)
            && read.trailer.unwrap_or(1) == 1;
        let is_named = |&hash: &Prehash| is_usual && oid(hash) == read.hash.oid;
        Some(Self {
            hash: Prehash::ALL.into_iter().find(is_named)?,
            salt_bytes: read.salt_bytes.unwrap_or(DEFAULT_SALT_BYTES),
        })
    }

    /// Writes them in the one form that browsers accept, with a NULL after each hash.
    pub fn encode(self) -> Any {
        let hash = AlgorithmIdentifierOwned {
            oid: oid(self.hash),
            parameters: Some(Any::null()),
        };
        let encode = || {
            Any::encode_from(&Encoded {
                mask: AlgorithmIdentifierOwned {
                    oid: ID_MGF_1,
                    parameters: Some(Any::encode_from(&hash)?),
                },
                hash,
                salt_bytes: Some(self.salt_bytes).filter(|&bytes| bytes != DEFAULT_SALT_BYTES),
                trailer: None,
            })
        };
        encode().expect("they are far below DER's length limit")
    }

    /// Whether a key with these limits may make a signature with those parameters (section 3.3).
    pub fn allow(self, signature: Self) -> bool {
        self.hash == signature.hash && self.salt_bytes <= signature.salt_bytes
    }
}

fn oid(hash: Prehash) -> ObjectIdentifier {
    match hash {
        Prehash::Sha256 => ID_SHA_256,
        Prehash::Sha384 => ID_SHA_384,
        Prehash::Sha512 => ID_SHA_512,
    }
}
