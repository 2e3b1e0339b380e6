//! The two forms of an ECDSA signature: the DER of X.509, and the `r ‖ s` of PKCS#11 and JOSE.

use der::asn1::UintRef;
use der::{Decode, Encode};

/// Returns the DER of a signature whose halves are `r` and `s`, or `None` if it has no two halves.
pub fn ecdsa_to_der(signature: &[u8]) -> Option<Vec<u8>> {
    if signature.is_empty() || !signature.len().is_multiple_of(2) {
        return None;
    }
    let (r, s) = signature.split_at(signature.len() / 2);
    [UintRef::new(r).ok()?, UintRef::new(s).ok()?].to_der().ok()
}

/// Returns `r ‖ s` with `scalar_bytes` for each, or `None` if `der` is not such a signature.
pub fn ecdsa_from_der(der: &[u8], scalar_bytes: usize) -> Option<Vec<u8>> {
    let padded = |number: UintRef| {
        let zeros = vec![0; scalar_bytes.checked_sub(number.as_bytes().len())?];
        Some([&zeros, number.as_bytes()].concat())
    };
    let [r, s] = Vec::<UintRef>::from_der(der).ok()?.try_into().ok()?;
    Some([padded(r)?, padded(s)?].concat())
}
