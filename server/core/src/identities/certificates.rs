//! The client certificates that administrators hand out.

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use picnic_audit::Event;
use picnic_store::Draft;

use crate::access::{Identity, Terms};
use crate::error::ApiError;
use crate::tls_authority::{DEFAULT_TLS_DAYS, MAX_TLS_DAYS, TlsAuthority, days_long, read_tls_key};
use crate::vault::Vault;

/// How many of an identity's written profiles are remembered, and so can come to vote.
const MAX_WRITTEN_KEYS: usize = 8;

/// A request for a client certificate.
#[derive(Default)]
pub struct ClientCertificateRequest {
    /// The client's P-256 key, as a DER `SubjectPublicKeyInfo`.
    pub public_key: Bytes,
    /// The certificate's life, or `None` for a year.
    pub valid_for: Option<SignedDuration>,
    /// For how long from now it may renew itself, or `None` to keep the identity's limit.
    pub renewable_for: Option<SignedDuration>,
}

/// Returns a new client certificate in PEM, and notes it in the identity's record.
pub(crate) fn certify(
    draft: &mut Draft,
    event: &mut Event,
    name: &str,
    identity: &mut Identity,
    request: &ClientCertificateRequest,
) -> Result<String, ApiError> {
    let key = read_tls_key(&request.public_key)?;
    let now = draft.now();
    let expires = end_of(
        request.valid_for.unwrap_or(days_long(DEFAULT_TLS_DAYS)),
        now,
    )?;
    identity.renewable_until = match request.renewable_for {
        Some(period) => Some(end_of(period, now)?),
        None => identity.renewable_until.map(|limit| limit.max(expires)),
    };
    // The certificate has the limit too, so that a later one for its owner does not help its thief.
    let terms = (identity.renewable_until).map_or(Terms::Plain, Terms::RenewableUntil);
    let issued = TlsAuthority::load(draft, now)
        .and_then(|authority| authority.certify_client(event, name, &key, expires, &terms))
        .map_err(ApiError::internal)?;

    let fingerprint = issued.fields.key.fingerprint();
    event.note("key_sha256", &fingerprint);
    event.note("renewable_until", identity.renewable_until);
    identity.written_keys.insert(0, fingerprint);
    identity.written_keys.truncate(MAX_WRITTEN_KEYS);
    identity.expires = identity.expires.max(Some(issued.fields.not_after));
    draft.put(name, &*identity);
    Ok(issued.pem)
}

/// In whole seconds, as a certificate has it.
fn end_of(period: SignedDuration, now: Timestamp) -> Result<Timestamp, ApiError> {
    if !(SignedDuration::from_secs(1)..=days_long(MAX_TLS_DAYS)).contains(&period) {
        return Err(ApiError::invalid(format!(
            "a certificate lasts, and renews itself, for at least a second and at most \
             {MAX_TLS_DAYS} days"
        )));
    }
    Timestamp::from_second(now.as_second() + period.as_secs()).map_err(ApiError::internal)
}

/// Returns when the next identity that is not revoked needs an administrator for a new certificate,
/// for monitoring.
///
/// # Errors
/// Fails if the store is sealed.
pub fn next_expiry(vault: &Vault) -> Result<Option<Timestamp>, ApiError> {
    let now = vault.store.now();
    let records = vault.store.read()?;
    let mut expiries = Vec::new();
    for name in records.names::<Identity>("", "") {
        let identity: Identity = records.require(name)?;
        let expires = (identity.expires).filter(|&time| identity.revoked.is_none() && now <= time);
        expiries.extend(expires.and(expires.max(identity.renewable_until)));
    }
    Ok(expiries.into_iter().min())
}
