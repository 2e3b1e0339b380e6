//! What every command on the host works with.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use picnic_audit::{Actor, Event};
use picnic_core::Vault;
use picnic_store::seal::HostSeal;
use picnic_store::{Ledger, Location, Secret, Store};

use crate::config::{HostOptions, SEGMENT_BYTES, StoreOptions};

/// For a shared database. It covers the rotation of a large store.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(60);

/// A store that a command has unsealed.
pub struct Host {
    pub location: Location,
    pub vault: Arc<Vault>,
    pub ledger: Ledger,
    pub secret: Secret,
}

impl Host {
    pub async fn with(
        options: &HostOptions,
        work: impl AsyncFnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let (location, seal) = locate(&options.store)?;
        let store = location.open_store().await?;
        let slots = store.read_unverified().slots()?;
        Self::unsealing(
            location,
            store,
            seal.secret_or_shares(&slots, &options.shares)?,
            work,
        )
        .await
    }

    pub async fn unsealing(
        location: Location,
        store: Store,
        secret: Secret,
        work: impl AsyncFnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        store.unseal(secret.clone()).await?;
        let ledger = location.ledger()?;
        if location.shared.is_some() {
            // A later release's tables must be left as they are, the log's too.
            location.check_ledger(&ledger).await?;
        }
        let host = Self {
            vault: Vault::open(&location, store, "host", SEGMENT_BYTES, Arc::new(()))?,
            ledger,
            location,
            secret,
        };
        let result = work(&host).await;
        host.vault.close().await;
        host.ledger.close().await;
        result
    }
}

pub fn locate(options: &StoreOptions) -> Result<(Location, HostSeal)> {
    options.locate(DATABASE_TIMEOUT)
}

pub fn event(action: &str) -> Event {
    let identity = format!("(host user {})", rustix::process::getuid().as_raw()).into();
    Event::new(
        Actor {
            identity,
            ..Actor::default()
        },
        action,
    )
}

pub fn say(text: impl std::fmt::Display) -> Result<()> {
    writeln!(std::io::stdout(), "{text}").context("cannot write standard output")
}
