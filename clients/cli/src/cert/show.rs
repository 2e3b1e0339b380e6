//! `picnic cert show`. The text is made from the JSON, so both say the same.

use std::fmt::Display;
use std::path::Path;

use picnic_x509::{Certificate, Crl, Extensions, Kind, Request, Result, show_time};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::failure::Failure;
use crate::output::table;
use crate::{Context, x509};

pub fn run(context: &Context, file: &Path) -> Result<(), Failure> {
    let describe = |(kind, der): (Kind, Vec<u8>)| match kind {
        Kind::Certificate => Certificate::from_der(der).map(|one| certificate(&one)),
        Kind::Request => Request::read(&der).map(|one| request(&one)),
        Kind::Crl => Crl::from_der(der).map(|one| crl(&one)),
    };
    let all: Vec<_> = x509::read(file, Kind::Crl, |file| {
        Kind::read_any(file)?
            .into_iter()
            .map(describe)
            .collect::<Result<_>>()
    })?;
    let text = if context.output.json {
        Vec::new()
    } else {
        all.iter().map(text).collect()
    };
    context
        .output
        .result(&text.join("\n\n"), &json!({ "objects": all }))
}

fn certificate(one: &Certificate) -> Value {
    let own = json!({
        "kind": "certificate",
        "subject": one.subject.to_string(),
        "issuer": one.issuer.to_string(),
        "serial": one.serial.printed(),
        "not_before": show_time(one.not_before),
        "not_after": show_time(one.not_after),
        "key_algorithm": one.key.to_string(),
        "signature_algorithm": one.signature_algorithm.to_string(),
        "signature_bytes": one.signature().len(),
        "sha256": hex::encode(Sha256::digest(one.der())),
    });
    with_extensions(own, &one.extensions)
}

fn request(one: &Request) -> Value {
    let own = json!({
        "kind": "request",
        "subject": one.subject.to_string(),
        "key_algorithm": one.key.to_string(),
        "signature_algorithm": one.signature_algorithm.to_string(),
        "signature": one.verify().map_or_else(|error| format!("NOT VALID: {error}"), |()| "valid".to_owned()),
    });
    with_extensions(own, &one.extensions)
}

fn crl(one: &Crl) -> Value {
    let entries = one.entries.iter().map(|entry| {
        json!({ "serial": entry.serial.printed(), "time": show_time(entry.time), "reason": entry.reason.to_string() })
    });
    json!({
        "kind": "crl",
        "issuer": one.issuer.to_string(),
        "number": one.number.map(|number| number.to_string()),
        "delta_from_number": one.base_number.map(|number| number.to_string()),
        "this_update": show_time(one.this_update),
        "next_update": one.next_update.map(show_time),
        "signature_algorithm": one.signature_algorithm.to_string(),
        "revocations": one.entries.len(),
        "revoked": entries.collect::<Vec<_>>(),
    })
}

fn with_extensions(mut own: Value, all: &Extensions) -> Value {
    fn texts(items: impl IntoIterator<Item = impl Display>) -> Value {
        items.into_iter().map(|item| item.to_string()).collect()
    }
    let others = all.other_names().map(|(name, is_critical)| {
        if is_critical {
            name + " (critical)"
        } else {
            name
        }
    });
    own["is_ca"] = all.is_ca().into();
    own["path_length"] = all.basic.and_then(|basic| basic.path_length).into();
    own["names"] = texts(&all.names);
    own["key_usage"] = texts(all.usage.iter().flat_map(|usage| usage.names()));
    own["extended_key_usage"] = texts(all.purposes.iter().flatten());
    own["permitted_names"] = texts(&all.constraints.permitted);
    own["excluded_names"] = texts(&all.constraints.excluded);
    own["key_id"] = all.key_id.as_ref().map(hex::encode).into();
    own["authority_key_id"] = all.authority_key_id.as_ref().map(hex::encode).into();
    own["crl_urls"] = texts(all.crl_urls.iter().map(|url| url.escape_debug()));
    own["issuer_urls"] = texts(all.issuer_urls.iter().map(|url| url.escape_debug()));
    own["ocsp_urls"] = texts(all.ocsp_urls.iter().map(|url| url.escape_debug()));
    own["other_extensions"] = texts(others);
    own
}

/// A line for each field that has a value, or for each of its items.
fn text(object: &Value) -> String {
    fn cell(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Bool(is_so) => if *is_so { "yes" } else { "no" }.to_owned(),
            Value::Object(fields) => fields.values().map(cell).collect::<Vec<_>>().join("  "),
            other => other.to_string(),
        }
    }
    let fields = object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null());
    table(fields.flat_map(|(name, value)| {
        let words = name.split('_').map(|word| match word {
            "ca" | "crl" | "id" | "ocsp" | "sha256" => word.to_uppercase(),
            "urls" => "URLs".to_owned(),
            _ => word.to_owned(),
        });
        let mut label = words.collect::<Vec<_>>().join(" ") + ":";
        label[..1].make_ascii_uppercase();
        let items = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        items
            .iter()
            .map(move |item| [std::mem::take(&mut label), cell(item)])
    }))
}
