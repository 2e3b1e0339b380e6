//! What the approvers of a signature see.

use bytes::Bytes;
use picnic_algorithms::Prehash;
use picnic_audit::sha256;
use picnic_formats::signed::Summary;
use picnic_x509::Digest;

use super::input::scan;
use crate::approvals::Details;
use crate::error::ApiError;

/// `input` is what the algorithm takes. With a prehash, `preimage` may be what that is a digest of.
pub(super) async fn signature_details(
    number: u32,
    prehash: Option<Prehash>,
    input: Bytes,
    preimage: Bytes,
) -> Result<Details, ApiError> {
    let (hash, signed, message) = match prehash {
        Some(prehash) => (prehash.into(), hex::encode(input), preimage),
        None => (Digest::Sha256, scan(input.clone(), sha256).await?, input),
    };
    let label = |what: &str, hash: Digest| format!("{what}_{hash}").to_ascii_lowercase();
    let details = Details::of("sign").with("version", number);
    Ok(match scan(message, Summary::of).await? {
        None => details.with(&label("file", hash), signed),
        Some(summary) => details
            .with("format", summary.format)
            .with(
                &label("file", summary.digest),
                hex::encode(summary.file_digest),
            )
            .with_each("header", summary.header)
            .with(&label("signed", hash), signed),
    })
}
