//! Commands on the server's host. They work whether or not the server runs, and have an audit
//! chain of their own.

mod access;
mod archive;
mod migrate;
mod restore;
pub mod set_up;
mod slots;
mod verify;

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use picnic_audit::{Actor, Event};
use picnic_store::seal::HostSeal;
use picnic_store::{Location, Secret, Store, directory};

use crate::config::{AuditCommand, HostCommand, HostOptions, SEGMENT_BYTES, StoreOptions};
use crate::hardening;
use crate::merge::start_backup;
use crate::vault::Vault;

/// For a shared database. It covers the rotation of a large store.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn run(command: HostCommand) -> Result<()> {
    // A command is soon over, so it does not warn where this fails.
    hardening::lock_memory();
    match command {
        HostCommand::Init { names, address, store } => {
            set_up::init(&store, &names, &address.server_url).await
        }
        HostCommand::AdminProfile { out, identity, address, host } => {
            Host::with(&host, async |host| {
                access::admin_profile(host, identity, &address.server_url, &out).await
            })
            .await
        }
        HostCommand::RenewCertificate { names, days, host } => {
            Host::with(&host, async |host| access::renew_certificate(host, &names, days).await)
                .await
        }
        HostCommand::Seal(command) => slots::run(command).await,
        HostCommand::Audit(AuditCommand::Verify(options)) => verify::run(options).await,
        HostCommand::Audit(AuditCommand::Archive { to, allow_damage, host }) => {
            Host::with(&host, async |host| archive::run(host, &to, allow_damage).await).await
        }
        HostCommand::Migrate(options) => migrate::run(&options).await,
        HostCommand::Restore { file, host } => restore::run(&host, &file).await,
        HostCommand::Backup { out, host } => {
            directory::require_absent(&out)?;
            Host::with(&host, async |host| {
                let mut backup = start_backup(&*host.vault.store.read()?, host.vault.store.now())?;
                host.vault.audit.record(event("CreateBackup")).await?;
                let runtime = tokio::runtime::Handle::current();
                let mut next = || runtime.block_on(backup.next(&host.vault.ledger));
                tokio::task::block_in_place(|| {
                    directory::write_with(&out, |file| {
                        while let Some(piece) = next().map_err(std::io::Error::other)? {
                            file.write_all(&piece)?;
                        }
                        Ok(())
                    })
                })?;
                say(format!("Wrote {}. The store's current slots open it.", out.display()))
            })
            .await
        }
    }
}

/// A store that a command has unsealed.
pub struct Host {
    location: Location,
    vault: Arc<Vault>,
    secret: Secret,
}

impl Host {
    async fn with(
        options: &HostOptions,
        work: impl AsyncFnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let (location, seal) = locate(&options.store)?;
        let store = location.open_store().await?;
        let slots = store.read_unverified().slots()?;
        Self::unsealing(location, store, seal.secret_or_shares(&slots, &options.shares)?, work)
            .await
    }

    async fn unsealing(
        location: Location,
        store: Store,
        secret: Secret,
        work: impl AsyncFnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        store.unseal(secret.clone()).await?;
        if location.shared.is_some() {
            // A later release's tables must be left as they are, the log's too.
            location.check_ledger(&location.ledger()?).await?;
        }
        let host = Self {
            vault: Vault::open(&location, store, "host", SEGMENT_BYTES, Arc::new(()))?,
            location,
            secret,
        };
        let result = work(&host).await;
        host.vault.close().await;
        result
    }
}

fn locate(options: &StoreOptions) -> Result<(Location, HostSeal)> {
    options.locate(DATABASE_TIMEOUT)
}

fn event(action: &str) -> Event {
    let identity = format!("(host user {})", rustix::process::getuid().as_raw()).into();
    Event::new(Actor { identity, ..Actor::default() }, action)
}

fn say(text: impl std::fmt::Display) -> Result<()> {
    writeln!(std::io::stdout(), "{text}").context("cannot write standard output")
}
