//! `picnicd backup`

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use picnic_core::host::start_backup;
use picnic_store::directory;
use tokio::task::block_in_place;

use super::context::{Host, event, say};

pub async fn run(host: &Host, out: &Path) -> Result<()> {
    let mut backup = start_backup(&*host.vault.store.read()?, host.vault.store.now())?;
    host.vault.audit.record(event("CreateBackup")).await?;
    let runtime = tokio::runtime::Handle::current();
    let mut next = || {
        runtime
            .block_on(backup.next(&host.ledger))
            .map_err(io::Error::other)
    };
    block_in_place(|| {
        directory::write_with(out, |file| {
            while let Some(piece) = next()? {
                file.write_all(&piece)?;
            }
            Ok(())
        })
    })?;
    say(format!(
        "Wrote {}. The store's current slots open it.",
        out.display()
    ))
}
