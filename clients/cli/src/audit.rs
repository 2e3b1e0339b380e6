//! `picnic audit`

use std::io::{self, IsTerminal};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use picnic_algorithms::Prehash;
use picnic_client::{AuditFilter, Client, Download};
use picnic_x509::ecdsa_to_der;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Context;
use crate::arguments::{AuditCommand, AuditSelection};
use crate::failure::{Failure, Status};
use crate::files::{Input, NewFile, is_standard_stream};
use crate::output::{print_piece, printable, table};

/// Several times the largest signature in hex.
const MAX_SIGNATURE_FILE_BYTES: usize = 4 << 20;
/// The lengths of `r ‖ s` on P-256 and P-384.
const ECDSA_BARE_BYTES: [usize; 2] = [64, 96];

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
            filter.signature_sha256 = signature_sha256;
            filter.message_sha256 = message_sha256;
            if let Some(path) = signature {
                filter.alternative_sha256 = signature_digests(&path)?;
                filter.signature_sha256 = Some(filter.alternative_sha256.remove(0));
            } else if let Some(path) = message {
                let (first, others) =
                    message_digests(&client, &path, filter.key.as_deref()).await?;
                filter.message_sha256 = Some(first);
                filter.alternative_sha256 = others;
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

/// Returns what the log may have for a file: its SHA-256, or that of its digest under a prehash. A
/// server of the first release takes only the first, so that follows the prehash of `key`.
async fn message_digests(
    client: &Client,
    path: &Path,
    key: Option<&str>,
) -> Result<(String, Vec<String>), Failure> {
    const PREHASHES: [Prehash; 3] = [Prehash::Sha256, Prehash::Sha384, Prehash::Sha512];
    let digests = Input::open(path)?.into_digests(PREHASHES)?;
    let mut all: Vec<_> = digests.iter().map(|digest| sha256(digest)).collect();
    all.push(hex::encode(&digests[0]));
    let prehash = match key {
        // An auditor need not be allowed to see the key.
        Some(key) => client.get_key(key).await.ok().and_then(|key| key.prehash),
        None => None,
    };
    let known = PREHASHES
        .iter()
        .position(|known| prehash.as_deref() == Some(known.name()));
    Ok((all.remove(known.unwrap_or(PREHASHES.len())), all))
}

/// Returns the SHA-256 of each signature that a file may hold, starting with the file as it is.
fn signature_digests(path: &Path) -> Result<Vec<String>, Failure> {
    let file = Input::open(path)?.into_message(MAX_SIGNATURE_FILE_BYTES, "pass it as --message")?;
    Ok(signature_forms(&file)
        .iter()
        .map(|form| sha256(form))
        .collect())
}

/// The log has the bare bytes, and DER for ECDSA.
fn signature_forms(file: &[u8]) -> Vec<Vec<u8>> {
    let mut forms = vec![file.to_vec()];
    if let Ok(text) = str::from_utf8(file) {
        let text = text.trim_start_matches('\u{feff}');
        let json = serde_json::from_str::<Value>(text).unwrap_or_default();
        let text: String = json["signature"]
            .as_str()
            .unwrap_or(text)
            .split_whitespace()
            .collect();
        forms.extend(hex::decode(text.replace(':', "")));
        let standard = text
            .trim_end_matches('=')
            .replace('-', "+")
            .replace('_', "/");
        forms.extend(BASE64_STANDARD_NO_PAD.decode(standard));
    }
    let halves = forms
        .iter()
        .filter(|form| ECDSA_BARE_BYTES.contains(&form.len()));
    let as_der: Vec<_> = halves.filter_map(|form| ecdsa_to_der(form)).collect();
    [forms, as_der].concat()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A terminal shows the count until the download is dropped.
fn showing_progress(download: Download) -> Download {
    let style = ProgressStyle::with_template("searched {human_pos} records");
    let bar = ProgressBar::no_length()
        .with_style(style.expect("a valid template"))
        .with_finish(ProgressFinish::AndClear);
    download.with_progress(move |records| bar.set_position(records))
}

async fn export(client: &Client, filter: AuditFilter, out: Option<&Path>) -> Result<(), Failure> {
    let mut file = out
        .filter(|path| !is_standard_stream(path))
        .map(NewFile::create)
        .transpose()?;
    let mut download = client.read_audit_log(filter).await?;
    // The count would get between the records.
    if file.is_some() || !io::stdout().is_terminal() {
        download = showing_progress(download);
    }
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
    let mut download = showing_progress(client.read_audit_log(filter).await?);
    let mut lines = Vec::new();
    while let Some(piece) = download.next().await? {
        lines.extend(piece);
    }
    drop(download);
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
            "no record on the server matches; look in the archive too. A signature is found as its \
             bare bytes, in base64 or hex, or as `sign --json` prints it, but not inside another \
             format. For a prehash key, --message-sha256 is the SHA-256 of the digest",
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
    let mut text = table(std::iter::once(heading).chain(rows));
    for record in &records {
        let parts = [
            ("login", &record["login"]),
            ("approval", &record["details"]["approval"]),
        ];
        for (label, value) in parts.into_iter().filter(|(_, value)| !value.is_null()) {
            let value = printable(&value.to_string());
            text += &format!("\nThe {label} of record {}: {value}", record["sequence"]);
        }
    }
    context.output.result(&text, &json!({ "records": records }))
}
