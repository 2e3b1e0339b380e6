//! What a restore puts into a store.

use anyhow::{Result, bail};
use jiff::Timestamp;
use picnic_audit::{Anchor, Archived, Ended};
use picnic_store::backup::{Backup, DecryptedBackup};
use picnic_store::{Draft, Record, Records, StoreError};
use serde::Serialize;

use crate::auth::identities::Identity;
use crate::ca::records::{
    CompromisedKey, Credential, CrlState, ProfileText, Published, Revocation, Settings, under,
};
use crate::ca::revoke;
use crate::keys::{Destruction, Key, SecretUse, Version};
use crate::vault::Installation;

const WAY_OUT: &str = "restore the backup into an empty directory";

/// Fills a new store, whose master key must be the backup's. Its audit chains are new.
pub fn fill(draft: &mut Draft, backup: &DecryptedBackup) -> Result<()> {
    let of_chains = [Anchor::path(""), Archived::path(""), Ended::path("")];
    for (path, row) in backup
        .records
        .rows()
        .filter(|(path, _)| !of_chains.iter().any(|kind| path.starts_with(kind)))
    {
        draft.adopt(path, row, &backup.master)?;
    }
    for name in backup.records.names::<CrlState>("", "") {
        draft.put(name, &backup.records.require::<CrlState>(name)?.restored());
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
    pub cas: usize,
    pub revocations: u64,
    pub shut_out: usize,
}

/// Adds what a live store lacks, and shuts out what the backup knows to be destroyed or revoked.
/// The store keeps the records of its own destroyed keys and revoked identities, so those cannot
/// come back.
pub fn merge(draft: &mut Draft, backup: &DecryptedBackup) -> Result<Merged> {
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
        let Key { latest, ca_only, .. } = old.require(name)?;
        if let Some(live) =
            draft.get::<Key>(name)?.filter(|live| live.latest < latest || ca_only && !live.ca_only)
        {
            draft.put(
                name,
                &Key { latest: latest.max(live.latest), ca_only: ca_only || live.ca_only, ..live },
            );
        }
    }
    adopt_missing::<SecretUse>(draft, backup)?;
    let (cas, revocations) = merge_cas(draft, backup)?;
    Ok(Merged {
        cas,
        revocations,
        keys: adopt_missing::<Key>(draft, backup)?,
        versions: adopt_missing::<Version>(draft, backup)?,
        identities: adopt_missing::<Identity>(draft, backup)?,
        shut_out,
    })
}

/// Returns how many CAs and revocations were new. A CA that the store has keeps its settings,
/// certificate and profiles.
fn merge_cas(draft: &mut Draft, backup: &DecryptedBackup) -> Result<(usize, u64)> {
    let (old, mut cas, mut revocations) = (&backup.records, 0, 0);
    for name in old.names::<Settings>("", "") {
        let (theirs, prefix) = (old.require::<CrlState>(name)?, under(name, ""));
        let mut state = match draft.get::<Settings>(name)? {
            Some(live) if live.id != old.require::<Settings>(name)?.id => {
                bail!("the CA \"{name}\" is another one in this store; {WAY_OUT}")
            }
            Some(_) => draft.require(name)?,
            None => {
                cas += usize::from(adopt_if_missing::<Settings>(draft, backup, name)?);
                adopt_if_missing::<Credential>(draft, backup, name)?;
                adopt_if_missing::<Published>(draft, backup, name)?;
                for profile in old.names::<ProfileText>(&prefix, "") {
                    adopt_if_missing::<ProfileText>(draft, backup, profile)?;
                }
                CrlState { revocations: 0, ..theirs.restored() }
            }
        };
        if state.number < theirs.number {
            state = CrlState { number: theirs.number, ..state }.restored();
        }
        let before = state.revocations;
        for revoked in old.names::<Revocation>(&prefix, "") {
            state = revoke::apply(draft, revoked, old.require(revoked)?, state)?.1;
        }
        revocations += state.revocations - before;
        draft.put(name, &state);
    }
    adopt_missing::<CompromisedKey>(draft, backup)?;
    Ok((cas, revocations))
}

fn adopt_missing<R: Record>(draft: &mut Draft, backup: &DecryptedBackup) -> Result<usize> {
    backup
        .records
        .names::<R>("", "")
        .map(|name| adopt_if_missing::<R>(draft, backup, name).map(usize::from))
        .sum()
}

fn adopt_if_missing<R: Record>(
    draft: &mut Draft,
    backup: &DecryptedBackup,
    name: &str,
) -> Result<bool> {
    let path = R::path(name);
    let row = backup.records.row(&path).filter(|_| draft.row(&path).is_none());
    Ok(row.map(|row| draft.adopt(&path, row, &backup.master)).transpose()?.is_some())
}

/// Starts a backup of the records, and of the certificates of every CA among them.
pub fn start_backup(records: &Records, now: Timestamp) -> Result<Backup, StoreError> {
    let ca_id = |name| Ok(records.require::<Settings>(name)?.id);
    let ca_ids = records.names::<Settings>("", "").map(ca_id);
    Backup::new(records, ca_ids.collect::<Result<_, StoreError>>()?, now)
}
