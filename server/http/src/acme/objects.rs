//! ACME's objects in JSON (RFC 8555, section 7.1).

use jiff::Timestamp;
use picnic_core::acme::{
    ALGORITHMS, AccountInfo, AuthorizationInfo, ChallengeType, OrderInfo, Problem, ProblemType,
    RenewalWindow, Status,
};
use serde_json::{Value, json};

use super::resource::{OrderId, Resource, Urls};

pub fn directory(urls: &Urls, needs_external_key: bool) -> Value {
    json!({
        "newNonce": urls.of(&Resource::NewNonce),
        "newAccount": urls.of(&Resource::NewAccount),
        "newOrder": urls.of(&Resource::NewOrder),
        "revokeCert": urls.of(&Resource::RevokeCertificate),
        "keyChange": urls.of(&Resource::KeyChange),
        "renewalInfo": urls.of(&Resource::RenewalInfo(String::new())),
        "meta": { "externalAccountRequired": needs_external_key },
    })
}

pub fn account(urls: &Urls, info: &AccountInfo) -> Value {
    let orders = Resource::Orders {
        account: info.id.clone(),
        after: None,
    };
    json!({
        "status": if info.is_deactivated { Status::Deactivated } else { Status::Valid },
        "contact": info.contacts,
        "orders": urls.of(&orders),
        "key": info.key,
        "createdAt": time(info.created),
    })
}

pub fn orders(urls: &Urls, account: &str, ids: Vec<String>) -> Value {
    let url = |order| {
        let account = account.to_owned();
        urls.of(&Resource::Order(OrderId { account, order }))
    };
    json!({ "orders": ids.into_iter().map(url).collect::<Vec<_>>() })
}

pub fn order_id(info: &OrderInfo) -> OrderId {
    OrderId {
        account: info.account.clone(),
        order: info.id.clone(),
    }
}

pub fn order(urls: &Urls, info: &OrderInfo) -> Value {
    let authorizations: Vec<_> = (0..info.authorizations.len())
        .map(|index| urls.of(&Resource::Authorization(order_id(info), index)))
        .collect();
    let failure =
        (info.authorizations.iter()).find_map(|one| one.attempt.as_ref()?.1.as_ref().err());
    without_nulls(json!({
        "status": info.status,
        "expires": time(info.expires),
        "identifiers": info.identifiers(),
        "authorizations": authorizations,
        "finalize": urls.of(&Resource::Finalize(order_id(info))),
        "certificate": info.serial.clone().map(|serial| urls.of(&Resource::Certificate(serial))),
        "replaces": info.replaces,
        "error": failure.map(problem),
    }))
}

pub fn authorization(urls: &Urls, id: &OrderId, index: usize, info: &AuthorizationInfo) -> Value {
    let kinds = match &info.attempt {
        Some((tried, _)) => std::slice::from_ref(tried),
        None => ChallengeType::suited_to(&info.identifier),
    };
    let challenges: Vec<_> = kinds
        .iter()
        .map(|&kind| challenge(urls, id, index, info, kind))
        .collect();
    let mut object = json!({
        "status": info.status,
        "expires": time(info.expires),
        "identifier": info.identifier,
        "challenges": challenges,
    });
    if let Some(domain) = info.identifier.wildcard_domain() {
        object["identifier"]["value"] = domain.into();
        object["wildcard"] = true.into();
    }
    object
}

pub fn challenge(
    urls: &Urls,
    id: &OrderId,
    index: usize,
    info: &AuthorizationInfo,
    kind: ChallengeType,
) -> Value {
    let result = (info.attempt.as_ref())
        .and_then(|(tried, result)| (*tried == kind).then_some(result.as_ref()));
    let status = match result {
        Some(Ok(_)) => Status::Valid,
        None if info.status == Status::Pending => Status::Pending,
        // One that was not tried can no longer be.
        _ => Status::Invalid,
    };
    without_nulls(json!({
        "type": kind,
        "url": urls.of(&Resource::Challenge(id.clone(), index, kind)),
        "status": status,
        "token": info.token,
        "validated": result.and_then(Result::ok).copied().map(time),
        "error": result.and_then(Result::err).map(problem),
    }))
}

pub fn renewal_info(window: &RenewalWindow) -> Value {
    json!({ "suggestedWindow": { "start": time(window.start), "end": time(window.end) } })
}

/// RFC 7807.
pub fn problem(problem: &Problem) -> Value {
    without_nulls(json!({
        "type": format!("urn:ietf:params:acme:error:{}", problem.kind.name()),
        "detail": problem.detail,
        "status": problem.status,
        "algorithms": (problem.kind == ProblemType::BadSignatureAlgorithm).then_some(ALGORITHMS),
    }))
}

fn time(time: Timestamp) -> String {
    format!("{time:.0}")
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}
