//! `picnicd restore`

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, bail};
use picnic_audit::{AuditKey, Event};
use picnic_core::host::{Merged, fill_from_backup, merge_backup};
use picnic_core::keys::Key;
use picnic_core::{DEFAULT_TLS_DAYS, Installation};
use picnic_store::backup::EncryptedBackup;
use picnic_store::{Draft, Slot, directory};

use super::context::{Host, event, locate, say};
use super::{access, migrate, set_up};
use crate::config::HostOptions;

pub async fn run(options: &HostOptions, file: &Path) -> Result<()> {
    let (location, seal) = locate(&options.store)?;
    let directory = &location.directory;
    let failed = || format!("cannot restore {}", file.display());
    let read = || EncryptedBackup::new(BufReader::new(File::open(file)?));
    let open = || {
        let unopened = read()?;
        let created = unopened.header.created;
        let secret = seal.secret_or_shares(&unopened.header.slots, &options.shares)?;
        anyhow::Ok((unopened.open(&secret)?, secret, created))
    };
    let (backup, secret, created) = open().with_context(failed)?;
    if backup.certificates > 0 && !file.metadata()?.is_file() {
        bail!(
            "{}: a backup with certificates is read twice, so it must be a plain file",
            failed()
        );
    }
    let opener = secret.clone();
    let copy_certificates = async |host: &Host| {
        host.location.prepare_ledger(&host.ledger).await?;
        match backup.certificates {
            0 => Ok(0),
            _ => read()?
                .copy_certificates(&opener, &host.ledger)
                .await
                .with_context(failed),
        }
    };
    let restored = event("Restore").with("backup_time", created);

    if location.has_store().await? || location.local().has_store().await? {
        let store = location.open_store().await?;
        let slots = store.read_unverified().slots()?;
        // The slot that opened the backup may have been removed since.
        let secret = if Slot::open(&slots, &secret).is_ok() {
            secret
        } else {
            seal.secret_or_shares(&slots, &[])
                .context("the store itself does not open")?
        };
        let add_missing = async |host: &Host| {
            let plan = |draft: &mut Draft, event: &mut Event| {
                merge_backup(draft, &backup).inspect(|merged| event.note("added", merged))
            };
            let Merged {
                keys,
                versions,
                identities,
                cas,
                revocations,
                shut_out,
            } = host
                .vault
                .change(restored, plan)
                .await
                .with_context(failed)?;
            let certificates = copy_certificates(host).await?;
            say(format!(
                "Added what the store lacked: {keys} keys, {versions} key versions and \
                 {identities} identities; {cas} CAs, {certificates} certificates and \
                 {revocations} revocations.\nDisabled or revoked {shut_out} that the backup has \
                 as destroyed or revoked."
            ))
        };
        return Host::unsealing(location.clone(), store, secret, add_missing).await;
    }

    let _lock = directory.lock()?;
    let is_development = Installation::of(&backup.records)?.development;
    if is_development && location.shared.is_some() {
        bail!(
            "{}: it is of a `dev` store, which stays in SQLite; leave out --database-url",
            failed()
        );
    }
    let witness = directory.audit_public_key();
    if directory::exists(&witness)?
        && !directory::read_text(&witness)?
            .lines()
            .eq(AuditKey::public_pem(&backup.records)?.lines())
    {
        bail!(
            "{} has the files of another store; restore into an empty directory",
            directory.path().display()
        );
    }
    // Not the draft of a first start, which would let `init` overwrite what is here.
    let draft = directory.path().join(".picnicd-restore-database");
    if let Some(aside) = set_up::start_draft(directory, &draft)? {
        say(format!(
            "The earlier audit log is now in {}.",
            aside.display()
        ))?;
    }
    let finish = async |host: &Host| {
        host.vault.audit.record(restored).await?;
        copy_certificates(host).await?;
        if !is_development && !directory::exists(&directory.server_certificate())? {
            access::write_certificate(host, &[], DEFAULT_TLS_DAYS).await?;
        }
        Ok(())
    };
    set_up::complete_draft(
        directory,
        &draft,
        backup.master.clone(),
        secret.clone(),
        |draft| fill_from_backup(draft, &backup),
        finish,
    )
    .await?;
    migrate::new_store(&location, secret).await?;
    say(format!(
        "Restored {} keys into {}, as they were at {created:.0}.\nWhatever was disabled, \
         destroyed or revoked after that is back: do those again.\nUnless the server is given a \
         key file or a token, it starts sealed.",
        backup.records.names::<Key>("", "").count(),
        location.shared.as_ref().map_or_else(
            || directory.path().display().to_string(),
            ToString::to_string
        )
    ))
}
