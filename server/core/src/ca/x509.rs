//! Reading what callers send a CA.

use bytes::Bytes;
use picnic_x509::{Certificate, MAX_CHAIN};

use crate::error::ApiError;
use crate::reason::ErrorReason;

/// Turns a fault in what a caller sent into an error that starts with `what`.
pub(super) fn x509_error(what: &'static str) -> impl Fn(picnic_x509::Error) -> ApiError {
    move |error| {
        let reason = match error {
            picnic_x509::Error::Invalid(_) | picnic_x509::Error::Unsupported(_) => {
                ErrorReason::InvalidX509
            }
            picnic_x509::Error::Insecure(_) => ErrorReason::InsecureAlgorithm,
            picnic_x509::Error::NotAllowed(_) => ErrorReason::NotAllowed,
        };
        ApiError::new(reason, format!("{what}: {error}"))
    }
}

/// Reads the distinct certificates of several files, each of which may hold several.
pub(super) fn read_chain(files: &[Bytes]) -> Result<Vec<Certificate>, ApiError> {
    let mut all: Vec<Certificate> = Vec::new();
    for file in files {
        for certificate in
            Certificate::read(file).map_err(x509_error("cannot read the certificate"))?
        {
            if all.len() > MAX_CHAIN {
                return Err(ApiError::invalid(
                    "there are more certificates than any chain has; send only the CA's and its \
                     issuers'",
                ));
            }
            all.extend(
                (!all.iter().any(|seen| seen.der() == certificate.der())).then_some(certificate),
            );
        }
    }
    Ok(all)
}
