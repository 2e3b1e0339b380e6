//! Further certificates for CAs that exist.

use jiff::Timestamp;
use picnic_audit::sha256;
use picnic_proto::v1::{CreateCsrRequest, CrossSignRequest, RenewCaRequest};
use picnic_x509::{Certificate, Extensions, Request, SignatureAlgorithm, Template};

use super::issued::Issued;
use super::records::{Credential, Der};
use super::{Ca, about, days, issue};
use crate::auth::Permission;
use crate::call::Call;
use crate::error::ApiError;
use crate::names::KeyName;
use crate::signing::{self, SigningKey};

pub async fn renew(call: &Call, request: RenewCaRequest) -> Result<KeyName, ApiError> {
    let name = call.key(&request.name)?;
    let ca = Ca::load(&*call.records()?, &name)?;
    ca.require_unrevoked()?;
    let old = ca.certificate()?.clone();
    let template = Template::renewing(&old, days(request.days));
    let der = match &ca.settings.parent {
        Some(parent) => {
            let parent = KeyName::new(parent)?;
            call.require(Permission::ManageCa, &parent)?;
            let parent = Ca::load(&*call.records()?, &parent)?;
            issue::certify(call, &parent, template, Default::default()).await?.der
        }
        None if old.is_root() => {
            let key = ca.signing_key(&*call.records()?)?;
            issue::self_sign(call, &name, &ca.settings, key, &template).await?
        }
        None => {
            return Err(ca.unusable(
                "has its parent elsewhere; take `picnic ca csr` there, and then run `picnic ca install`",
            ));
        }
    };
    call.change(move |draft, event| {
        let ca = Ca::load(draft, &name)?;
        if ca.certificate()?.der() != old.der() {
            return Err(ca.unusable("was given another certificate meanwhile; look at that first"));
        }
        event.note("certificate_sha256", sha256(&der));
        draft.put(name.as_str(), &Credential::Chain(vec![Der(der)]));
        Ok(name)
    })
    .await
}

pub async fn cross_sign(call: &Call, request: CrossSignRequest) -> Result<(Ca, Issued), ApiError> {
    let ca = Ca::named(call, &request.ca)?;
    ca.certificate()?;
    let issuer = ca.clone();
    let template = (call.service)
        .compute(move || {
            let other = Certificate::read(&request.certificate)
                .map_err(about("cannot read the certificate"))?;
            Template::cross_signing(
                &other[0],
                days(request.days),
                &issuer.issuer(),
                Timestamp::now(),
            )
            .map_err(about("cannot cross-sign"))
        })
        .await?;
    let issued = issue::certify(call, &ca, template, Default::default()).await?;
    Ok((ca, issued))
}

pub async fn request(call: &Call, request: CreateCsrRequest) -> Result<Vec<u8>, ApiError> {
    let name = call.key(&request.name)?;
    let ca = Ca::load(&*call.records()?, &name)?;
    if let Some(first) = &ca.request {
        return Ok(first.der().to_vec());
    }
    let key = ca.signing_key(&*call.records()?)?;
    sign_request(call, &name, key, Template::renewing(ca.certificate()?, None)).await
}

pub async fn sign_request(
    call: &Call,
    name: &KeyName,
    key: SigningKey,
    template: Template,
) -> Result<Vec<u8>, ApiError> {
    let failed = about("cannot make the request");
    let Extensions { basic, usage, purposes, constraints, key_id, .. } = template.extensions;
    let extensions =
        Extensions { basic, usage, purposes, constraints, key_id, ..Extensions::default() };
    let unsigned = SignatureAlgorithm::of(&key.private.public_key(), None)
        .and_then(|algorithm| {
            Request::build(&template.subject, &template.key, &extensions, algorithm)
        })
        .map_err(&failed)?;
    let event = call.event().with("ca", name.as_str()).with("signed", "request");
    let signature = signing::sign_with(call, key, unsigned.body.clone().into(), event).await?;
    unsigned.signed(&signature).map_err(failed)
}
