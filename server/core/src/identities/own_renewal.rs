//! A caller replacing its own certificate.

use bytes::Bytes;
use jiff::Timestamp;

use super::manage::{NamedIdentity, find_unrevoked};
use crate::access::{Authorized, OwnKey, Terms};
use crate::actions::RenewOwnIdentity;
use crate::approvals::follow_renewal;
use crate::error::ApiError;
use crate::reason::ErrorReason;
use crate::tls_authority::{TlsAuthority, read_tls_key};

const MAX_RULES_NAMED: usize = 100;

/// A certificate that replaces the caller's.
pub struct OwnRenewal {
    /// The caller's identity.
    pub identity: NamedIdentity,
    /// The certificate.
    pub pem: String,
    /// The SHA-256 of its key, by which rules name that.
    pub key_fingerprint: String,
    /// When it expires.
    pub expires: Timestamp,
    /// The time past which it cannot be renewed.
    pub renewable_until: Timestamp,
    /// Some of the approval rules that have the caller as an approver, but with another key.
    pub rules_without_vote: Vec<String>,
}

/// Certifies a new key of the caller, for as long as its present one was, but not past the time until
/// which that is renewable. The present certificate stays valid.
///
/// # Errors
/// Fails if the key is malformed or not new, the caller's certificate is another CA's, or that time
/// has passed.
pub async fn renew_own(
    proof: &Authorized<RenewOwnIdentity>,
    public_key: Bytes,
) -> Result<OwnRenewal, ApiError> {
    let key = read_tls_key(&public_key)?;
    let change = proof.change(move |draft, event, proof| {
        let (name, principal) = (proof.caller().to_string(), proof.call().principal());
        let now = draft.now();
        let authority = TlsAuthority::load(draft, now).map_err(ApiError::internal)?;
        let held = principal
            .certificate()
            .and_then(|old| Some((old, authority.life_of(old)?)));
        let (old, life) = held.ok_or_else(|| {
            let message = "this server did not issue your certificate; renew it with the CA that \
                           did, or ask an administrator for a profile";
            ApiError::new(ErrorReason::NotAllowed, message)
        })?;
        if old.key.is_for(&key) {
            return Err(ApiError::invalid("a renewal needs a new key; make one"));
        }

        let mut identity = find_unrevoked(draft, &name)?;
        let own_limit = match principal.terms() {
            Terms::RenewableUntil(limit) => *limit,
            Terms::Plain | Terms::Login(_) => old.not_after,
        };
        let limit = own_limit.min(identity.renewable_until.unwrap_or(own_limit));
        if limit <= now {
            let message = format!(
                "this certificate could renew itself only until {limit}; ask an administrator for \
                 a new profile"
            );
            return Err(ApiError::new(ErrorReason::NotAllowed, message));
        }
        let terms = Terms::RenewableUntil(limit);
        let issued = authority.certify_client(event, &name, &key, limit.min(now + life), &terms);
        let issued = issued.map_err(ApiError::internal)?;

        let [old_key, new_key] = [&old.key, &issued.fields.key].map(|key| key.fingerprint());
        let known = (&identity.written_keys[..], identity.own_key.as_ref());
        // The first release noted no keys.
        let is_first = known.0.is_empty() && known.1.is_none();
        let first = is_first.then(|| OwnKey {
            fingerprint: new_key.clone(),
            since: now,
        });
        if let Some(own) = OwnKey::succeeding(known, (&old_key, &new_key), now).or(first) {
            identity.written_keys.clear();
            identity.own_key = Some(own);
        }
        identity.expires = identity.expires.max(Some(issued.fields.not_after));
        draft.put(&name, &identity);
        let mut rules_without_vote = follow_renewal(draft, &name, (&old_key, &new_key))?;
        rules_without_vote.truncate(MAX_RULES_NAMED);
        event.note("key_sha256", &new_key);
        Ok(OwnRenewal {
            identity: NamedIdentity { name, identity },
            pem: issued.pem,
            key_fingerprint: new_key,
            expires: issued.fields.not_after,
            renewable_until: limit,
            rules_without_vote,
        })
    });
    change.await
}
