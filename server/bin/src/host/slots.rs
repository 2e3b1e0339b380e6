//! `picnicd seal`

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use picnic_store::seal::{HostSeal, key_file, shares};
use picnic_store::{Purge, Secret, Slot, SlotKind};

use super::context::{Host, event, locate, say};
use crate::config::{HostOptions, SealCommand, StoreOptions};

const MAX_SLOTS: usize = 32;
/// A standby reports its progress every 10 seconds by default, and a replica may be reading a large
/// store.
const PURGE_TIMEOUT: Duration = Duration::from_secs(120);

pub async fn run(command: SealCommand) -> Result<()> {
    match command {
        SealCommand::List(options) => list(&options).await,
        SealCommand::AddKeyFile { file, host } => {
            Host::with(&host, async |host| {
                let id = add(host, SlotKind::KeyFile, &key_file::read_or_create(&file)?).await?;
                say(format!("Added slot {id}, which {} opens.", file.display()))
            })
            .await
        }
        SealCommand::AddShares {
            count,
            threshold,
            host,
        } => {
            Host::with(&host, async |host| {
                let secret = Secret::generate()?;
                let (kind, shares) = shares::split(&secret, threshold, count)?;
                // First, so that no slot is left whose shares nobody has.
                shares.iter().try_for_each(|share| say(&**share))?;
                let id = add(host, kind, &secret)
                    .await
                    .context("these shares open nothing")?;
                eprintln!(
                    "Added slot {id}. Any {threshold} of these {count} shares open the store, and \
                     its backups from now on. They are not shown again."
                );
                Ok(())
            })
            .await
        }
        SealCommand::AddToken(options) => add_token(&options).await,
        SealCommand::Remove { slot, host } => {
            Host::with(&host, async |host| {
                rotate(host, Some(&slot.trim().to_ascii_lowercase())).await
            })
            .await
        }
        SealCommand::Rotate(host) => Host::with(&host, async |host| rotate(host, None).await).await,
    }
}

async fn list(options: &StoreOptions) -> Result<()> {
    let mut slots = locate(options)?
        .0
        .open_store()
        .await?
        .read_unverified()
        .slots()?;
    slots.sort_by_key(|slot| slot.created);
    slots.iter().try_for_each(|slot| {
        say(format!(
            "{}  {:.0}  {}",
            slot.id(),
            slot.created,
            describe(&slot.kind)
        ))
    })
}

fn describe(kind: &SlotKind) -> String {
    match kind {
        SlotKind::KeyFile => "key file".to_owned(),
        SlotKind::Shares { threshold, digests } => {
            format!("{threshold} of {} shares", digests.len())
        }
        SlotKind::Token { key_label, .. } => format!("token key {key_label:?}"),
    }
}

/// The token's flags name the new slot here, so the key file or shares open the store.
async fn add_token(options: &HostOptions) -> Result<()> {
    let (location, seal) = locate(&options.store)?;
    let token = seal.token.clone().context(
        "name the token with --seal-token-module, --seal-token-label and --seal-token-pin-file",
    )?;
    let store = location.open_store().await?;
    let slots = store.read_unverified().slots()?;
    let opener = HostSeal {
        token: None,
        ..seal
    }
    .secret_or_shares(&slots, &options.shares)?;
    Host::unsealing(location, store, opener, async |host| {
        let secret = Secret::generate()?;
        let id = add(host, token.keep(&secret)?, &secret).await?;
        say(format!(
            "Added slot {id}, which the token {:?} opens.",
            token.label
        ))
    })
    .await
}

async fn add(host: &Host, kind: SlotKind, secret: &Secret) -> Result<String> {
    let added = host.vault.change(
        event("AddSealSlot").with("kind", describe(&kind)),
        |draft, event| {
            let slots = draft.slots()?;
            if let Ok((slot, _)) = Slot::open(&slots, secret) {
                bail!("it already opens slot {}", slot.id());
            } else if slots.len() >= MAX_SLOTS {
                bail!("a store has at most {MAX_SLOTS} slots; remove one");
            }
            let id = draft.add_slot(kind, secret)?;
            event.note("slot", &id);
            Ok(id)
        },
    );
    added.await
}

/// An earlier copy holds each slot's public key and pre-shared key, which are all that it takes to
/// wrap a master key to that slot. Only its holder can change them.
const REMOVAL_NOTICE: &str = "\
The removed slot opens nothing that is stored from now on.
With an earlier copy of the store, its holder can still read every key in that copy,
and can forge a store that the remaining slots open. If you fear that, replace them too.";

/// Whoever could open a slot may have kept the master key, so removing one replaces that too.
async fn rotate(host: &Host, removed: Option<&str>) -> Result<()> {
    let action = if removed.is_some() {
        "RemoveSealSlot"
    } else {
        "RotateMasterKey"
    };
    let rotated = host.vault.change(event(action), |draft, event| {
        if let Some(id) = removed {
            let slots = draft.slots()?;
            if slots.iter().all(|slot| slot.id() != id) {
                bail!("there is no slot {id:?}; see `picnicd seal list`");
            } else if Slot::open(&slots, &host.secret)?.0.id() == id {
                bail!(
                    "slot {id} is what opened the store just now; show that another works, with \
                     --shares, --seal-key-file or a token's flags"
                );
            }
            event.note("slot", id);
            draft.remove::<Slot>(id);
        }
        Ok(draft.rotate_master_key()?)
    });
    rotated.await?;
    purge(host).await?;
    say(
        "The store has a new master key. Earlier backups still open with the slots that they were \
         made with.",
    )?;
    if removed.is_some() {
        say(REMOVAL_NOTICE)?;
    }
    Ok(())
}

async fn purge(host: &Host) -> Result<()> {
    let left = "the master key was replaced, but the file may hold traces of the old one; run \
                `picnicd seal rotate`";
    let start = Instant::now();
    let mut has_told = false;
    while let Purge::HeldBackBy(holder) = host.vault.store.purge().await.context(left)? {
        if start.elapsed() > PURGE_TIMEOUT {
            bail!("{left} once PostgreSQL no longer keeps old rows for {holder}");
        }
        if !std::mem::replace(&mut has_told, true) {
            eprintln!("Waiting up to two minutes, since PostgreSQL keeps old rows for {holder}.");
        }
    }
    Ok(())
}
