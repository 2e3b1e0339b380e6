//! Asking approval for a CA's work, and what the approvers see of it.

use picnic_audit::sha256;
use picnic_x509::{Dn, Extensions, Fields, SubjectKey, Template};

use super::records::Settings;
use super::state::Ca;
use super::x509::x509_error;
use crate::access::{Authorization, Authorized};
use crate::actions::ManageCa;
use crate::approvals::{Details, Guard, guarded_by, require};
use crate::error::ApiError;
use crate::reason::ErrorReason;

pub(crate) async fn approve_managing(
    proof: &Authorized<ManageCa>,
    details: Details,
) -> Result<(), ApiError> {
    let guard = Guard::ca(proof.name(), guarded_by::MANAGING);
    require(proof, [guard], details).await.map(drop)
}

/// For a certificate that the CA builds. Its serial number and its times differ on each try.
pub(super) fn with_template(details: Details, template: &Template) -> Result<Details, ApiError> {
    let digest = template
        .digest()
        .map_err(x509_error("the certificate is refused"))?;
    let details = with_holder(
        details,
        &template.subject,
        &template.key,
        &template.extensions,
    );
    Ok(details.with("template_sha256", hex::encode(digest)))
}

/// For a certificate, or the body of one, that the caller has sent as `der`.
pub(super) fn with_fields(details: Details, fields: &Fields, der: &[u8]) -> Details {
    let details = with_holder(details, &fields.subject, &fields.key, &fields.extensions);
    with_urls(details, &fields.extensions)
        .with("serial", &fields.serial)
        .with("not_before", fields.not_before)
        .with("not_after", fields.not_after)
        .with("der_sha256", sha256(der))
}

/// Without these a certificate could not be revoked, and they come from settings that can change.
pub(super) fn with_urls(details: Details, extensions: &Extensions) -> Details {
    details
        .with_each("crl_url", &extensions.crl_urls)
        .with_each("ocsp_url", &extensions.ocsp_urls)
        .with_each("issuer_url", &extensions.issuer_urls)
}

/// Adds the CA that is to certify another, and the addresses that it will write. From here on the
/// call ends if those change.
pub(super) fn with_issuer(details: Details, issuer: &Authorization) -> Result<Details, ApiError> {
    let Ca { name, settings, .. } = Ca::of(issuer)?;
    let details = details
        .with("issuer", &name)
        .with_each("issuer_base_url", &settings.base_url)
        .with("issuer_has_ocsp", settings.ocsp);
    issuer.call().only_while(move |records, _| {
        let now: Settings = records.require(name.as_str())?;
        if (&now.base_url, now.ocsp) == (&settings.base_url, settings.ocsp) {
            return Ok(());
        }
        let message = format!("the addresses of \"{name}\" have just changed; try again");
        Err(ApiError::new(ErrorReason::CaUnusable, message))
    });
    Ok(details)
}

fn with_holder(
    details: Details,
    subject: &Dn,
    key: &SubjectKey,
    extensions: &Extensions,
) -> Details {
    let depth = |length: Option<u32>| match length {
        Some(length) => format!("yes, with {length} below it"),
        None => "yes, with any number below it".to_owned(),
    };
    let as_ca = extensions.basic.filter(|basic| basic.ca);
    let any_purpose = extensions.purposes.is_none().then_some("any");
    details
        .with("subject", subject)
        .with_each("name", &extensions.names)
        .with(
            "is_a_ca",
            as_ca.map_or("no".to_owned(), |ca| depth(ca.path_length)),
        )
        .with_each(
            "usage",
            extensions.usage.iter().flat_map(|usage| usage.names()),
        )
        .with_each("purpose", extensions.purposes.iter().flatten())
        .with_each("purpose", any_purpose)
        .with_each("permit", &extensions.constraints.permitted)
        .with_each("exclude", &extensions.constraints.excluded)
        .with_each("extension", extensions.other_names().map(|(name, _)| name))
        .with("key", key)
        .with("key_sha256", key.fingerprint())
}
