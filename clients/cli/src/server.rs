//! `picnic status`, `seal`, `unseal` and `backup`

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use picnic_client::SealState;
use picnic_formats::find_shares;
use serde_json::{Value, json};
use zeroize::Zeroizing;

use crate::Context;
use crate::failure::Failure;
use crate::files::{Input, NewFile, is_standard_stream};
use crate::output::fields;

const MAX_SHARE_FILE_BYTES: usize = 1 << 20;

pub async fn status(context: &Context) -> Result<(), Failure> {
    let status = context.client()?.status().await?;
    let (seal, mut json) = describe(status.seal);
    let text = fields([
        ("Server", format!("picnicd {}", status.version)),
        ("You are", status.identity.clone()),
        ("Seal", seal),
        (
            "Audit log",
            if status.audit_writable {
                "writable"
            } else {
                "FAILING, so nothing is signed"
            }
            .to_owned(),
        ),
        (
            "Memory",
            if status.memory_locked {
                "locked"
            } else {
                "not locked"
            }
            .to_owned(),
        ),
    ]);
    json["version"] = status.version.into();
    json["identity"] = status.identity.into();
    json["audit_writable"] = status.audit_writable.into();
    json["audit_public_key_pem"] = status.audit_public_key_pem.into();
    json["memory_locked"] = status.memory_locked.into();
    context.output.result(&text, &json)
}

pub async fn seal(context: &Context) -> Result<(), Failure> {
    let (text, json) = describe(context.client()?.seal().await?);
    context.output.result(&text, &json)
}

pub async fn unseal(context: &Context, files: &[PathBuf]) -> Result<(), Failure> {
    let client = context.client()?;
    let texts = files
        .iter()
        .map(|path| read_shares(path))
        .collect::<Result<Vec<_>, _>>()?;
    let shares: Vec<_> = texts.iter().flat_map(|text| find_shares(text)).collect();
    let (text, json) = describe(client.unseal(&shares).await?);
    context.output.result(&text, &json)
}

pub async fn backup(context: &Context, out: &Path) -> Result<(), Failure> {
    let mut file = NewFile::create(out)?;
    let mut bytes = 0;
    let mut download = context.client()?.backup().await?;
    while let Some(piece) = download.next().await? {
        file.write(&piece)?;
        bytes += piece.len();
    }
    file.finish()?;
    context.output.result(
        &format!(
            "Wrote {}. The store's current slots open it.",
            out.display()
        ),
        &json!({ "bytes": bytes }),
    )
}

fn read_shares(path: &Path) -> Result<Zeroizing<String>, Failure> {
    let mut file = Input::open(path)?;
    let text = Zeroizing::new(if is_standard_stream(path) && io::stdin().is_terminal() {
        rpassword::prompt_password("Share: ")
            .map_err(|error| Failure::bad_input(format!("cannot read the share: {error}")))?
    } else {
        String::from_utf8_lossy(file.read_past(MAX_SHARE_FILE_BYTES)?).into_owned()
    });
    if find_shares(&text).is_empty() {
        let message = format!(
            "{} holds no share; each starts with \"picnic-share-v1:\", in UTF-8 text",
            file.name
        );
        return Err(Failure::bad_input(message).because("INVALID_SHARE"));
    }
    Ok(text)
}

fn describe(state: SealState) -> (String, Value) {
    let SealState {
        sealed,
        shares_given,
        shares_needed,
        ..
    } = state;
    let text = match (sealed, shares_given) {
        (false, _) => "unsealed".to_owned(),
        (true, 0) => "sealed".to_owned(),
        (true, _) => format!("sealed, with {shares_given} of {shares_needed} shares"),
    };
    (
        text,
        json!({ "sealed": sealed, "shares_given": shares_given, "shares_needed": shares_needed }),
    )
}
