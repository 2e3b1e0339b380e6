//! Where the store, the ledger and the log are: in the data directory, or in a shared database.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::clock::SystemClock;
use crate::database::Database;
use crate::database::address::Address;
use crate::directory::{self, Directory};
use crate::ledger::Ledger;
use crate::store::Store;
use crate::tables;

/// Where one installation keeps its state.
#[derive(Clone)]
pub struct Location {
    /// The data directory, which holds the key file and the TLS files in any case.
    pub directory: Directory,
    /// The PostgreSQL database, unless everything is in the directory.
    pub shared: Option<Address>,
}

impl Location {
    /// Returns the data directory alone.
    pub fn local(&self) -> Self {
        Self {
            directory: self.directory.clone(),
            shared: None,
        }
    }

    /// Returns whether a store exists here.
    ///
    /// # Errors
    /// Fails if the directory or the database cannot be reached.
    pub async fn has_store(&self) -> Result<bool> {
        let Some(address) = &self.shared else {
            return directory::exists(&self.directory.database());
        };
        let database = Database::postgres(address, 1);
        let has_store = tables::exist(&database)
            .await
            .with_context(|| format!("cannot reach {address}"))?;
        database.close().await;
        Ok(has_store)
    }

    /// Opens the store, sealed.
    ///
    /// # Errors
    /// Fails if there is no store or there are two, if it cannot be read, or if root opens another
    /// user's.
    pub async fn open_store(&self) -> Result<Store> {
        let path = self.directory.database();
        let has_file = self.local().has_store().await?;
        let name = path.display();
        match &self.shared {
            Some(address) if has_file => {
                bail!(
                    "{name} is a store too; move it into {address} with `picnicd migrate`, or if \
                     that has been done, move it away"
                )
            }
            Some(address) if !self.has_store().await? => {
                bail!(
                    "{address} has no store; check --database-url, or run `picnicd init`, \
                     `migrate` or `restore`"
                )
            }
            Some(address) => Store::open(Database::postgres(address, 2), Arc::new(SystemClock))
                .await
                .with_context(|| format!("cannot open {address}")),
            None if !has_file => bail!(
                "{name} is missing, so the directory has no store; check --data-dir and \
                 --database-url, or run `picnicd init` or `picnicd restore`"
            ),
            None => {
                // Whatever root wrote here would be closed to the server's user.
                let owner = path
                    .metadata()
                    .with_context(|| format!("cannot read {name}"))?
                    .uid();
                if rustix::process::geteuid().is_root() && owner != 0 {
                    bail!("{name} belongs to user {owner}; run picnicd as that user, not as root");
                }
                Store::open(Database::sqlite(&path), Arc::new(SystemClock))
                    .await
                    .with_context(|| format!("cannot open {name}"))
            }
        }
    }

    /// Returns the ledger, without connecting to it.
    ///
    /// # Errors
    /// Fails as [`Ledger::new`] does.
    pub fn ledger(&self) -> io::Result<Ledger> {
        Ledger::new(match &self.shared {
            Some(address) => Database::postgres(address, 3),
            None => Database::sqlite_ledger(&self.directory.ledger()),
        })
    }

    /// Checks that the ledger exists and can be used.
    ///
    /// # Errors
    /// Fails if it is missing, unreadable or from a later release.
    pub async fn check_ledger(&self, ledger: &Ledger) -> Result<()> {
        let path = self.directory.ledger();
        if self.shared.is_none() && !directory::exists(&path)? {
            bail!(
                "{} is missing; put it back, or run `picnicd restore`",
                path.display()
            );
        }
        let name = self
            .shared
            .as_ref()
            .map_or_else(|| path.display().to_string(), Address::to_string);
        ledger
            .check()
            .await
            .with_context(|| format!("cannot open {name}"))
    }

    /// Creates the ledger, unless there is one.
    ///
    /// # Errors
    /// Fails if it cannot be written, or is from a later release.
    pub async fn prepare_ledger(&self, ledger: &Ledger) -> Result<()> {
        if self.shared.is_none() {
            let path = self.directory.ledger();
            if !directory::exists(&path)? {
                directory::write(&path, b"")?;
            }
            ledger
                .prepare()
                .await
                .with_context(|| format!("cannot open {}", path.display()))?;
        }
        self.check_ledger(ledger).await
    }
}
