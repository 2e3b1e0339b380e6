//! `picnicd migrate`. Every store on PostgreSQL gets there this way, in one transaction.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use picnic_audit::{Anchor, Ended, Log, table};
use picnic_core::Installation;
use picnic_store::database::{Access, Address, Database};
use picnic_store::directory::{self, Directory};
use picnic_store::{Draft, Location, Secret, Store, StoreError, SystemClock};

use super::context::{Host, event, locate, say};
use crate::config::HostOptions;

pub async fn run(options: &HostOptions) -> Result<()> {
    let (location, seal) = locate(&options.store)?;
    let address = location.shared.as_ref().context("pass --database-url")?;
    let _lock = location
        .local()
        .has_store()
        .await?
        .then(|| location.directory.lock())
        .transpose()?;
    let copied = if is_copied(&location, address).await? {
        "the store".to_owned()
    } else {
        require_empty(&location).await?;
        let store = location.local().open_store().await?;
        let slots = store.read_unverified().slots()?;
        copy(
            &location,
            address,
            store,
            seal.secret_or_shares(&slots, &options.shares)?,
        )
        .await?
    };
    let aside = move_aside(&location.directory)?;
    say(format!(
        "Moved {copied} to {address}.\nFrom now on, give every picnicd command \
         --database-url.\nThe old files are in {}. They still hold every key, so delete them once \
         the replicas run.",
        aside.display()
    ))
}

/// Whether an earlier run was cut short after its commit.
async fn is_copied(location: &Location, address: &Address) -> Result<bool> {
    Ok(location.has_store().await?
        && location.local().has_store().await?
        && Store::open(Database::postgres(address, 1), Arc::new(SystemClock))
            .await?
            .is_same_as(&location.local().open_store().await?))
}

pub async fn require_empty(location: &Location) -> Result<()> {
    match &location.shared {
        Some(address) if location.has_store().await? => {
            bail!(
                "{address} already has a store, and is never overwritten; serve it, or name an \
                 empty database"
            )
        }
        _ => Ok(()),
    }
}

/// Moves a store that has just been made in a locked directory, if it was meant for PostgreSQL.
pub async fn new_store(location: &Location, secret: Secret) -> Result<()> {
    let Some(address) = &location.shared else {
        return Ok(());
    };
    let copied = copy(
        location,
        address,
        location.local().open_store().await?,
        secret,
    )
    .await;
    copied.context(
        "the store is made, but still in the data directory; move it with `picnicd migrate`",
    )?;
    let aside = move_aside(&location.directory)?;
    fs::remove_dir_all(&aside).with_context(|| format!("cannot remove {}", aside.display()))
}

/// Says what was copied.
async fn copy(
    location: &Location,
    address: &Address,
    store: Store,
    secret: Secret,
) -> Result<String> {
    let mut copied = String::new();
    let work = async |host: &Host| {
        let vault = &host.vault;
        if Installation::of(&*vault.store.read()?)?.development {
            bail!(
                "this store was made by `picnicd dev`, and stays in SQLite; run `picnicd init` \
                 for replicas"
            );
        }
        host.location.check_ledger(&host.ledger).await?;
        vault
            .audit
            .record(event("Migrate").with("to", address.to_string()))
            .await?;
        vault.checkpoint().await?;
        vault.change_unlogged(end_chains).await?;

        let database = Database::postgres(address, 1);
        let mut session = database.session(Access::Write).await?;
        vault.store.copy_to(&mut session).await?;
        let certificates = host.ledger.copy_to(&mut session).await?;
        let segments = Log::Folder(location.directory.audit())
            .segments()?
            .into_iter();
        let lines = segments
            .map(|segment| table::copy(segment, &mut session))
            .sum::<std::io::Result<u64>>()?;
        session.commit().await?;
        database.close().await;
        let records = vault.store.read()?.rows().count();
        copied = format!(
            "{records} records of the store, {certificates} certificates and {lines} lines of the \
             log"
        );
        Ok(())
    };
    Host::unsealing(location.local(), store, secret, work)
        .await
        .with_context(|| format!("cannot move the store to {address}"))?;
    Ok(copied)
}

/// No replica goes on with a chain of the data directory.
fn end_chains(draft: &mut Draft) -> Result<(), StoreError> {
    for chain in draft
        .names::<Anchor>("", "")
        .map(str::to_owned)
        .collect::<Vec<_>>()
    {
        draft.put(&chain, &Ended(draft.require::<Anchor>(&chain)?.0));
    }
    Ok(())
}

/// So that no server goes on from the old files. The store goes first.
fn move_aside(directory: &Directory) -> Result<PathBuf> {
    let aside = directory.path().join(format!(
        "before-postgres-{}",
        jiff::Timestamp::now().as_second()
    ));
    let journal = directory.ledger_journal();
    let journal = directory::exists(&journal)?.then_some(journal);
    let paths = [directory.database(), directory.ledger(), directory.audit()];
    for path in paths.into_iter().chain(journal) {
        let moved = directory::create_folders(&aside)
            .and_then(|()| {
                directory::rename(&path, &aside.join(path.file_name().unwrap_or_default()))
            })
            .and_then(|()| directory::sync_parent(&path));
        moved.with_context(|| {
            format!(
                "the store is in PostgreSQL, but {} is left; move it away",
                path.display()
            )
        })?;
    }
    Ok(aside)
}
