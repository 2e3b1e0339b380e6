//! A token for each type of key, since some programs fail on a type that they do not know.

use cryptoki_sys::*;
use picnic_algorithms::Algorithm;

use crate::error::Result;

pub struct Token {
    pub label: &'static str,
    pub key_type: CK_KEY_TYPE,
    /// The mechanism that generates its keys.
    pub generator: CK_MECHANISM_TYPE,
    /// Those that sign and verify.
    pub mechanisms: &'static [CK_MECHANISM_TYPE],
    /// In bits for a curve and for RSA, and otherwise in bytes of a public key.
    key_sizes: (CK_ULONG, CK_ULONG),
}

/// A slot's ID is its place here.
pub static TOKENS: [Token; 6] = [
    Token {
        label: "ecdsa",
        key_type: CKK_EC,
        generator: CKM_EC_KEY_PAIR_GEN,
        mechanisms: &[
            CKM_ECDSA,
            CKM_ECDSA_SHA256,
            CKM_ECDSA_SHA384,
            CKM_ECDSA_SHA512,
        ],
        key_sizes: (256, 384),
    },
    Token {
        label: "ed25519",
        key_type: CKK_EC_EDWARDS,
        generator: CKM_EC_EDWARDS_KEY_PAIR_GEN,
        mechanisms: &[CKM_EDDSA],
        key_sizes: (255, 255),
    },
    Token {
        label: "ml-dsa",
        key_type: CKK_ML_DSA,
        generator: CKM_ML_DSA_KEY_PAIR_GEN,
        mechanisms: &[CKM_ML_DSA],
        key_sizes: (1312, 2592),
    },
    Token {
        label: "slh-dsa",
        key_type: CKK_SLH_DSA,
        generator: CKM_SLH_DSA_KEY_PAIR_GEN,
        mechanisms: &[CKM_SLH_DSA],
        key_sizes: (32, 32),
    },
    // python-pkcs11 takes no other vendor's number.
    Token {
        label: "picnic",
        key_type: CKK_VENDOR_DEFINED,
        generator: CKM_VENDOR_DEFINED,
        mechanisms: &[CKM_VENDOR_DEFINED],
        key_sizes: (33, 65),
    },
    Token {
        label: "rsa",
        key_type: CKK_RSA,
        generator: CKM_RSA_PKCS_KEY_PAIR_GEN,
        mechanisms: &[
            CKM_RSA_PKCS,
            CKM_SHA256_RSA_PKCS,
            CKM_SHA384_RSA_PKCS,
            CKM_SHA512_RSA_PKCS,
            CKM_RSA_PKCS_PSS,
            CKM_SHA256_RSA_PKCS_PSS,
            CKM_SHA384_RSA_PKCS_PSS,
            CKM_SHA512_RSA_PKCS_PSS,
        ],
        key_sizes: (2048, 4096),
    },
];

const VERSION: CK_VERSION = {
    let (Ok(major), Ok(minor)) = (
        u8::from_str_radix(env!("CARGO_PKG_VERSION_MAJOR"), 10),
        u8::from_str_radix(env!("CARGO_PKG_VERSION_MINOR"), 10),
    ) else {
        panic!("each part of the version must fit a byte")
    };
    CK_VERSION { major, minor }
};

pub fn library_info(interface: CK_VERSION) -> CK_INFO {
    CK_INFO {
        cryptokiVersion: interface,
        manufacturerID: padded("picnicd"),
        flags: 0,
        libraryDescription: padded("Keys on a picnicd server"),
        libraryVersion: VERSION,
    }
}

impl Token {
    pub fn in_slot(slot: CK_SLOT_ID) -> Result<&'static Self> {
        TOKENS.get(slot as usize).ok_or(CKR_SLOT_ID_INVALID)
    }

    pub fn holds(&self, algorithm: Algorithm) -> bool {
        use Algorithm::*;
        // `Algorithm` is non-exhaustive, so the lint must report a variant that has no arm.
        #[deny(clippy::wildcard_enum_match_arm)]
        let key_type = match algorithm {
            EcdsaP256 | EcdsaP384 => CKK_EC,
            Ed25519 => CKK_EC_EDWARDS,
            MlDsa44 | MlDsa65 | MlDsa87 => CKK_ML_DSA,
            SlhDsaShake128s | SlhDsaShake128f => CKK_SLH_DSA,
            Picnic(_) => CKK_VENDOR_DEFINED,
            Rsa(..) => CKK_RSA,
            _ => return false,
        };
        self.key_type == key_type
    }

    pub fn has_curves(&self) -> bool {
        matches!(self.key_type, CKK_EC | CKK_EC_EDWARDS)
    }

    pub fn slot_info(&self) -> CK_SLOT_INFO {
        CK_SLOT_INFO {
            slotDescription: padded(&format!("picnicd {} keys", self.label)),
            manufacturerID: padded("picnicd"),
            flags: CKF_TOKEN_PRESENT,
            hardwareVersion: VERSION,
            firmwareVersion: VERSION,
        }
    }

    pub fn info(&self, extra_flags: CK_FLAGS) -> CK_TOKEN_INFO {
        const UNKNOWN: CK_ULONG = CK_UNAVAILABLE_INFORMATION;
        CK_TOKEN_INFO {
            label: padded(self.label),
            manufacturerID: padded("picnicd"),
            model: padded("picnicd"),
            serialNumber: padded(self.label),
            flags: CKF_TOKEN_INITIALIZED | CKF_USER_PIN_INITIALIZED | extra_flags,
            ulMaxSessionCount: CK_EFFECTIVELY_INFINITE,
            ulSessionCount: UNKNOWN,
            ulMaxRwSessionCount: CK_EFFECTIVELY_INFINITE,
            ulRwSessionCount: UNKNOWN,
            ulMaxPinLen: 255,
            ulMinPinLen: 0,
            ulTotalPublicMemory: UNKNOWN,
            ulFreePublicMemory: UNKNOWN,
            ulTotalPrivateMemory: UNKNOWN,
            ulFreePrivateMemory: UNKNOWN,
            hardwareVersion: VERSION,
            firmwareVersion: VERSION,
            utcTime: padded(""),
        }
    }

    pub fn mechanism_list(&self, generates: bool) -> Vec<CK_MECHANISM_TYPE> {
        let mut list = self.mechanisms.to_vec();
        if generates && !list.contains(&self.generator) {
            list.push(self.generator);
        }
        list
    }

    pub fn mechanism_info(
        &self,
        mechanism: CK_MECHANISM_TYPE,
        generates: bool,
    ) -> Result<CK_MECHANISM_INFO> {
        let mut uses = 0;
        if self.mechanisms.contains(&mechanism) {
            uses |= CKF_SIGN | CKF_VERIFY;
        }
        if generates && mechanism == self.generator {
            uses |= CKF_GENERATE_KEY_PAIR;
        }
        let curves = if self.key_type == CKK_EC {
            CKF_EC_F_P | CKF_EC_OID | CKF_EC_UNCOMPRESS
        } else {
            0
        };
        let (least, most) = self.key_sizes;
        let info = CK_MECHANISM_INFO {
            ulMinKeySize: least,
            ulMaxKeySize: most,
            flags: uses | curves,
        };
        (uses != 0).then_some(info).ok_or(CKR_MECHANISM_INVALID)
    }
}

fn padded<const N: usize>(text: &str) -> [u8; N] {
    std::array::from_fn(|index| *text.as_bytes().get(index).unwrap_or(&b' '))
}
