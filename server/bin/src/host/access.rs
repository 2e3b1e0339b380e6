//! The server's certificate and an administrator's profile, which the host can always make again.

use std::path::Path;

use anyhow::{Context, Result};
use picnic_formats::ClientProfileFile;
use picnic_store::{Record, RecordKind, directory};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::{Host, event, say};
use crate::auth::Grant;
use crate::auth::authority::{self, Authority, DEFAULT_DAYS};
use crate::auth::identities::{self, Identity};

const LOOPBACK: [&str; 2] = ["localhost", "127.0.0.1"];

/// The names in the server's certificate, for its renewals.
#[derive(Default, Serialize, Deserialize)]
struct ServerNames(Vec<String>);

impl ServerNames {
    const NAME: &str = "tls";
}

impl Record for ServerNames {
    const KIND: RecordKind = RecordKind::ServerNames;
}

pub async fn renew_certificate(host: &Host, names: &[String], days: u32) -> Result<()> {
    let names = write_certificate(host, names, days).await?.join(", ");
    say(format!(
        "Wrote {}, for {names} and {days} days.",
        host.location.directory.server_certificate().display()
    ))
}

/// With no names, it keeps the earlier ones. Returns them all.
pub async fn write_certificate(host: &Host, names: &[String], days: u32) -> Result<Vec<String>> {
    let issued = host.vault.change(event("IssueServerCertificate"), |draft, event| -> Result<_> {
        let ServerNames(earlier) = draft.get(ServerNames::NAME)?.unwrap_or_default();
        let mut all = Vec::from(LOOPBACK.map(str::to_owned));
        for name in if names.is_empty() { &earlier } else { names } {
            all.extend((!all.contains(name)).then(|| name.clone()));
        }
        draft.put(ServerNames::NAME, &ServerNames(all.clone()));
        let authority = Authority::load(draft)?;
        Ok((authority.server(event, &all, days)?, authority.certificate_pem, all))
    });
    let (certificate, authority, names) = issued.await?;
    // An operator may have added other CAs to this file.
    let trusted = host.location.directory.authority_certificate();
    if !directory::exists(&trusted)? || !host.location.has_store().await? {
        directory::write(&trusted, authority.as_bytes())?;
    }
    directory::write(&host.location.directory.server_certificate(), certificate.as_bytes())?;
    Ok(names)
}

pub async fn admin_profile(
    host: &Host,
    name: Option<String>,
    server_url: &str,
    out: &Path,
) -> Result<()> {
    directory::require_absent(out)?;
    // An administrator without a profile would be of no use to anyone.
    directory::write(out, b"")?;
    let name = write_profile(host, name, server_url, out)
        .await
        .inspect_err(|_| drop(std::fs::remove_file(out)))?;
    say(format!(
        "Wrote {}, for the new administrator \"{name}\". Revoke any whose profile is lost: picnic identity revoke NAME",
        out.display()
    ))
}

/// Returns the new identity's name.
pub async fn write_profile(
    host: &Host,
    name: Option<String>,
    server_url: &str,
    out: &Path,
) -> Result<String> {
    let made = host.vault.change(event("CreateIdentity"), |draft, event| -> Result<_> {
        let mut candidates = std::iter::once("admin".to_owned())
            .chain((2u32..).map(|number| format!("admin-{number}")));
        let name = name
            .or_else(|| candidates.find(|name| !draft.has::<Identity>(name)))
            .context("no name is free")?;
        identities::create(draft, event, &name, vec![Grant::new("admin", "")?])?;
        let (authority, key) = (Authority::load(draft)?, authority::new_key()?);
        let certificate = authority.client(event, &name, &*key, DEFAULT_DAYS)?;
        let key = Zeroizing::new(key.serialize_pem());
        let profile =
            ClientProfileFile::inline(server_url, &authority.certificate_pem, &certificate, &key);
        Ok((Zeroizing::new(profile), name))
    });
    let (profile, name) = made.await?;
    directory::write(out, profile.as_bytes())?;
    Ok(name)
}
