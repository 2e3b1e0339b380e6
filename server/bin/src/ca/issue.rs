//! Issuing. Every certificate is checked against its issuer, signed, logged and put on record, in
//! that order, before anyone sees it.

use jiff::Timestamp;
use picnic_audit::{Event, sha256};
use picnic_proto::v1::{ErrorReason, IssueCertificateRequest, SignTbsRequest};
use picnic_x509::{Fields, IssuanceRequest, Kind, Name, Request, Serial, Template, Unsigned};
use prost::Message;

use super::issued::{self, Issued, Origin, Retry};
use super::records::{CompromisedKey, Revocation, Settings, under};
use super::{Ca, about, days, profiles};
use crate::auth::Permission;
use crate::call::Call;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::service::detached;
use crate::signing::{self, SigningKey};

const MAX_REQUEST_ID_BYTES: usize = 128;
/// The ledger has them all.
const MAX_LOGGED_NAMES: usize = 10;

pub async fn from_request(
    call: &Call,
    request: IssueCertificateRequest,
) -> Result<(Ca, Issued), ApiError> {
    let name = call.key(&request.ca)?;
    let ca = Ca::load(&*call.records()?, &name)?;
    ca.certificate()?;
    if request.request_id.len() > MAX_REQUEST_ID_BYTES {
        return Err(ApiError::invalid(format!(
            "a request ID has at most {MAX_REQUEST_ID_BYTES} bytes"
        )));
    }
    let (caller, sent) = (call.peer.actor.identity.clone(), request.clone());
    let (csr, retry) = (call.service)
        .compute(move || {
            let csr = Request::read(&sent.csr).map_err(about("cannot read the request"))?;
            let id = Some(sent.request_id.clone()).filter(|id| !id.is_empty());
            let same = IssueCertificateRequest {
                csr: csr.der().to_vec().into(),
                include_chain: false,
                ..sent
            };
            Ok((csr, id.map(|id| Retry::new(&format!("{caller}/{id}"), &same.encode_to_vec()))))
        })
        .await?;
    if let Some(earlier) = issued::find_retry(call, &ca.settings, retry.as_ref()).await? {
        return Ok((ca, earlier));
    }

    let profile = profiles::find(&*call.records()?, &name, &request.profile)?;
    if profile.is_ca() {
        call.require(Permission::ManageCa, &name)?;
    }
    let origin = Origin { profile: Some(profiles::folded(&request.profile)), retry };
    let template = (call.service)
        .compute(move || {
            csr.verify().map_err(about("the request is refused"))?;
            profile.apply(asked(csr, &request)?).map_err(about("the request is refused"))
        })
        .await?;
    let issued = certify(call, &ca, template, origin).await?;
    Ok((ca, issued))
}

fn asked(csr: Request, request: &IssueCertificateRequest) -> Result<IssuanceRequest, ApiError> {
    let Request { mut subject, key, mut extensions, .. } = csr;
    if request.replace_names {
        extensions.names.clear();
    }
    let names = request.names.iter().map(|name| name.parse::<Name>());
    extensions
        .names
        .extend(names.collect::<Result<Vec<_>, _>>().map_err(about("cannot use a name"))?);
    if !request.subject.is_empty() {
        subject = request.subject.parse().map_err(about("cannot use the subject"))?;
    }
    Ok(IssuanceRequest { subject, key, extensions, days: days(request.days) })
}

pub async fn from_body(call: &Call, request: SignTbsRequest) -> Result<(Ca, Issued), ApiError> {
    let name = call.key(&request.ca)?;
    let ca = Ca::load(&*call.records()?, &name)?;
    let (body, limit) = (request.tbs_certificate, Kind::Certificate.max_file_bytes() / 4);
    if body.len() > limit {
        return Err(ApiError::invalid(format!("a certificate's body has at most {limit} bytes")));
    }
    // No identity's name has brackets.
    let retry = Retry::new(&format!("(body)/{}", sha256(&body)), b"");
    if let Some(earlier) = issued::find_retry(call, &ca.settings, Some(&retry)).await? {
        return Ok((ca, earlier));
    }
    let (key, issuer) = (ca.issuing_key(&*call.records()?)?, ca.clone());
    let adopt = move || issuer.issuer().adopt(body.into()).map_err(about("the body is refused"));
    let new = call.service.compute(adopt).await?;
    let serial = new.1.serial.to_string();
    let is_taken = call.records()?.has::<Revocation>(&under(&name, &serial))
        || ca.certificate()?.is_root() && ca.certificate()?.serial == new.1.serial;
    if is_taken
        || issued::find(call, &ca.settings, &serial)
            .await?
            .is_some_and(|found| !found.is_for(&retry))
    {
        return Err(issued::serial_taken());
    }
    let issued =
        sign(call, &name, &ca.settings, key, new, Origin { profile: None, retry: Some(retry) })
            .await?;
    Ok((ca, issued))
}

pub async fn certify(
    call: &Call,
    ca: &Ca,
    template: Template,
    origin: Origin,
) -> Result<Issued, ApiError> {
    let (key, issuer) = (ca.issuing_key(&*call.records()?)?, ca.clone());
    let build = move || {
        issuer
            .issuer()
            .issue(&template, new_serial()?, Timestamp::now())
            .map_err(about("the certificate is refused"))
    };
    sign(call, &ca.name, &ca.settings, key, call.service.compute(build).await?, origin).await
}

/// The DER of a root's certificate.
pub async fn self_sign(
    call: &Call,
    name: &KeyName,
    settings: &Settings,
    key: SigningKey,
    template: &Template,
) -> Result<Vec<u8>, ApiError> {
    let new = template.self_signed(&key.private.public_key(), new_serial()?, Timestamp::now());
    let new = new.map_err(about("the certificate is refused"))?;
    Ok(sign(call, name, settings, key, new, Origin::default()).await?.der)
}

fn new_serial() -> Result<Serial, ApiError> {
    Serial::generate().map_err(ApiError::internal)
}

async fn sign(
    call: &Call,
    name: &KeyName,
    settings: &Settings,
    key: SigningKey,
    (unsigned, fields): (Unsigned, Fields),
    origin: Origin,
) -> Result<Issued, ApiError> {
    if call.records()?.has::<CompromisedKey>(&under(name, fields.key.fingerprint())) {
        let message =
            "this key was revoked as compromised, and is not certified again; make a new one";
        return Err(ApiError::new(ErrorReason::NotAllowed, message));
    }
    let event =
        describe(call.event().with("ca", name.as_str()), &fields).with("profile", &origin.profile);
    let signature =
        signing::sign_with(call, key, unsigned.body.clone().into(), event.clone()).await?;
    let der = unsigned.signed(&signature).map_err(ApiError::internal)?;
    let (call, settings) = (call.clone(), settings.clone());
    detached(async move {
        let recorded = issued::record(&call, &settings, &fields, der, origin).await;
        if !recorded.as_ref().is_ok_and(|(_, is_new)| *is_new) {
            let is_unknown =
                recorded.as_ref().is_err_and(|error| error.reason == ErrorReason::StoreUnavailable);
            let outcome = if is_unknown { "UNCONFIRMED" } else { "NOT_STORED" };
            drop(call.record(Event { outcome, ..event }).await);
        }
        recorded.map(|(issued, _)| issued)
    })
    .await
}

fn describe(event: Event, fields: &Fields) -> Event {
    let short = |text: String| text.chars().take(300).collect::<String>();
    let names = fields.extensions.names.iter().take(MAX_LOGGED_NAMES);
    (event.with("signed", "certificate").with("serial", fields.serial.to_string()))
        .with("subject", short(fields.subject.to_string()))
        .with("names", names.map(|name| short(name.to_string())).collect::<Vec<_>>())
        .with("not_after", fields.not_after)
}
