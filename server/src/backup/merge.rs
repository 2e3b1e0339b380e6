//! What a restore puts into a store.

use anyhow::{Result, bail};
use serde::Serialize;

use super::Opened;
use crate::audit::{Anchor, Archived};
use crate::auth::Identity;
use crate::keys::{Destruction, Key, SecretUse, Version};
use crate::store::{Draft, Record};
use crate::vault::Installation;

/// Fills a new store, whose master key must be the backup's. Its audit chains are new.
pub fn fill(draft: &mut Draft, backup: &Opened) -> Result<()> {
    let of_chains = [Anchor::path(""), Archived::path("")];
    for (path, row) in backup
        .records
        .rows()
        .filter(|(path, _)| !of_chains.iter().any(|kind| path.starts_with(kind)))
    {
        draft.adopt(path, row, &backup.master)?;
    }
    let mut installation = Installation::of(&backup.records)?;
    getrandom::fill(&mut installation.id)?;
    draft.put(Installation::NAME, &installation);
    Ok(())
}

#[derive(Default, Serialize)]
pub struct Merged {
    pub keys: usize,
    pub versions: usize,
    pub identities: usize,
    pub shut_out: usize,
}

/// Adds what a live store lacks, and shuts out what the backup knows to be destroyed or revoked.
/// The store keeps the records of its own destroyed keys and revoked identities, so those cannot
/// come back.
pub fn merge(draft: &mut Draft, backup: &Opened) -> Result<Merged> {
    const WAY_OUT: &str = "restore the backup into an empty directory";
    let (old, mut shut_out) = (&backup.records, 0);
    if Installation::of(old)?.store_id != Installation::of(draft)?.store_id {
        bail!("it is of another store; {WAY_OUT}");
    }
    for name in old.names::<Version>("", "") {
        let version: Version = old.require(name)?;
        match draft.get::<Version>(name)? {
            // A destruction that the store has since cancelled or finished does not come back.
            None => _ = adopt_if_missing::<Destruction>(draft, backup, name)?,
            Some(live) if live.public_key != version.public_key => {
                let (key, number) = Version::split_name(name)?;
                bail!(
                    "version {number} of key \"{key}\" is another key pair in this store; {WAY_OUT}"
                );
            }
            Some(live) if version.destroyed && !live.destroyed && !live.disabled => {
                draft.put(name, &Version { disabled: true, ..live });
                shut_out += 1;
            }
            Some(_) => (),
        }
    }
    for name in old.names::<SecretUse>("", "") {
        let SecretUse { key, version } = old.require(name)?;
        if draft.get::<SecretUse>(name)?.is_some()
            && draft.get::<Version>(&Version::name(&key, version))?.is_none()
        {
            bail!("this store has the secret of key \"{key}\" in another key; {WAY_OUT}");
        }
    }
    for name in old.names::<Identity>("", "") {
        let revoked = old.require::<Identity>(name)?.revoked;
        if let Some(live) =
            draft.get::<Identity>(name)?.filter(|live| live.revoked.is_none() && revoked.is_some())
        {
            draft.put(name, &Identity { revoked, ..live });
            shut_out += 1;
        }
    }
    for name in old.names::<Key>("", "") {
        let latest = old.require::<Key>(name)?.latest;
        if let Some(live) = draft.get::<Key>(name)?.filter(|live| live.latest < latest) {
            draft.put(name, &Key { latest, ..live });
        }
    }
    adopt_missing::<SecretUse>(draft, backup)?;
    Ok(Merged {
        keys: adopt_missing::<Key>(draft, backup)?,
        versions: adopt_missing::<Version>(draft, backup)?,
        identities: adopt_missing::<Identity>(draft, backup)?,
        shut_out,
    })
}

fn adopt_missing<R: Record>(draft: &mut Draft, backup: &Opened) -> Result<usize> {
    backup
        .records
        .names::<R>("", "")
        .map(|name| adopt_if_missing::<R>(draft, backup, name).map(usize::from))
        .sum()
}

fn adopt_if_missing<R: Record>(draft: &mut Draft, backup: &Opened, name: &str) -> Result<bool> {
    let path = R::path(name);
    let row = backup.records.row(&path).filter(|_| draft.row(&path).is_none());
    Ok(row.map(|row| draft.adopt(&path, row, &backup.master)).transpose()?.is_some())
}
