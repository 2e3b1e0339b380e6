//! The standard algorithms, from AWS-LC and RustCrypto: their facts and their encodings.

mod private;
mod public;
pub(crate) mod rsa;
mod self_test;

use aws_lc_rs::digest;
use aws_lc_rs::signature::{
    EcdsaCurve, EcdsaSignatureFormat, EcdsaSigningAlgorithm, ML_DSA_44, ML_DSA_44_SIGNING,
    ML_DSA_65, ML_DSA_65_SIGNING, ML_DSA_87, ML_DSA_87_SIGNING, PqdsaSigningAlgorithm,
    PqdsaVerificationAlgorithm,
};
use const_oid::db::{fips204, fips205, rfc5912, rfc8410};
use spki::der::asn1::AnyRef;
use spki::{AlgorithmIdentifierRef, ObjectIdentifier};

pub(crate) use private::Private;
pub(crate) use public::Public;

use crate::RsaPadding::{Pkcs1, Pss};
use crate::RsaSize::{Bits2048, Bits3072, Bits4096};
use crate::{Algorithm, RsaPadding, RsaSize};

pub(crate) struct Standard {
    pub(crate) algorithm: Algorithm,
    pub(crate) name: &'static str,
    pub(crate) public_key_bytes: usize,
    pub(crate) private_key_bytes: usize,
    pub(crate) max_signature_bytes: usize,
    /// Against a classical computer, and a quantum one.
    pub(crate) security_bits: (u32, u32),
    /// Of signing and of verifying; see [`Algorithm::cost`].
    pub(crate) costs: (u64, u64),
    /// For ECDSA, the curve's.
    oid: ObjectIdentifier,
    scheme: Scheme,
    /// The public key of the self-test, and then its signature.
    answer: &'static [u8],
}

#[derive(Clone, Copy)]
enum Scheme {
    MlDsa(
        &'static PqdsaSigningAlgorithm,
        &'static PqdsaVerificationAlgorithm,
    ),
    SlhDsaSmall,
    SlhDsaFast,
    /// With the hash of a key that signs messages.
    Ecdsa(EcdsaCurve, &'static digest::Algorithm),
    Ed25519,
    Rsa(RsaPadding, RsaSize),
}

pub(crate) static STANDARDS: [Standard; 14] = [
    Standard {
        algorithm: Algorithm::MlDsa44,
        name: "ml-dsa-44",
        public_key_bytes: 1312,
        private_key_bytes: 32,
        max_signature_bytes: 2420,
        security_bits: (128, 64),
        costs: (1_500, 400),
        oid: fips204::ID_ML_DSA_44,
        scheme: Scheme::MlDsa(&ML_DSA_44_SIGNING, &ML_DSA_44),
        answer: include_bytes!("answers/ml-dsa-44.bin"),
    },
    Standard {
        algorithm: Algorithm::MlDsa65,
        name: "ml-dsa-65",
        public_key_bytes: 1952,
        private_key_bytes: 32,
        max_signature_bytes: 3309,
        security_bits: (192, 96),
        costs: (2_300, 600),
        oid: fips204::ID_ML_DSA_65,
        scheme: Scheme::MlDsa(&ML_DSA_65_SIGNING, &ML_DSA_65),
        answer: include_bytes!("answers/ml-dsa-65.bin"),
    },
    Standard {
        algorithm: Algorithm::MlDsa87,
        name: "ml-dsa-87",
        public_key_bytes: 2592,
        private_key_bytes: 32,
        max_signature_bytes: 4627,
        security_bits: (256, 128),
        costs: (3_000, 900),
        oid: fips204::ID_ML_DSA_87,
        scheme: Scheme::MlDsa(&ML_DSA_87_SIGNING, &ML_DSA_87),
        answer: include_bytes!("answers/ml-dsa-87.bin"),
    },
    Standard {
        algorithm: Algorithm::SlhDsaShake128s,
        name: "slh-dsa-shake-128s",
        public_key_bytes: 32,
        private_key_bytes: 64,
        max_signature_bytes: 7856,
        security_bits: (128, 64),
        costs: (11_000_000, 11_000),
        oid: fips205::ID_SLH_DSA_SHAKE_128_S,
        scheme: Scheme::SlhDsaSmall,
        answer: include_bytes!("answers/slh-dsa-shake-128s.bin"),
    },
    Standard {
        algorithm: Algorithm::SlhDsaShake128f,
        name: "slh-dsa-shake-128f",
        public_key_bytes: 32,
        private_key_bytes: 64,
        max_signature_bytes: 17_088,
        security_bits: (128, 64),
        costs: (560_000, 32_000),
        oid: fips205::ID_SLH_DSA_SHAKE_128_F,
        scheme: Scheme::SlhDsaFast,
        answer: include_bytes!("answers/slh-dsa-shake-128f.bin"),
    },
    Standard {
        algorithm: Algorithm::EcdsaP256,
        name: "ecdsa-p256",
        public_key_bytes: 65,
        private_key_bytes: 32,
        max_signature_bytes: 72,
        security_bits: (128, 0),
        costs: (900, 600),
        oid: rfc5912::SECP_256_R_1,
        scheme: Scheme::Ecdsa(EcdsaCurve::P256, &digest::SHA256),
        answer: include_bytes!("answers/ecdsa-p256.bin"),
    },
    Standard {
        algorithm: Algorithm::EcdsaP384,
        name: "ecdsa-p384",
        public_key_bytes: 97,
        private_key_bytes: 48,
        max_signature_bytes: 104,
        security_bits: (192, 0),
        costs: (3_500, 2_400),
        oid: rfc5912::SECP_384_R_1,
        scheme: Scheme::Ecdsa(EcdsaCurve::P384, &digest::SHA384),
        answer: include_bytes!("answers/ecdsa-p384.bin"),
    },
    Standard {
        algorithm: Algorithm::Ed25519,
        name: "ed25519",
        public_key_bytes: 32,
        private_key_bytes: 32,
        max_signature_bytes: 64,
        security_bits: (128, 0),
        costs: (250, 350),
        oid: rfc8410::ID_ED_25519,
        scheme: Scheme::Ed25519,
        answer: include_bytes!("answers/ed25519.bin"),
    },
    rsa_row(
        "rsa-pkcs1-2048",
        Pkcs1,
        Bits2048,
        include_bytes!("answers/rsa-pkcs1-2048.bin"),
    ),
    rsa_row(
        "rsa-pkcs1-3072",
        Pkcs1,
        Bits3072,
        include_bytes!("answers/rsa-pkcs1-3072.bin"),
    ),
    rsa_row(
        "rsa-pkcs1-4096",
        Pkcs1,
        Bits4096,
        include_bytes!("answers/rsa-pkcs1-4096.bin"),
    ),
    rsa_row(
        "rsa-pss-2048",
        Pss,
        Bits2048,
        include_bytes!("answers/rsa-pss-2048.bin"),
    ),
    rsa_row(
        "rsa-pss-3072",
        Pss,
        Bits3072,
        include_bytes!("answers/rsa-pss-3072.bin"),
    ),
    rsa_row(
        "rsa-pss-4096",
        Pss,
        Bits4096,
        include_bytes!("answers/rsa-pss-4096.bin"),
    ),
];

/// The facts of an RSA key follow from its size.
const fn rsa_row(
    name: &'static str,
    padding: RsaPadding,
    size: RsaSize,
    answer: &'static [u8],
) -> Standard {
    // The strengths are those of NIST SP 800-57, which has no step between 3,072 and 7,680 bits.
    let (public_key_bytes, private_key_bytes, strength, costs) = match size {
        Bits2048 => (270, 1194, 112, (6_000, 300)),
        Bits3072 => (398, 1770, 128, (18_000, 600)),
        Bits4096 => (526, 2351, 128, (40_000, 1_000)),
    };
    Standard {
        algorithm: Algorithm::Rsa(padding, size),
        name,
        public_key_bytes,
        private_key_bytes,
        max_signature_bytes: size.bits() / 8,
        security_bits: (strength, 0),
        costs,
        oid: rfc5912::RSA_ENCRYPTION,
        scheme: Scheme::Rsa(padding, size),
        answer,
    }
}

impl Standard {
    /// As in `SubjectPublicKeyInfo` and PKCS#8: RFC 3279, 5480, 8410, 9881 and 9909.
    pub(crate) fn identifier(&self) -> AlgorithmIdentifierRef<'_> {
        match self.scheme {
            Scheme::Ecdsa(..) => AlgorithmIdentifierRef {
                oid: rfc5912::ID_EC_PUBLIC_KEY,
                parameters: Some(AnyRef::from(&self.oid)),
            },
            // Far more software reads this than the identifier of a key that is only for PSS.
            Scheme::Rsa(..) => AlgorithmIdentifierRef {
                oid: self.oid,
                parameters: Some(AnyRef::NULL),
            },
            Scheme::MlDsa(..) | Scheme::SlhDsaSmall | Scheme::SlhDsaFast | Scheme::Ed25519 => {
                AlgorithmIdentifierRef {
                    oid: self.oid,
                    parameters: None,
                }
            }
        }
    }

    /// Never returns a row of RSA, whose identifier tells neither its size nor its padding.
    pub(crate) fn identified_by(identifier: &AlgorithmIdentifierRef) -> Option<&'static Self> {
        STANDARDS
            .iter()
            .find(|standard| !standard.is_rsa() && standard.identifier() == *identifier)
    }

    pub(crate) fn is_ecdsa(&self) -> bool {
        matches!(self.scheme, Scheme::Ecdsa(..))
    }

    pub(crate) fn is_rsa(&self) -> bool {
        matches!(self.scheme, Scheme::Rsa(..))
    }

    /// Whether it hashes a message first, and so can be given the digest in its place.
    pub(crate) fn signs_digests(&self) -> bool {
        match self.scheme {
            Scheme::Ecdsa(..) | Scheme::Rsa(..) => true,
            Scheme::MlDsa(..) | Scheme::SlhDsaSmall | Scheme::SlhDsaFast | Scheme::Ed25519 => false,
        }
    }
}

/// What names the algorithm in an error: for an EC key, its curve.
pub(crate) fn unknown_oid(identifier: &AlgorithmIdentifierRef) -> String {
    match identifier.oid {
        rfc5912::ID_EC_PUBLIC_KEY => identifier.parameters_oid().map_or_else(
            |_| format!("{} (an unnamed curve)", identifier.oid),
            |curve| format!("{curve} (a curve)"),
        ),
        oid => oid.to_string(),
    }
}

fn ecdsa(curve: EcdsaCurve, hash: &digest::Algorithm) -> &'static EcdsaSigningAlgorithm {
    EcdsaSigningAlgorithm::get(curve, hash, EcdsaSignatureFormat::ASN1).expect("a SHA-2 hash")
}

/// What ECDSA and RSA sign: the input's digest, or else the input, whose length names its hash.
fn signed_digest(
    hash: &'static digest::Algorithm,
    input: &[u8],
    is_digest: bool,
) -> Option<digest::Digest> {
    if !is_digest {
        return Some(digest::digest(hash, input));
    }
    let mut hashes = [&digest::SHA256, &digest::SHA384, &digest::SHA512].into_iter();
    hashes.find_map(|hash| digest::Digest::import_less_safe(input, hash).ok())
}
