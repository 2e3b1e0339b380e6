//! `picnic key public`

use std::path::Path;

use picnic_client::Client;
use picnic_formats::signed::{jwks, ssh};
use serde_json::{Value, json};

use crate::Context;
use crate::arguments::KeyFormat;
use crate::failure::Failure;
use crate::output::base64;
use crate::remote_key::RemoteKey;

pub async fn run(
    context: &Context,
    client: &Client,
    name: &str,
    version: Option<u32>,
    format: KeyFormat,
    out: Option<&Path>,
) -> Result<(), Failure> {
    if matches!(format, KeyFormat::Der | KeyFormat::Raw) {
        context.output.check_binary_destination(out)?;
    }
    let fetch = async || {
        let key = RemoteKey::fetch(client, name, version).await?;
        Ok::<_, Failure>((describe(name, &key.public), key))
    };
    let (bytes, json) = match format {
        KeyFormat::Pem => fetch()
            .await
            .map(|(json, key)| (key.public.pem.into(), json))?,
        KeyFormat::Der => fetch().await.map(|(json, key)| (key.public.der, json))?,
        KeyFormat::Raw => fetch().await.map(|(json, key)| (key.public.raw, json))?,
        KeyFormat::Ssh => {
            let (mut json, key) = fetch().await?;
            let line = ssh::write(&key.public_key()?, key.prehash()?, name)?;
            json["ssh"] = line.trim_end().into();
            (line.into(), json)
        }
        KeyFormat::Jwks => {
            let versions = RemoteKey::enabled(client, name, version).await?;
            let keys = versions.iter().map(RemoteKey::public_key);
            let set = jwks::write(
                &keys.collect::<Result<Vec<_>, _>>()?,
                versions[0].prehash()?,
            )?;
            (format!("{set:#}\n").into(), set)
        }
    };
    context.output.artifact(&bytes, out, &json)
}

fn describe(name: &str, key: &picnic_client::PublicKey) -> Value {
    json!({
        "key": name,
        "key_version": key.key_version,
        "algorithm": key.algorithm,
        "prehash": key.prehash,
        "pem": key.pem,
        "der": base64(&key.der),
        "raw": base64(&key.raw),
    })
}
