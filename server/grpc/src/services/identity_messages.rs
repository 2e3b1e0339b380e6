//! The messages about identities, to and from the core's types.

use picnic_core::identities::NamedIdentity;
use picnic_core::{ApiError, Grant};
use picnic_proto::v1;

use crate::convert::timestamp;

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
    }
}
