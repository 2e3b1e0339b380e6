//! `picnic key`

use std::path::PathBuf;

use picnic_algorithms::Prehash;
use picnic_client::{Client, Key, KeyOptions, KeyRef, KeyVersion};
use picnic_x509::Kind;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::arguments::{Destination, Format, KeyCommand, KeySettings, Target};
use crate::failure::Failure;
use crate::output::{fields, table, time};
use crate::{Context, cert, public_key, transfer};

pub async fn run(context: &Context, command: KeyCommand) -> Result<(), Failure> {
    let client = context.client()?;
    let changes_version = matches!(
        command,
        KeyCommand::Rotate { .. }
            | KeyCommand::SetPrimary { .. }
            | KeyCommand::Import {
                add_version: true,
                ..
            }
    );
    let key = match command {
        KeyCommand::List { prefix, labels } => {
            return list(
                context,
                &client.find_keys(&prefix, &borrowed(&labels)).await?,
            );
        }
        KeyCommand::Public {
            name,
            key_version,
            format,
            out,
        } => {
            return public_key::run(context, &client, &name, key_version, format, out.as_deref())
                .await;
        }
        KeyCommand::Csr(arguments) => return cert::request(context, &client, arguments).await,
        KeyCommand::Cert {
            name,
            key_version,
            ca,
            out,
        } => return certificate(context, &client, &name, key_version, ca.as_deref(), out).await,
        KeyCommand::WrappingKey { out } => {
            let pem = client.wrapping_key().await?;
            return context
                .output
                .artifact(pem.as_bytes(), out.as_deref(), &json!({ "pem": pem }));
        }
        KeyCommand::Export {
            name,
            key_version,
            wrapping_key,
            exportable,
            out,
            ..
        } => {
            let key = KeyRef::version(name, key_version.unwrap_or(0));
            return transfer::export(
                context,
                &client,
                key,
                wrapping_key.as_deref(),
                exportable,
                &out,
            )
            .await;
        }
        KeyCommand::Import {
            name,
            file,
            algorithm,
            add_version,
            settings,
        } => transfer::import(&client, &name, &file, algorithm, add_version, &settings).await?,
        KeyCommand::Create {
            name,
            algorithm,
            settings,
        } => {
            let usual = algorithm
                .parse()
                .map_or(Prehash::Sha512, Prehash::usual_for);
            let prehash = settings.prehash.map(|named| named.unwrap_or(usual).name());
            client
                .create_key_with(&name, &algorithm, prehash, settings.options())
                .await?
        }
        KeyCommand::Show { name } => client.get_key(&name).await?,
        KeyCommand::Label {
            name,
            labels,
            remove,
        } => {
            client
                .update_key_labels(
                    &name,
                    &borrowed(&labels),
                    &remove.iter().map(String::as_str).collect::<Vec<_>>(),
                )
                .await?
        }
        KeyCommand::Rotate {
            name,
            keep_primary: false,
        } => client.rotate_key(&name).await?,
        KeyCommand::Rotate {
            name,
            keep_primary: true,
        } => client.add_key_version(&name).await?,
        KeyCommand::SetPrimary { name, key_version } => {
            client.set_primary_version(&name, key_version).await?
        }
        KeyCommand::Enable(target) => client.enable_key(target).await?,
        KeyCommand::Disable(target) => client.disable_key(target).await?,
        KeyCommand::Destroy { target, after } => {
            client.schedule_key_destruction(target, after).await?
        }
        KeyCommand::CancelDestroy(target) => client.cancel_key_destruction(target).await?,
    };
    if changes_version && key.ca_only {
        context.output.warn(&rollover_advice(&key.name));
    }
    show(context, &client, &key).await
}

async fn certificate(
    context: &Context,
    client: &Client,
    name: &str,
    version: Option<u32>,
    ca: Option<&str>,
    out: Option<PathBuf>,
) -> Result<(), Failure> {
    let key = KeyRef::version(name, version.unwrap_or(0));
    let chain = client.key_certificate(key, ca).await?;
    if chain.is_empty() {
        let advice = match ca {
            Some(_) => "check the name after --ca",
            None => "name its CA with --ca if someone with no power over the key asked for it",
        };
        let message = format!(
            "no valid certificate was found for this version of {name:?}; have a CA certify the \
             output of `picnic key csr`, or {advice}"
        );
        return Err(Failure::bad_input(message).because("CERTIFICATE_NOT_FOUND"));
    }
    let destination = Destination {
        out,
        format: Format::Pem,
    };
    destination.write(context, Kind::Certificate, &chain, json!({ "key": name }))
}

/// It names no CA, since whoever manages a key may have no grant to list them.
fn rollover_advice(key: &str) -> String {
    format!(
        "{key:?} is a CA's key, and a CA goes on signing with the version that it was created \
         with, so keep that version enabled. To roll the CA over, create a new one on the primary \
         version with `picnic ca init NEW --key {key} --subject DN`, under the same --parent or \
         cross-signed with `picnic ca cross-sign`"
    )
}

impl KeySettings {
    pub fn options(&self) -> KeyOptions {
        let options = KeyOptions::default().exportable(self.exportable);
        self.labels
            .iter()
            .fold(options, |options, (name, value)| options.label(name, value))
    }
}

impl From<Target> for KeyRef {
    fn from(target: Target) -> Self {
        Self::version(target.name, target.key_version.unwrap_or(0))
    }
}

fn list(context: &Context, keys: &[Key]) -> Result<(), Failure> {
    let heading = ["NAME", "ALGORITHM", "PRIMARY", "STATE", "CREATED", "LABELS"].map(str::to_owned);
    let rows = keys.iter().map(|key| {
        [
            key.name.clone(),
            key.algorithm.clone(),
            key.primary_version.to_string(),
            key.state.name().to_owned(),
            time(key.create_time),
            labels(key),
        ]
    });
    let json = json!({ "keys": keys.iter().map(describe).collect::<Vec<_>>() });
    context
        .output
        .result(&table(std::iter::once(heading).chain(rows)), &json)
}

async fn show(context: &Context, client: &Client, key: &Key) -> Result<(), Failure> {
    let public = client
        .public_key(KeyRef::version(&key.name, key.primary_version))
        .await?;
    let versions = client.list_key_versions(&key.name).await?;
    let fingerprint = hex::encode(Sha256::digest(&public.der));
    let head = fields([
        ("Name", key.name.clone()),
        ("Algorithm", key.algorithm.clone()),
        (
            "Signs",
            match &key.prehash {
                Some(hash) => format!("{hash} digests"),
                None if key.ca_only => "only for a CA".to_owned(),
                None => "messages".to_owned(),
            },
        ),
        (
            "Exportable",
            if key.exportable { "yes" } else { "no" }.to_owned(),
        ),
        ("Labels", labels(key)),
        ("Primary version", key.primary_version.to_string()),
        ("Public key SHA-256", fingerprint.clone()),
    ]);
    let heading = ["VERSION", "STATE", "ORIGIN", "CREATED", "DESTRUCTION"].map(str::to_owned);
    let rows = versions.iter().map(|version| {
        let origin = if version.imported {
            "imported"
        } else {
            "generated"
        };
        [
            version.key_version.to_string(),
            version.state.name().to_owned(),
            origin.to_owned(),
            time(version.create_time),
            version.destroy_time.map(time).unwrap_or_default(),
        ]
    });
    let mut json = describe(key);
    json["public_key_sha256"] = fingerprint.into();
    json["versions"] = versions.iter().map(describe_version).collect();
    context.output.result(
        &format!("{head}\n\n{}", table(std::iter::once(heading).chain(rows))),
        &json,
    )
}

fn describe(key: &Key) -> Value {
    json!({
        "name": key.name,
        "algorithm": key.algorithm,
        "primary_version": key.primary_version,
        "latest_version": key.latest_version,
        "state": key.state.name(),
        "prehash": key.prehash,
        "exportable": key.exportable,
        "ca_only": key.ca_only,
        "labels": key.labels,
        "create_time": time(key.create_time),
    })
}

fn describe_version(version: &KeyVersion) -> Value {
    json!({
        "key_version": version.key_version,
        "state": version.state.name(),
        "imported": version.imported,
        "create_time": time(version.create_time),
        "destroy_time": version.destroy_time.map(time),
    })
}

/// The PKCS#11 module keeps a certificate chain in labels, which would fill the screen.
fn labels(key: &Key) -> String {
    let mut shown: Vec<_> = (key.labels.iter())
        .map(|(name, value)| match name.starts_with("pkcs11.chain.") {
            true => "pkcs11.chain.*=...".to_owned(),
            false => format!("{name}={value}"),
        })
        .collect();
    shown.dedup();
    shown.join(", ")
}

fn borrowed(labels: &[(String, String)]) -> Vec<(&str, &str)> {
    labels
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_str()))
        .collect()
}
