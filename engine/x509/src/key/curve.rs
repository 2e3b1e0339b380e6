//! Elliptic-curve keys in certificates, beyond those that sign here.

use aws_lc_rs::signature::{ECDSA_P521_SHA512_ASN1, ParsedPublicKey};
use const_oid::ObjectIdentifier as Oid;
use const_oid::db::rfc5912::{ID_EC_PUBLIC_KEY, SECP_521_R_1};
use x509_cert::SubjectPublicKeyInfo;

use crate::Result;
use crate::error::{invalid, unsupported};

/// The first byte of a point with both of its coordinates (SEC 1, section 2.3.3).
const UNCOMPRESSED: u8 = 4;

fn name(info: &SubjectPublicKeyInfo) -> Option<Oid> {
    info.algorithm.parameters.as_ref()?.decode_as().ok()
}

pub(super) fn is_p521(info: &SubjectPublicKeyInfo) -> bool {
    info.algorithm.oid == ID_EC_PUBLIC_KEY && name(info) == Some(SECP_521_R_1)
}

/// Refuses the forms of a key that RFC 5480, section 2, forbids or lets a verifier refuse. Any
/// other kind of key passes.
pub(super) fn check_form(info: &SubjectPublicKeyInfo) -> Result<()> {
    if info.algorithm.oid != ID_EC_PUBLIC_KEY {
        return Ok(());
    }
    let point = info.subject_public_key.as_bytes().unwrap_or_default();
    let is_on_p521 = || {
        point.first() == Some(&UNCOMPRESSED)
            && ParsedPublicKey::new(&ECDSA_P521_SHA512_ASN1, point).is_ok()
    };
    if name(info).is_none() {
        Err(unsupported!(
            "its key does not name its curve, and an unnamed curve is not supported; write the \
             key with `openssl ec -param_enc named_curve`"
        ))
    } else if let [2 | 3 | 6 | 7, ..] = point {
        Err(unsupported!(
            "its key's point is compressed or hybrid, which is not supported; write the key with \
             `openssl ec -conv_form uncompressed`"
        ))
    } else if is_p521(info) && !is_on_p521() {
        Err(invalid!("its key's point is not on its curve"))
    } else {
        Ok(())
    }
}
