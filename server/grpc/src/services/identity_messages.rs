//! The messages about identities and trust rules, to and from the core's types.

use bytes::Bytes;
use jiff::SignedDuration;
use picnic_core::identities::{ClientCertificateRequest, NamedIdentity};
use picnic_core::login::{IssuerKeys, NamedTrustRule, TrustRuleSpec};
use picnic_core::{ApiError, Grant};
use picnic_proto::v1;

use crate::convert::{present, read_duration, seconds, timestamp};

pub fn read_grant(grant: v1::Grant) -> Result<Grant, ApiError> {
    Grant::new(&grant.role, &grant.keys)?.limited_to(&grant.profiles, &grant.permitted_names)
}

pub fn identity_message(NamedIdentity { name, identity }: NamedIdentity) -> v1::Identity {
    let grant_message = |grant: Grant| v1::Grant {
        role: grant.role.name().to_owned(),
        keys: grant.keys,
        profiles: grant.profiles.into_iter().collect(),
        permitted_names: grant.permit.into_iter().collect(),
    };
    v1::Identity {
        name,
        grants: identity.grants.into_iter().map(grant_message).collect(),
        rate_limit: identity.rate_limit.map(|limit| v1::RateLimit {
            per_second: limit.per_second.get(),
            burst: limit.burst.get(),
        }),
        create_time: Some(timestamp(identity.created)),
        revoke_time: identity.revoked.map(timestamp),
        expire_time: identity.expires.map(timestamp),
        renewable_until: identity.renewable_until.map(timestamp),
    }
}

pub fn read_certificate_request(
    public_key: Bytes,
    valid_days: u32,
    valid_for: Option<prost_types::Duration>,
    renewable_for: Option<prost_types::Duration>,
) -> Result<ClientCertificateRequest, ApiError> {
    let days = present(valid_days).map(|days| SignedDuration::from_hours(24 * i64::from(days)));
    if days.is_some() && valid_for.is_some() {
        return Err(ApiError::invalid("set valid_days or valid_for, not both"));
    }
    Ok(ClientCertificateRequest {
        public_key,
        valid_for: valid_for.map(read_duration).or(days),
        renewable_for: renewable_for.map(read_duration),
    })
}

/// Returns the rule's name too.
pub fn read_trust_rule(rule: v1::TrustRule) -> (String, TrustRuleSpec) {
    let spec = TrustRuleSpec {
        issuer: rule.issuer,
        audience: rule.audience,
        claims: rule.claims.into_iter().collect(),
        identity: rule.identity,
        jwks: present(rule.jwks),
        jwks_url: present(rule.jwks_url),
        issuer_ca: present(rule.issuer_ca),
        valid_for: rule.valid_for.map(read_duration),
    };
    (rule.name, spec)
}

pub fn trust_rule_message(NamedTrustRule { name, rule }: NamedTrustRule) -> v1::TrustRule {
    let (jwks, url, ca) = match rule.keys {
        IssuerKeys::Given(json) => (json, None, None),
        IssuerKeys::Fetched { url, ca } => (String::new(), url, ca),
    };
    v1::TrustRule {
        name,
        issuer: rule.issuer,
        audience: rule.audience,
        claims: rule.claims.into_iter().collect(),
        identity: rule.identity,
        jwks: jwks.into(),
        jwks_url: url.unwrap_or_default(),
        issuer_ca: ca.unwrap_or_default().into(),
        valid_for: Some(seconds(rule.valid_seconds)),
        create_time: Some(timestamp(rule.created)),
    }
}
