//! `picnic audit`

use std::path::Path;

use picnic_algorithms::Prehash;
use picnic_client::{AuditFilter, Client};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Context;
use crate::arguments::{AuditCommand, AuditSelection};
use crate::failure::{Failure, Status};
use crate::files::{Input, NewFile, is_standard_stream};
use crate::output::{print_piece, table};

pub async fn run(context: &Context, command: AuditCommand) -> Result<(), Failure> {
    let client = context.client()?;
    match command {
        AuditCommand::Checkpoint => {
            print_piece(client.audit_checkpoint().await?.as_bytes()).map(drop)
        }
        AuditCommand::Export { selection, out } => {
            export(&client, filter(selection), out.as_deref()).await
        }
        AuditCommand::Find {
            signature,
            signature_sha256,
            message,
            message_sha256,
            selection,
        } => {
            let mut filter = filter(selection);
            filter.signature_sha256 = signature
                .map(|path| signed_sha256(&path, None))
                .transpose()?
                .or(signature_sha256);
            filter.message_sha256 = message_sha256;
            if let Some(path) = message {
                let prehash = match &filter.key {
                    // An auditor need not be allowed to see the key.
                    Some(key) => client
                        .get_key(key)
                        .await
                        .ok()
                        .and_then(|key| key.prehash?.parse().ok()),
                    None => None,
                };
                filter.message_sha256 = Some(signed_sha256(&path, prehash)?);
            }
            find(context, &client, filter).await
        }
    }
}

fn filter(selection: AuditSelection) -> AuditFilter {
    let mut filter = AuditFilter::default();
    filter.key = selection.key;
    filter.identity = selection.identity;
    filter.start_time = selection.since;
    filter.end_time = selection.until;
    filter
}

/// The SHA-256 of a file, or of its digest, which is what a key with a prehash is sent.
fn signed_sha256(path: &Path, prehash: Option<Prehash>) -> Result<String, Failure> {
    let digest = Input::open(path)?.into_digest(prehash.unwrap_or(Prehash::Sha256))?;
    Ok(if prehash.is_some() {
        hex::encode(Sha256::digest(digest))
    } else {
        hex::encode(digest)
    })
}

async fn export(client: &Client, filter: AuditFilter, out: Option<&Path>) -> Result<(), Failure> {
    let mut file = out
        .filter(|path| !is_standard_stream(path))
        .map(NewFile::create)
        .transpose()?;
    let mut download = client.read_audit_log(filter).await?;
    while let Some(piece) = download.next().await? {
        match &mut file {
            Some(file) => file.write(&piece)?,
            None if print_piece(&piece)? => (),
            None => break,
        }
    }
    file.map_or(Ok(()), NewFile::finish)
}

async fn find(context: &Context, client: &Client, filter: AuditFilter) -> Result<(), Failure> {
    if [&filter.signature_sha256, &filter.message_sha256]
        .into_iter()
        .flatten()
        .any(String::is_empty)
    {
        return Err(Failure::bad_input("a SHA-256 digest is 64 hex digits"));
    }
    let mut download = client.read_audit_log(filter).await?;
    let mut lines = Vec::new();
    while let Some(piece) = download.next().await? {
        lines.extend(piece);
    }
    let records = serde_json::Deserializer::from_slice(&lines)
        .into_iter()
        .collect::<Result<Vec<Value>, _>>();
    let records = records.map_err(|error| {
        Failure::new(
            Status::Unavailable,
            format!("the server sent a damaged record ({error}); verify its log"),
        )
    })?;
    if records.is_empty() {
        return Err(Failure::bad_input(
            "no record on the server matches; look in the archive too, and pass --key for a \
             message whose key has a prehash",
        ));
    }
    let columns = [
        "time",
        "identity",
        "certificate",
        "address",
        "key",
        "key_version",
        "chain",
        "sequence",
    ];
    let cell = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), |text| text.escape_debug().to_string())
    };
    let rows = records
        .iter()
        .map(|record| columns.map(|column| cell(&record[column])));
    let heading = columns.map(|column| column.replace('_', " ").to_uppercase());
    context.output.result(
        &table(std::iter::once(heading).chain(rows)),
        &json!({ "records": records }),
    )
}
