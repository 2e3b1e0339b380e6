//! Describing CAs, their profiles and their certificates.

use jiff::Timestamp;
use picnic_proto::v1::{self, *};
use picnic_store::{Ledger, Records};
use picnic_x509::Serial;

use super::{pages, read_time, time};
use crate::auth::Permission;
use crate::ca::Ca;
use crate::ca::crl::Latest;
use crate::ca::issued::{self, Issued, Summary};
use crate::ca::records::{CrlState, ProfileText, Revocation, Settings, under};
use crate::call::Call;
use crate::error::ApiError;
use crate::names::KeyName;

const MAX_SEARCH_BYTES: usize = 1024;

pub fn describe_ca(records: &Records, name: &KeyName) -> Result<v1::Ca, ApiError> {
    let (ca, latest) = (Ca::load(records, name)?, Latest::of(records, name)?);
    let (subject, key) = match &ca.request {
        Some(request) => (&request.subject, &request.key),
        None => ca.certificate().map(|own| (&own.subject, &own.key))?,
    };
    let Settings { key: binding, parent, base_url, crl_life_seconds, created, .. } =
        ca.settings.clone();
    Ok(v1::Ca {
        name: name.to_string(),
        state: ca.state.into(),
        subject: subject.to_string(),
        algorithm: key.to_string(),
        key_version: binding.as_ref().map_or(0, |key| key.version),
        key: binding.map(|key| key.name).unwrap_or_default(),
        parent: parent.unwrap_or_default(),
        not_after: ca.request.is_none().then(|| time(ca.issuer().validity().1)),
        base_url: base_url.unwrap_or_default(),
        crl_life: Some(prost_types::Duration { seconds: crl_life_seconds.into(), nanos: 0 }),
        crl: latest.crl.map(|crl| CrlSummary {
            number: crl.number.to_string(),
            this_update: Some(time(crl.this_update)),
            next_update: Some(time(crl.next_update)),
        }),
        revocations: records.require::<CrlState>(name.as_str())?.revocations,
        create_time: Some(time(created)),
    })
}

pub fn describe_certificate(
    records: &Records,
    ca: &KeyName,
    issued: &Issued,
) -> Result<Certificate, ApiError> {
    let Summary {
        subject,
        names,
        key_algorithm,
        is_ca,
        not_before,
        not_after,
        profile,
        requester,
        ..
    } = &issued.summary;
    let revocation = records.get::<Revocation>(&under(ca, &issued.serial))?;
    Ok(Certificate {
        serial: issued.serial.clone(),
        subject: subject.clone(),
        names: names.clone(),
        key_algorithm: key_algorithm.clone(),
        is_ca: *is_ca,
        not_before: Some(time(*not_before)),
        not_after: Some(time(*not_after)),
        profile: profile.clone().unwrap_or_default(),
        requester: requester.clone(),
        revocation: revocation
            .map(|revocation| describe_revocation(issued.serial.clone(), &revocation)),
        der: issued.der.clone().into(),
    })
}

pub fn describe_revocation(serial: String, revocation: &Revocation) -> v1::Revocation {
    v1::Revocation {
        serial,
        revoke_time: Some(time(revocation.time)),
        reason: revocation.reason.to_string(),
    }
}

pub async fn cas(call: Call, request: ListCasRequest) -> Result<ListCasResponse, ApiError> {
    let records = call.records()?;
    let caller = call.peer.identity(&records)?;
    let names = records.names::<Settings>("", &pages::after(&request.page_token)?);
    let visible = names.filter(|name| caller.may(Permission::ViewCa, Some(name)));
    let (cas, next_page_token) = pages::fill(request.page_size, visible, |name| {
        describe_ca(&records, &KeyName::new(name)?).map(Some)
    })?;
    Ok(ListCasResponse { cas, next_page_token })
}

pub async fn profiles(
    call: Call,
    request: ListProfilesRequest,
) -> Result<ListProfilesResponse, ApiError> {
    let prefix = under(Ca::named(&call, &request.ca)?.name, "");
    let records = call.records()?;
    let names = records.names::<ProfileText>(&prefix, &pages::after(&request.page_token)?);
    let (profiles, next_page_token) = pages::fill(request.page_size, names, |name| {
        let ProfileText(definition) = records.require(name)?;
        Ok(Some(CertificateProfile { name: name[prefix.len()..].to_owned(), definition }))
    })?;
    Ok(ListProfilesResponse { profiles, next_page_token })
}

pub async fn certificate(
    call: Call,
    request: GetCertificateRequest,
) -> Result<GetCertificateResponse, ApiError> {
    let ca = Ca::named(&call, &request.ca)?;
    let serial = request.serial.parse::<Serial>().map_err(ApiError::invalid)?.to_string();
    let issued = issued::find(&call, &ca.settings, &serial).await?.ok_or_else(|| {
        let message = format!(
            "the CA \"{}\" has no record of the serial number {serial}; list its certificates",
            ca.name
        );
        ApiError::new(ErrorReason::CertificateNotFound, message)
    })?;
    Ok(GetCertificateResponse {
        certificate: Some(describe_certificate(&*call.records()?, &ca.name, &issued)?),
    })
}

pub async fn certificates(
    call: Call,
    request: ListCertificatesRequest,
) -> Result<ListCertificatesResponse, ApiError> {
    let ca = Ca::named(&call, &request.ca)?;
    if request.search.len() > MAX_SEARCH_BYTES {
        return Err(ApiError::invalid(format!("a search has at most {MAX_SEARCH_BYTES} bytes")));
    }
    let (search, state) = (request.search.trim().to_lowercase(), request.state());
    let serial = search.parse::<Serial>().ok().map(|serial| serial.to_string());
    let expires_before = request.expires_before.map(read_time).transpose()?;
    let all =
        issued::summaries(&call, &ca.settings, None, &pages::after(&request.page_token)?).await?;

    let (records, now) = (call.records()?, Timestamp::now());
    let (certificates, mut next_page_token) =
        pages::fill(request.page_size, all.iter(), |issued| {
            let (found, not_after) =
                (describe_certificate(&records, &ca.name, issued)?, issued.summary.not_after);
            let texts = [&found.subject, &found.serial, &found.profile, &found.requester];
            let is_found = texts
                .into_iter()
                .chain(&found.names)
                .any(|text| text.to_lowercase().contains(&search));
            let is_wanted = (is_found || serial.as_ref() == Some(&found.serial))
                && expires_before.is_none_or(|limit| not_after < limit)
                && match state {
                    CertificateState::Unspecified => true,
                    CertificateState::Valid => found.revocation.is_none() && now <= not_after,
                    CertificateState::Expired => not_after < now,
                    CertificateState::Revoked => found.revocation.is_some(),
                };
            Ok(is_wanted.then_some(found))
        })?;
    if let Some(last) =
        all.get(Ledger::SUMMARIES_PER_PAGE - 1).filter(|_| next_page_token.is_empty())
    {
        next_page_token = pages::token(&last.cursor);
    }
    Ok(ListCertificatesResponse { certificates, next_page_token })
}
