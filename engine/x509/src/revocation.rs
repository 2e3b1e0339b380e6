//! Checking a certificate against CRLs (RFC 5280, section 6.3).

use jiff::Timestamp;
use x509_cert::ext::pkix::KeyUsages::CRLSign;

use crate::error::not_allowed;
use crate::{Crl, Fields, Reason, Result};

/// Returns whether a CRL vouches for the certificate. Fails if one revokes it, or if its issuer's
/// are forged or stale.
pub(crate) fn check(
    subject: &Fields,
    issuer: &Fields,
    crls: &[Crl],
    at: Timestamp,
) -> Result<bool> {
    let label = subject.label();
    let whose = issuer.label();
    let own: Vec<_> = crls
        .iter()
        .filter(|crl| crl.names_as_issuer(issuer))
        .collect();
    let covering: Vec<_> = own
        .iter()
        .copied()
        .filter(|crl| crl.scope.covers(&subject.extensions))
        .collect();
    for crl in &own {
        if issuer
            .extensions
            .usage
            .is_some_and(|usage| !usage.0.contains(CRLSign))
        {
            return Err(not_allowed!(
                "the key usage of {whose} does not let it sign CRLs"
            ));
        }
        crl.verify_issued_by(issuer)
            .map_err(|error| not_allowed!("the CRL of {whose}: {error}"))?;
        // A later CRL can end a hold, and nothing else.
        let listed = (crl
            .entries
            .iter()
            .find(|entry| entry.serial == subject.serial))
        .filter(|entry| {
            entry.reason != Reason::HOLD
                || !covering
                    .iter()
                    .any(|later| crl.this_update < later.this_update && later.this_update <= at)
        });
        if let Some(entry) = listed {
            return Err(not_allowed!(
                "{label} was revoked at {}: {}",
                entry.time,
                entry.reason
            ));
        }
    }

    let is_current =
        |crl: &&Crl| crl.this_update <= at && crl.next_update.is_none_or(|next| at <= next);
    match covering.iter().max_by_key(|crl| crl.this_update) {
        None => Ok(false),
        Some(_) if covering.iter().any(is_current) => Ok(true),
        Some(Crl { this_update, .. }) if *this_update > at => Err(not_allowed!(
            "the CRL of {whose} is not valid until {this_update}"
        )),
        Some(Crl { next_update, .. }) => Err(not_allowed!(
            "the CRL of {whose} expired at {}; get the current one",
            next_update.unwrap_or(at)
        )),
    }
}
