//! Destroying the versions whose time has come.

use std::time::Duration;

use jiff::Timestamp;
use picnic_audit::Event;
use picnic_store::{Draft, Records, StoreError};

use crate::ca::{KeyBinding, keep_followers_chains};
use crate::clock_watch::SETTLING_TIME;
use crate::error::ApiError;
use crate::keys::{Destruction, KeyVersion, Version};
use crate::names::KeyName;
use crate::vault::Vault;

/// Destroys the secrets whose time has come. A crash at any point leaves the rest for the next
/// call.
///
/// A wrong clock would destroy them early. So after a start or a jump, this waits until the clock
/// has run steadily for an hour, or for `min_delay` if that is shorter.
///
/// # Errors
/// Fails if the store is sealed or unavailable, or the audit log cannot be written.
pub async fn destroy_due(vault: &Vault, min_delay: Duration) -> Result<(), ApiError> {
    let time = vault.clock.read();
    let now = (time.steady_for >= SETTLING_TIME.min(min_delay)).then_some(time.now);
    let due = due(&*vault.store.read()?, now)?;
    if due.is_empty() {
        return Ok(());
    }
    for name in &due {
        // It may have been cancelled since the list was made.
        let destroy = |draft: &mut Draft, event: &mut Event| -> Result<(), ApiError> {
            let (key, number) = Version::split_name(name)?;
            let mut target = KeyVersion::load(draft, &KeyName::new(key)?, Some(number))?;
            target.describe(event);
            target.version.destroyed = target
                .version
                .destroy_time
                .is_some_and(|time| Some(time) <= now);
            if target.version.destroyed {
                let binding = KeyBinding {
                    name: key.to_owned(),
                    version: number,
                };
                keep_followers_chains(draft, &binding)?;
            } else {
                event.outcome = "CANCELLED";
            }
            Ok(target.version.update(draft, name)?)
        };
        if !vault.store.read()?.require::<Version>(name)?.destroyed {
            vault
                .change(Event::own("DestroyKeyVersion"), destroy)
                .await?;
        }
    }
    if vault.store.purge().await? != picnic_store::Purge::Done {
        return Ok(());
    }
    let forget = |draft: &mut Draft| -> Result<(), StoreError> {
        for name in &due {
            if draft.require::<Version>(name)?.destroyed {
                draft.remove::<Destruction>(name);
            }
        }
        Ok(())
    };
    Ok(vault.change_unlogged(forget).await?)
}

/// A version that is already destroyed is due whatever the time, to have its traces removed.
fn due(records: &Records, now: Option<Timestamp>) -> Result<Vec<String>, StoreError> {
    let mut names = Vec::new();
    for name in records.names::<Destruction>("", "") {
        if Some(records.require::<Destruction>(name)?.due) <= now
            || records.require::<Version>(name)?.destroyed
        {
            names.push(name.to_owned());
        }
    }
    Ok(names)
}
