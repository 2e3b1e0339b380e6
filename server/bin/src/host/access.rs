//! The ways back in that the host always has: the server's certificate, an administrator's profile,
//! and lifting an approval rule.

use std::path::Path;

use anyhow::Result;
use picnic_audit::Event;
use picnic_core::host::{create_administrator, issue_server_certificate, remove_approval_rule};
use picnic_formats::ClientProfileFile;
use picnic_store::{Draft, directory};
use zeroize::Zeroizing;

use super::context::{Host, event, say};

pub async fn renew_certificate(host: &Host, names: &[String], days: u32) -> Result<()> {
    let names = write_certificate(host, names, days).await?.join(", ");
    say(format!(
        "Wrote {}, for {names} and {days} days.",
        host.location.directory.server_certificate().display()
    ))
}

/// With no names, it keeps the earlier ones. Returns them all.
pub async fn write_certificate(host: &Host, names: &[String], days: u32) -> Result<Vec<String>> {
    let issue =
        |draft: &mut Draft, event: &mut Event| issue_server_certificate(draft, event, names, days);
    let issued = host
        .vault
        .change(event("IssueServerCertificate"), issue)
        .await?;
    // An operator may have added other CAs to this file.
    let trusted = host.location.directory.authority_certificate();
    if !directory::exists(&trusted)? || !host.location.has_store().await? {
        directory::write(&trusted, issued.authority_pem.as_bytes())?;
    }
    directory::write(
        &host.location.directory.server_certificate(),
        issued.pem.as_bytes(),
    )?;
    Ok(issued.names)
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
        "Wrote {}, for the new administrator \"{name}\". Revoke any whose profile is lost: picnic \
         identity revoke NAME",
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
    let create = |draft: &mut Draft, event: &mut Event| create_administrator(draft, event, name);
    let admin = host.vault.change(event("CreateIdentity"), create).await?;
    let profile = ClientProfileFile::inline(
        server_url,
        &admin.authority_pem,
        &admin.certificate_pem,
        &admin.key_pem,
    );
    directory::write(out, Zeroizing::new(profile).as_bytes())?;
    Ok(admin.name)
}

pub async fn lift_rule(host: &Host, name: &str) -> Result<()> {
    let remove = |draft: &mut Draft, event: &mut Event| remove_approval_rule(draft, event, name);
    host.vault
        .change(event("RemoveApprovalRule"), remove)
        .await?;
    say(format!(
        "\"{name}\" needs no approvals now. Choose its approvers, and run `picnic approval require`."
    ))
}
