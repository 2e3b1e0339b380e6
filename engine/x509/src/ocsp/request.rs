//! Requests (RFC 6960, section 4.1).

use der::asn1::Any;
use der::{Decode, Encode, Sequence};
use x509_cert::ext::Extension;

use super::id::{CertId, EncodedId};
use crate::Result;
use crate::error::invalid;

/// A request has about 100 bytes. This leaves room for a signature and its certificates.
pub const MAX_REQUEST_BYTES: usize = 8 << 10;

/// `OCSPRequest`.
#[derive(Sequence)]
pub(super) struct Request {
    pub body: Body,
    #[asn1(context_specific = "0", optional = "true")]
    pub signature: Option<Any>,
}

/// `TBSRequest`.
#[derive(Sequence)]
pub(super) struct Body {
    #[asn1(context_specific = "0", optional = "true")]
    pub version: Option<u8>,
    #[asn1(context_specific = "1", optional = "true")]
    pub requestor: Option<Any>,
    pub list: Vec<Item>,
    #[asn1(context_specific = "2", optional = "true")]
    pub extensions: Option<Vec<Extension>>,
}

/// `Request`.
#[derive(Sequence)]
pub(super) struct Item {
    pub id: EncodedId,
    #[asn1(context_specific = "0", optional = "true")]
    pub extensions: Option<Vec<Extension>>,
}

/// Returns the certificate that a request asks about. A nonce, other extensions, the requestor's
/// name and a signature are ignored, as RFC 9919 allows.
///
/// # Errors
/// Fails as `Unsupported` for a hash other than SHA-1 and SHA-256. Fails as `Invalid` if the request
/// is too long or malformed, is not about exactly one certificate, or has a critical extension.
pub fn read_request(der: &[u8]) -> Result<CertId> {
    if der.len() > MAX_REQUEST_BYTES {
        return Err(invalid!("it has over {MAX_REQUEST_BYTES} bytes"));
    }
    let body = Request::from_der(der)?.body;
    if body.version.is_some_and(|version| version != 0) {
        return Err(invalid!("its version is not 1"));
    }
    let Ok([item]) = <[Item; 1]>::try_from(body.list) else {
        return Err(invalid!("it must ask about exactly one certificate"));
    };
    // Section 4.1.2 lets a responder ignore only those that are not critical.
    let mut extensions = body.extensions.iter().chain(&item.extensions).flatten();
    if let Some(Extension { extn_id, .. }) = extensions.find(|one| one.critical) {
        return Err(invalid!("it has the critical extension {extn_id}"));
    }
    CertId::read(item.id)
}

/// Returns the plainest request about a certificate.
///
/// # Errors
/// Fails if it cannot be encoded.
pub fn write_request(id: &CertId) -> Result<Vec<u8>> {
    let item = Item {
        id: id.write()?,
        extensions: None,
    };
    let request = Request {
        body: Body {
            version: None,
            requestor: None,
            list: vec![item],
            extensions: None,
        },
        signature: None,
    };
    Ok(request.to_der()?)
}
