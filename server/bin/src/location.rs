//! Where the store, the ledger and the log are: in the data directory, or in a shared database.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::config::StoreOptions;
use crate::database::{Address, Database};
use crate::directory::{self, Directory};
use crate::store::{self, Ledger, Store};

#[derive(Clone)]
pub struct Location {
    pub directory: Directory,
    pub shared: Option<Address>,
}

impl Location {
    /// `patience` is the longest wait for a shared database.
    pub fn new(options: &StoreOptions, patience: Duration) -> Result<Self> {
        let address =
            |url: &str| Address::new(url, options.database_password_file.clone(), patience);
        Ok(Self {
            directory: Directory::new(&options.data_dir)?,
            shared: options.database_url.as_deref().map(address),
        })
    }

    /// The data directory alone.
    pub fn local(&self) -> Self {
        Self { directory: self.directory.clone(), shared: None }
    }

    pub async fn has_store(&self) -> Result<bool> {
        let Some(address) = &self.shared else {
            return directory::exists(&self.directory.database());
        };
        let database = Database::postgres(address, 1);
        let has_store =
            store::exist(&database).await.with_context(|| format!("cannot reach {address}"))?;
        database.close().await;
        Ok(has_store)
    }

    /// Opens the store, sealed.
    pub async fn open_store(&self) -> Result<Store> {
        let (path, has_file) = (self.directory.database(), self.local().has_store().await?);
        let name = path.display();
        match &self.shared {
            Some(address) if has_file => {
                bail!(
                    "{name} is a store too; move it into {address} with `picnicd migrate`, or if that has been done, move it away"
                )
            }
            Some(address) if !self.has_store().await? => {
                bail!(
                    "{address} has no store; check --database-url, or run `picnicd init`, `migrate` or `restore`"
                )
            }
            Some(address) => Store::open(Database::postgres(address, 2))
                .await
                .with_context(|| format!("cannot open {address}")),
            None if !has_file => bail!(
                "{name} is missing, so the directory has no store; check --data-dir and --database-url, or run `picnicd init` or `picnicd restore`"
            ),
            None => {
                // Whatever root wrote here would be closed to the server's user.
                let owner = path.metadata().with_context(|| format!("cannot read {name}"))?.uid();
                if rustix::process::geteuid().is_root() && owner != 0 {
                    bail!("{name} belongs to user {owner}; run picnicd as that user, not as root");
                }
                Store::open(Database::sqlite(&path))
                    .await
                    .with_context(|| format!("cannot open {name}"))
            }
        }
    }

    pub fn ledger(&self) -> Ledger {
        Ledger::new(match &self.shared {
            Some(address) => Database::postgres(address, 3),
            None => Database::sqlite(&self.directory.ledger()),
        })
    }

    pub async fn check_ledger(&self, ledger: &Ledger) -> Result<()> {
        let path = self.directory.ledger();
        if self.shared.is_none() && !directory::exists(&path)? {
            bail!("{} is missing; put it back, or run `picnicd restore`", path.display());
        }
        let name =
            self.shared.as_ref().map_or_else(|| path.display().to_string(), Address::to_string);
        ledger.check().await.with_context(|| format!("cannot open {name}"))
    }

    /// Makes the ledger, unless there is one.
    pub async fn prepare_ledger(&self, ledger: &Ledger) -> Result<()> {
        if self.shared.is_none() {
            let path = self.directory.ledger();
            if !directory::exists(&path)? {
                directory::write(&path, b"")?;
            }
            ledger.prepare().await.with_context(|| format!("cannot open {}", path.display()))?;
        }
        self.check_ledger(ledger).await
    }
}
