//! The hashes from which keys are derived, chosen at run time.

use const_oid::ObjectIdentifier as Oid;
use hmac::{Hmac, KeyInit, Mac};
use md5::Md5;
use pkcs12::kdf::{Pkcs12KeyType, derive_key};
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512, Sha512_224, Sha512_256};

use super::{Error, Result, Secret};

type Pkcs12Kdf = fn(&[u8], &[u8], Pkcs12KeyType, i32, usize) -> der::Result<Vec<u8>>;

/// A hash, and the functions that are built on it.
pub(super) struct Hash {
    oid: Oid,
    hmac_oid: Oid,
    pub bytes: fn() -> usize,
    /// Hashes the parts, one after the other.
    pub digest: fn(&[&[u8]]) -> Secret,
    /// Takes a key, a message and a tag.
    pub is_hmac: fn(&[u8], &[u8], &[u8]) -> bool,
    /// Takes a password, a salt, a count and the key to fill.
    pub pbkdf2: fn(&[u8], &[u8], u32, &mut [u8]),
    /// RFC 7292, appendix B.2.
    pub pkcs12_kdf: Pkcs12Kdf,
}

macro_rules! hash {
    ($hash:ty, $oid:literal, $hmac_oid:literal) => {
        Hash {
            oid: Oid::new_unwrap($oid),
            hmac_oid: Oid::new_unwrap($hmac_oid),
            bytes: <$hash>::output_size,
            digest: |parts| {
                let hasher = parts.iter().fold(<$hash>::new(), Digest::chain_update);
                hasher.finalize().to_vec().into()
            },
            is_hmac: |key, message, tag| {
                Hmac::<$hash>::new_from_slice(key)
                    .is_ok_and(|hmac| hmac.chain_update(message).verify_slice(tag).is_ok())
            },
            pbkdf2: pbkdf2::pbkdf2_hmac::<$hash>,
            pkcs12_kdf: derive_key::<$hash>,
        }
    };
}

pub(super) const MD5: Hash = hash!(Md5, "1.2.840.113549.2.5", "1.2.840.113549.2.6");
pub(super) const SHA1: Hash = hash!(Sha1, "1.3.14.3.2.26", "1.2.840.113549.2.7");
static ALL: [Hash; 8] = [
    MD5,
    SHA1,
    hash!(Sha224, "2.16.840.1.101.3.4.2.4", "1.2.840.113549.2.8"),
    hash!(Sha256, "2.16.840.1.101.3.4.2.1", "1.2.840.113549.2.9"),
    hash!(Sha384, "2.16.840.1.101.3.4.2.2", "1.2.840.113549.2.10"),
    hash!(Sha512, "2.16.840.1.101.3.4.2.3", "1.2.840.113549.2.11"),
    hash!(Sha512_224, "2.16.840.1.101.3.4.2.5", "1.2.840.113549.2.12"),
    hash!(Sha512_256, "2.16.840.1.101.3.4.2.6", "1.2.840.113549.2.13"),
];

impl Hash {
    /// Finds a hash by its own OID, or by that of its HMAC.
    pub fn identified_by(oid: Oid) -> Result<&'static Self> {
        let found = ALL
            .iter()
            .find(|one| [one.oid, one.hmac_oid].contains(&oid));
        found.ok_or_else(|| Error::unknown(oid))
    }
}
