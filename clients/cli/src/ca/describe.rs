//! How `picnic ca` shows things.

use std::iter::once;
use std::time::SystemTime;

use picnic_client::{Ca, Certificate, Revocation};
use serde_json::{Value, json};

use crate::Context;
use crate::failure::Failure;
use crate::output::{fields, table, time};

pub fn ca(context: &Context, ca: &Ca) -> Result<(), Failure> {
    let crl = ca.crl.as_ref().map(|crl| {
        format!(
            "number {}, from {} to {}",
            crl.number,
            time(crl.this_update),
            time(crl.next_update)
        )
    });
    let life = jiff::SignedDuration::try_from(ca.crl_life).unwrap_or_default();
    let ocsp = match (ca.ocsp, &ca.base_url) {
        (false, _) => "off".to_owned(),
        (true, Some(base)) => format!("on, at {base}/{}.ocsp", ca.name),
        (true, None) => "on, but certificates name it only with a base URL".to_owned(),
    };
    let text = fields([
        ("Name", ca.name.clone()),
        ("State", ca.state.name().to_owned()),
        ("Subject", ca.subject.clone()),
        ("Algorithm", ca.algorithm.clone()),
        (
            "Key",
            ca.key
                .as_ref()
                .map_or("elsewhere".to_owned(), |(name, version)| {
                    format!("{name}, version {version}")
                }),
        ),
        ("Parent", ca.parent.clone().unwrap_or_default()),
        ("Expires", ca.not_after.map(time).unwrap_or_default()),
        ("Base URL", ca.base_url.clone().unwrap_or_default()),
        ("CRL life", format!("{life:#}")),
        ("Latest CRL", crl.unwrap_or_default()),
        ("Revocations", ca.revocations.to_string()),
        ("OCSP", ocsp),
    ]);
    context.output.result(&text, &ca_json(ca))
}

pub fn cas(context: &Context, cas: &[Ca]) -> Result<(), Failure> {
    let heading = ["NAME", "STATE", "ALGORITHM", "PARENT", "EXPIRES", "SUBJECT"].map(str::to_owned);
    let rows = cas.iter().map(|ca| {
        [
            ca.name.clone(),
            ca.state.name().to_owned(),
            ca.algorithm.clone(),
            ca.parent.clone().unwrap_or_default(),
            ca.not_after.map(time).unwrap_or_default(),
            ca.subject.clone(),
        ]
    });
    let json = json!({ "cas": cas.iter().map(ca_json).collect::<Vec<_>>() });
    context
        .output
        .result(&table(once(heading).chain(rows)), &json)
}

pub fn ca_json(ca: &Ca) -> Value {
    let crl = ca.crl.as_ref().map(|crl| {
        json!({ "number": crl.number.to_string(), "this_update": time(crl.this_update), "next_update": time(crl.next_update) })
    });
    json!({
        "name": ca.name,
        "state": ca.state.name(),
        "subject": ca.subject,
        "algorithm": ca.algorithm,
        "key": ca.key.as_ref().map(|key| &key.0),
        "key_version": ca.key.as_ref().map(|key| key.1),
        "parent": ca.parent,
        "not_after": ca.not_after.map(time),
        "base_url": ca.base_url,
        "crl_life_seconds": ca.crl_life.as_secs(),
        "crl": crl,
        "ocsp": ca.ocsp,
        "revocations": ca.revocations,
        "create_time": time(ca.create_time),
    })
}

pub fn certificates(
    context: &Context,
    all: &[Certificate],
    unrecorded: &[Revocation],
) -> Result<(), Failure> {
    if context.output.json {
        let all: Vec<_> = all.iter().map(certificate_json).collect();
        let unrecorded: Vec<_> = unrecorded.iter().map(revocation_json).collect();
        return context.output.result(
            "",
            &json!({ "certificates": all, "unrecorded": unrecorded }),
        );
    }
    let heading = ["SERIAL", "STATE", "EXPIRES", "PROFILE", "SUBJECT AND NAMES"].map(str::to_owned);
    let rows = all.iter().map(|one| {
        let who = once(&one.subject)
            .filter(|subject| !subject.is_empty())
            .chain(&one.names);
        [
            one.serial.clone(),
            state(one).to_owned(),
            time(one.not_after),
            one.profile.clone().unwrap_or_default(),
            who.map(String::as_str).collect::<Vec<_>>().join("  "),
        ]
    });
    let rows = rows.chain(
        unrecorded
            .iter()
            .map(|one| [&one.serial, "revoked", "unknown", "", "(unrecorded)"].map(str::to_owned)),
    );
    context
        .output
        .result(&table(once(heading).chain(rows)), &Value::Null)
}

fn state(certificate: &Certificate) -> &'static str {
    match certificate.revocation {
        Some(_) => "revoked",
        None if certificate.not_after < SystemTime::now() => "expired",
        None => "valid",
    }
}

pub fn certificate_json(one: &Certificate) -> Value {
    json!({
        "serial": one.serial,
        "state": state(one),
        "subject": one.subject,
        "names": one.names,
        "key_algorithm": one.key_algorithm,
        "is_ca": one.is_ca,
        "not_before": time(one.not_before),
        "not_after": time(one.not_after),
        "profile": one.profile,
        "requester": one.requester,
        "revocation": one.revocation.as_ref().map(revocation_json),
    })
}

pub fn revocation(context: &Context, revocation: &Revocation) -> Result<(), Failure> {
    let Revocation {
        serial,
        revoke_time,
        reason,
        ..
    } = revocation;
    let text = format!("{serial} is revoked since {}: {reason}", time(*revoke_time));
    context.output.result(&text, &revocation_json(revocation))
}

fn revocation_json(
    Revocation {
        serial,
        revoke_time,
        reason,
        ..
    }: &Revocation,
) -> Value {
    json!({ "serial": serial, "revoke_time": time(*revoke_time), "reason": reason })
}
