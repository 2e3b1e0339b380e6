//! The calls of `AdminService` that manage identities.

use picnic_audit::Event;
use picnic_proto::v1::{self, *};
use picnic_store::Records;

use super::{pages, time};
use crate::auth::authority::{Authority, ClientKey, DEFAULT_DAYS, MAX_DAYS};
use crate::auth::{self, identities};
use crate::call::Call;
use crate::error::ApiError;

pub async fn create(
    call: Call,
    request: CreateIdentityRequest,
) -> Result<CreateIdentityResponse, ApiError> {
    let CreateIdentityRequest { name, grants, public_key, valid_days } = request;
    call.change(move |draft, event| {
        let grants = grants.into_iter().map(Some).map(grant).collect::<Result<_, _>>()?;
        let identity = identities::create(draft, event, &name, grants)?;
        let certificate =
            (!public_key.is_empty()).then(|| certify(draft, event, &name, &public_key, valid_days));
        Ok(CreateIdentityResponse {
            identity: describe(&name, identity),
            certificate_pem: certificate.transpose()?.unwrap_or_default(),
        })
    })
    .await
}

pub async fn get(
    call: Call,
    GetIdentityRequest { name }: GetIdentityRequest,
) -> Result<GetIdentityResponse, ApiError> {
    Ok(GetIdentityResponse {
        identity: describe(&name, identities::find(&*call.records()?, &name)?),
    })
}

pub async fn list(
    call: Call,
    request: ListIdentitiesRequest,
) -> Result<ListIdentitiesResponse, ApiError> {
    let records = call.records()?;
    let names = records.names::<auth::Identity>("", &pages::after(&request.page_token)?);
    let (identities, next_page_token) =
        pages::fill(request.page_size, names, |name| Ok(describe(name, records.require(name)?)))?;
    Ok(ListIdentitiesResponse { identities, next_page_token })
}

pub async fn renew(
    call: Call,
    request: RenewIdentityRequest,
) -> Result<RenewIdentityResponse, ApiError> {
    let RenewIdentityRequest { name, public_key, valid_days } = request;
    call.change(move |draft, event| {
        let identity = describe(&name, identities::update(draft, event, &name, |_| Ok(()))?);
        Ok(RenewIdentityResponse {
            identity,
            certificate_pem: certify(draft, event, &name, &public_key, valid_days)?,
        })
    })
    .await
}

pub async fn revoke(
    call: Call,
    RevokeIdentityRequest { name }: RevokeIdentityRequest,
) -> Result<RevokeIdentityResponse, ApiError> {
    call.change(move |draft, event| {
        Ok(RevokeIdentityResponse {
            identity: describe(&name, identities::revoke(draft, event, &name)?),
        })
    })
    .await
}

pub async fn add_grant(call: Call, request: AddGrantRequest) -> Result<AddGrantResponse, ApiError> {
    let (name, grant) = (request.name, grant(request.grant)?);
    call.change(move |draft, event| {
        event.note("grant", &grant);
        Ok(AddGrantResponse {
            identity: describe(
                &name,
                identities::update(draft, event, &name, |identity| identity.grant(grant))?,
            ),
        })
    })
    .await
}

pub async fn remove_grant(
    call: Call,
    request: RemoveGrantRequest,
) -> Result<RemoveGrantResponse, ApiError> {
    let (name, grant) = (request.name, grant(request.grant)?);
    call.change(move |draft, event| {
        event.note("grant", &grant);
        let identity = identities::update(draft, event, &name, |identity| {
            // Succeeding would leave its caller believing that access is gone.
            let place = identity.grants.iter().position(|held| *held == grant);
            identity.grants.remove(place.ok_or_else(|| {
                ApiError::invalid(format!(
                    "\"{name}\" has no such grant; show the identity, and name one exactly"
                ))
            })?);
            Ok(())
        });
        Ok(RemoveGrantResponse { identity: describe(&name, identity?) })
    })
    .await
}

pub async fn set_rate_limit(
    call: Call,
    request: SetRateLimitRequest,
) -> Result<SetRateLimitResponse, ApiError> {
    let name = request.name;
    let limit = request
        .rate_limit
        .map(|limit| auth::RateLimit::new(limit.per_second, limit.burst))
        .transpose()?;
    call.change(move |draft, event| {
        event.note("rate_limit", limit);
        let identity = identities::update(draft, event, &name, |identity| {
            identity.rate_limit = limit;
            Ok(())
        });
        Ok(SetRateLimitResponse { identity: describe(&name, identity?) })
    })
    .await
}

fn certify(
    records: &Records,
    event: &mut Event,
    name: &str,
    public_key: &[u8],
    days: u32,
) -> Result<String, ApiError> {
    let key = ClientKey::from_der(public_key).ok_or_else(|| {
        ApiError::new(
            ErrorReason::InvalidPublicKey,
            "the client's key must be P-256, as a DER SubjectPublicKeyInfo",
        )
    })?;
    if days > MAX_DAYS {
        return Err(ApiError::invalid(format!("a certificate lasts at most {MAX_DAYS} days")));
    }
    let days = if days == 0 { DEFAULT_DAYS } else { days };
    Authority::load(records)
        .and_then(|authority| authority.client(event, name, &key, days))
        .map_err(ApiError::internal)
}

fn grant(grant: Option<v1::Grant>) -> Result<auth::Grant, ApiError> {
    let v1::Grant { role, keys } = grant.unwrap_or_default();
    auth::Grant::new(&role, &keys)
}

fn describe(name: &str, identity: auth::Identity) -> Option<v1::Identity> {
    let grants = identity
        .grants
        .into_iter()
        .map(|grant| v1::Grant { role: grant.role.name().to_owned(), keys: grant.keys });
    Some(v1::Identity {
        name: name.to_owned(),
        grants: grants.collect(),
        rate_limit: identity.rate_limit.map(|limit| v1::RateLimit {
            per_second: limit.per_second.get(),
            burst: limit.burst.get(),
        }),
        create_time: Some(time(identity.created)),
        revoke_time: identity.revoked.map(time),
    })
}
