//! The mechanisms of RSA. A key on the server has one padding and one hash, and so few of them.

use cryptoki_sys::*;
use picnic_algorithms::{Algorithm, Prehash, RsaPadding, RsaSize};
use picnic_x509::Digest;
use x509_cert::der::asn1::{AnyRef, OctetStringRef};
use x509_cert::der::{self, Encode, Tag};
use x509_cert::spki::AlgorithmIdentifierRef;

use crate::error::{Result, report};

const HASHES: [Prehash; 3] = [Prehash::Sha256, Prehash::Sha384, Prehash::Sha512];
const USUAL_EXPONENT: [u8; 3] = [1, 0, 1];

/// How a key signs.
#[derive(Clone, Copy)]
pub struct Scheme {
    pub padding: RsaPadding,
    pub hash: Prehash,
}

impl Scheme {
    pub fn of(algorithm: Algorithm, prehash: Option<Prehash>) -> Option<Self> {
        Some(Self {
            padding: algorithm.rsa_padding()?,
            hash: prehash.unwrap_or(Prehash::usual_for(algorithm)),
        })
    }

    /// Returns the first that has one of a template's `CKA_ALLOWED_MECHANISMS`, or else the usual one.
    pub fn allowed_by(allowed: Option<&[u8]>) -> Result<Self> {
        let is_allowed = |mechanism: CK_MECHANISM_TYPE| {
            allowed.is_none_or(|list| {
                let mut all = list.chunks(size_of::<CK_MECHANISM_TYPE>());
                all.any(|one| one == mechanism.to_ne_bytes())
            })
        };
        let mut all = [RsaPadding::Pkcs1, RsaPadding::Pss]
            .into_iter()
            .flat_map(|padding| HASHES.map(|hash| Self { padding, hash }));
        // A mechanism that names a hash says more than one that takes any digest.
        let by_hash = all.clone().find(|one| is_allowed(one.for_messages()));
        let found = by_hash.or_else(|| all.find(|one| is_allowed(one.for_digests())));
        found.ok_or_else(|| {
            let cause = "CKA_ALLOWED_MECHANISMS must list a mechanism of PKCS#1 v1.5 or PSS \
                         signatures, with SHA-256, SHA-384 or SHA-512";
            report(CKR_ATTRIBUTE_VALUE_INVALID, cause)
        })
    }

    /// The mechanism for which the program hashes.
    pub fn for_digests(self) -> CK_MECHANISM_TYPE {
        match self.padding {
            RsaPadding::Pkcs1 => CKM_RSA_PKCS,
            RsaPadding::Pss => CKM_RSA_PKCS_PSS,
        }
    }

    /// The mechanism that hashes.
    pub fn for_messages(self) -> CK_MECHANISM_TYPE {
        let [_, _, pkcs1, pss] = self.numbers();
        match self.padding {
            RsaPadding::Pkcs1 => pkcs1,
            RsaPadding::Pss => pss,
        }
    }

    /// Those of its hash alone, in MGF1, and with each padding.
    fn numbers(self) -> [CK_ULONG; 4] {
        match self.hash {
            Prehash::Sha256 => [
                CKM_SHA256,
                CKG_MGF1_SHA256,
                CKM_SHA256_RSA_PKCS,
                CKM_SHA256_RSA_PKCS_PSS,
            ],
            Prehash::Sha384 => [
                CKM_SHA384,
                CKG_MGF1_SHA384,
                CKM_SHA384_RSA_PKCS,
                CKM_SHA384_RSA_PKCS_PSS,
            ],
            _ => [
                CKM_SHA512,
                CKG_MGF1_SHA512,
                CKM_SHA512_RSA_PKCS,
                CKM_SHA512_RSA_PKCS_PSS,
            ],
        }
    }

    /// Why a key does not take `mechanism`.
    pub fn advice(self, mechanism: CK_MECHANISM_TYPE) -> String {
        let Self { padding, hash } = self;
        if mechanism == self.for_digests() {
            return format!("signs messages; for a digest, create a key with --prehash={hash}");
        }
        match padding {
            RsaPadding::Pkcs1 => format!("signs only with PKCS#1 v1.5 and {hash}"),
            RsaPadding::Pss => format!("signs only with PSS and {hash}"),
        }
    }

    /// Checks the parameter of a PSS mechanism.
    pub fn check_pss(self, given: Option<CK_RSA_PKCS_PSS_PARAMS>) -> Result {
        let [digest, mask, ..] = self.numbers();
        let (hash, salt_bytes) = (self.hash, self.hash.digest_bytes());
        let wanted = (digest, mask, salt_bytes as CK_ULONG);
        if given.is_some_and(|given| (given.hashAlg, given.mgf, given.sLen) == wanted) {
            return Ok(());
        }
        let cause = format!(
            "with this key, PSS takes {hash}, MGF1 with {hash}, and a salt of {salt_bytes} bytes"
        );
        Err(report(CKR_MECHANISM_PARAM_INVALID, cause))
    }

    /// Returns the digest in the input of [`Scheme::for_digests`].
    pub fn digest_in(self, input: &[u8]) -> Result<Vec<u8>> {
        let (hash, len) = (self.hash, self.hash.digest_bytes());
        let digest = &input[input.len().saturating_sub(len)..];
        let (code, cause) = match self.padding {
            RsaPadding::Pss if input.len() == len => return Ok(digest.to_vec()),
            RsaPadding::Pss => (
                CKR_DATA_LEN_RANGE,
                format!("CKM_RSA_PKCS_PSS takes the {len} bytes of a {hash} digest"),
            ),
            RsaPadding::Pkcs1
                if digest.len() == len
                    && self.digest_info(digest).is_ok_and(|der| der == input) =>
            {
                return Ok(digest.to_vec());
            }
            RsaPadding::Pkcs1 => (
                CKR_DATA_INVALID,
                format!("CKM_RSA_PKCS takes the DigestInfo of a {hash} digest, and nothing else"),
            ),
        };
        Err(report(code, format!("with this key, {cause}")))
    }

    /// RFC 8017, section 9.2.
    fn digest_info(self, digest: &[u8]) -> der::Result<Vec<u8>> {
        let hash = AlgorithmIdentifierRef {
            oid: Digest::from(self.hash).oid(),
            parameters: Some(AnyRef::NULL),
        };
        let fields = [hash.to_der()?, OctetStringRef::new(digest)?.to_der()?].concat();
        AnyRef::new(Tag::Sequence, &fields)?.to_der()
    }
}

/// Reads a template's `CKA_MODULUS_BITS`.
pub fn size(value: &[u8]) -> Result<RsaSize> {
    let bits = value.try_into().ok().map(CK_ULONG::from_ne_bytes);
    let size = bits.and_then(|bits| RsaSize::from_bits(bits as usize));
    size.ok_or_else(|| {
        report(
            CKR_KEY_SIZE_RANGE,
            "CKA_MODULUS_BITS must be 2048, 3072 or 4096",
        )
    })
}

/// Whether a template's `CKA_PUBLIC_EXPONENT` is that of every new key.
pub fn is_usual_exponent(value: &[u8]) -> bool {
    (value.strip_suffix(&USUAL_EXPONENT)).is_some_and(|rest| rest.iter().all(|&byte| byte == 0))
}
