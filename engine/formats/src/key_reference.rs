//! How OpenSSL names a key on the server: by a URI, or by a file that holds that URI where a
//! private key would be.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use const_oid::ObjectIdentifier as Oid;
use der::asn1::OctetStringRef;
use der::{Decode, Encode, Sequence};
use x509_cert::AlgorithmIdentifier;

/// The scheme of a key's URI.
pub const SCHEME: &str = "picnic";
/// The algorithm of a reference file, beside the arcs of the `-ds` keys and signatures.
pub const OID: Oid =
    Oid::new_unwrap("1.2.840.113556.1.8000.2554.35231.26522.63307.17355.38058.15390597.5002740.3");
/// Far above the longest name that a server allows.
const MAX_URI_BYTES: usize = 1024;

/// `picnic:NAME` or `picnic:NAME?version=N`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyReference {
    /// The key's name, which is the server's to judge.
    pub name: String,
    /// None for the primary.
    pub version: Option<NonZeroU32>,
}

/// Text that is not a key's URI.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a key's URI; write picnic:NAME, or picnic:NAME?version=N with N from 1")]
pub struct BadUri(String);

/// PKCS#8 (RFC 5958), without its optional fields.
#[derive(Sequence)]
struct PrivateKeyInfo<'a> {
    version: u8,
    algorithm: AlgorithmIdentifier,
    key: &'a OctetStringRef,
}

/// Returns the algorithm of a PKCS#8 key, without reading the key.
pub fn private_key_algorithm(der: &[u8]) -> Option<Oid> {
    Some(PrivateKeyInfo::from_der(der).ok()?.algorithm.oid)
}

impl KeyReference {
    /// The DER of its reference file.
    pub fn to_der(&self) -> Vec<u8> {
        let uri = self.to_string();
        let encode = || {
            PrivateKeyInfo {
                version: 0,
                algorithm: AlgorithmIdentifier {
                    oid: OID,
                    parameters: None,
                },
                key: OctetStringRef::new(uri.as_bytes())?,
            }
            .to_der()
        };
        encode().expect("a URI is far below DER's length limit")
    }

    /// Returns `None` if `der` is not a reference file, and an error if its URI is wrong.
    pub fn from_der(der: &[u8]) -> Option<Result<Self, BadUri>> {
        let info = PrivateKeyInfo::from_der(der).ok()?;
        (info.algorithm.oid == OID).then(|| String::from_utf8_lossy(info.key.as_bytes()).parse())
    }
}

impl FromStr for KeyReference {
    type Err = BadUri;

    fn from_str(uri: &str) -> Result<Self, BadUri> {
        let parse = || {
            let (scheme, rest) = uri.split_once(':')?;
            let (name, version) = match rest.split_once('?') {
                Some((name, query)) => (name, Some(query.strip_prefix("version=")?.parse().ok()?)),
                None => (rest, None),
            };
            let name = name.strip_prefix("//").unwrap_or(name).to_owned();
            let is_name = !name.is_empty() && !name.starts_with('/');
            (scheme.eq_ignore_ascii_case(SCHEME) && is_name && uri.len() <= MAX_URI_BYTES)
                .then_some(Self { name, version })
        };
        parse().ok_or_else(|| BadUri(uri.chars().take(100).collect()))
    }
}

impl fmt::Display for KeyReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}:{}", self.name)?;
        self.version
            .map_or(Ok(()), |version| write!(f, "?version={version}"))
    }
}
