//! `picnic key`

use picnic_client::{Client, Key, KeyRef};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Context;
use crate::arguments::{KeyCommand, KeyFormat};
use crate::failure::Failure;
use crate::output::{base64, table};

pub async fn run(context: &Context, command: KeyCommand) -> Result<(), Failure> {
    let client = context.client()?;
    match command {
        KeyCommand::Create { name, algorithm } => {
            show(context, &client, &client.create_key(&name, &algorithm).await?).await
        }
        KeyCommand::Show { name } => show(context, &client, &client.get_key(&name).await?).await,
        KeyCommand::List => {
            let keys = client.list_keys().await?;
            let heading = ["NAME", "ALGORITHM", "PRIMARY", "CREATED"].map(str::to_owned);
            let rows = keys.iter().map(|key| {
                [
                    key.name.clone(),
                    key.algorithm.clone(),
                    key.primary_version.to_string(),
                    created(key),
                ]
            });
            let json = json!({ "keys": keys.iter().map(describe).collect::<Vec<_>>() });
            context.output.result(&table(std::iter::once(heading).chain(rows)), &json)
        }
        KeyCommand::Public { name, key_version, format, out } => {
            if !matches!(format, KeyFormat::Pem) {
                context.output.check_binary_destination(out.as_deref())?;
            }
            let key = client.public_key(KeyRef::version(&name, key_version.unwrap_or(0))).await?;
            let bytes = match format {
                KeyFormat::Pem => key.pem.as_bytes(),
                KeyFormat::Der => &key.der,
                KeyFormat::Raw => &key.raw,
            };
            let json = json!({
                "key": name,
                "key_version": key.key_version,
                "algorithm": key.algorithm,
                "pem": key.pem,
                "der": base64(&key.der),
                "raw": base64(&key.raw),
            });
            context.output.artifact(bytes, out.as_deref(), &json)
        }
    }
}

async fn show(context: &Context, client: &Client, key: &Key) -> Result<(), Failure> {
    let public = client.public_key(KeyRef::version(&key.name, key.primary_version)).await?;
    let fingerprint = hex::encode(Sha256::digest(&public.der));
    let rows = [
        ("Name", key.name.clone()),
        ("Algorithm", key.algorithm.clone()),
        ("Primary version", key.primary_version.to_string()),
        ("Created", created(key)),
        ("Public key SHA-256", fingerprint.clone()),
    ];
    let mut json = describe(key);
    json["public_key_sha256"] = fingerprint.into();
    context.output.result(&table(rows.map(|(label, value)| [format!("{label}:"), value])), &json)
}

fn describe(key: &Key) -> Value {
    json!({
        "name": key.name,
        "algorithm": key.algorithm,
        "primary_version": key.primary_version,
        "create_time": created(key),
    })
}

/// RFC 3339, to the second.
fn created(key: &Key) -> String {
    jiff::Timestamp::try_from(key.create_time)
        .map_or_else(|error| error.to_string(), |time| format!("{time:.0}"))
}
