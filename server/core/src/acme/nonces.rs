//! Nonces (RFC 8555, section 6.5). Handing one out stores nothing, since anyone may ask. A used one
//! is stored until it has expired, so that no replica takes it again.

use jiff::{SignedDuration, Timestamp};
use subtle::ConstantTimeEq;

use super::jws::{from_base64, to_base64};
use super::problem::Problem;
use super::problem::ProblemType::BadNonce;
use super::rows::{MAC_BYTES, Rows};
use crate::error::ApiError;

const LIFE: SignedDuration = SignedDuration::from_mins(15);
/// For a replica whose clock is behind that of the one which removes the row.
const SKEW: SignedDuration = SignedDuration::from_mins(15);

/// A nonce is its last second, 16 random bytes, and a MAC over both.
pub(super) fn issue(rows: &Rows, now: Timestamp) -> Result<String, ApiError> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(ApiError::internal)?;
    let body = [&(now + LIFE).as_second().to_be_bytes()[..], &random].concat();
    Ok(to_base64(
        &[&body[..], &rows.mac(("nonce", &body))].concat(),
    ))
}

/// Succeeds once for each nonce.
pub(super) async fn redeem(
    rows: &Rows<'_>,
    nonce: Option<&str>,
    now: Timestamp,
) -> Result<(), Problem> {
    let bad = |problem| {
        BadNonce.because(format!(
            "the nonce {problem}; retry with the one in this reply"
        ))
    };
    let bytes = from_base64(nonce.ok_or_else(|| bad("is missing"))?, "the nonce")?;
    let authentic = || {
        let (body, mac) = bytes.split_last_chunk::<MAC_BYTES>()?;
        bool::from(rows.mac(("nonce", body)).ct_eq(mac)).then_some(())?;
        let expires = Timestamp::from_second(i64::from_be_bytes(*body.first_chunk()?));
        Some((body, expires.ok()?))
    };
    let (body, expires) = authentic().ok_or_else(|| bad("is not one of this server's"))?;
    if expires < now {
        return Err(bad("has expired"));
    }
    // Names that start with the time keep the index's new entries together.
    let used = rows.insert(format!("nonce/{}", hex::encode(body)), expires + SKEW, &());
    (rows.write(vec![used]).await?)
        .then_some(())
        .ok_or_else(|| bad("has been used"))
}
