//! Enabling, disabling and destroying. Version zero means the whole key.

use jiff::Timestamp;
use picnic_audit::Event;
use picnic_proto::v1::ErrorReason;
use picnic_store::{Draft, Records, StoreError};

use super::Found;
use super::records::{Destruction, Version};
use crate::error::ApiError;
use crate::names::KeyName;
use crate::vault::Vault;

#[derive(Clone, Copy)]
pub enum Step {
    Enable,
    Disable,
    ScheduleDestruction(Timestamp),
    CancelDestruction,
}

pub fn take(
    draft: &mut Draft,
    event: &mut Event,
    name: &KeyName,
    number: u32,
    step: Step,
) -> Result<(), ApiError> {
    let mut found = Found::new(draft, name, number)?;
    let is_whole = number == 0;
    event.key_version = (!is_whole).then_some(number);
    let names: Vec<_> = match is_whole {
        true => draft.names::<Version>(&format!("{name}/"), "").map(str::to_owned).collect(),
        false => vec![found.version_name()],
    };
    let mut versions = Vec::new();
    for name in names {
        let version: Version = draft.require(&name)?;
        versions.extend((!version.destroyed).then_some((name, version)));
    }
    if matches!(step, Step::Enable) || versions.is_empty() {
        found.require_undestroyed()?;
    }

    if is_whole && !matches!(step, Step::CancelDestruction) {
        found.key.disabled = !matches!(step, Step::Enable);
        draft.put(name.as_str(), &found.key);
    }
    for (name, mut version) in versions {
        let before = (version.disabled, version.destroy_time);
        match step {
            Step::CancelDestruction => {
                let stays_disabled = is_whole && found.key.disabled;
                version.disabled |= version.destroy_time.take().is_some() && !stays_disabled;
            }
            Step::ScheduleDestruction(time) => {
                version.disabled |= !is_whole;
                event.note("destroy_time", *version.destroy_time.get_or_insert(time));
            }
            Step::Enable | Step::Disable if is_whole => (),
            Step::Enable | Step::Disable => version.disabled = matches!(step, Step::Disable),
        }
        if before != (version.disabled, version.destroy_time) {
            version.update(draft, &name)?;
        }
    }
    Ok(())
}

pub fn set_primary(
    draft: &mut Draft,
    event: &mut Event,
    name: &KeyName,
    number: u32,
) -> Result<(), ApiError> {
    if number == 0 {
        return Err(ApiError::invalid("the request names no version; set key_version"));
    }
    let mut found = Found::new(draft, name, number)?;
    found.require_undestroyed()?;
    if found.version.disabled {
        let message =
            format!("version {number} of key \"{name}\" is disabled; enable that version first");
        return Err(ApiError::new(ErrorReason::KeyDisabled, message));
    }
    found.key.primary = number;
    draft.put(name.as_str(), &found.key);
    found.describe(event);
    Ok(())
}

/// Destroys the secrets whose time has come. A crash at any point leaves the rest for the next call.
pub async fn destroy_due(vault: &Vault) -> Result<(), ApiError> {
    let due = due(&*vault.store.read()?)?;
    if due.is_empty() {
        return Ok(());
    }
    for name in &due {
        // It may have been cancelled since the list was made.
        let destroy = |draft: &mut Draft, event: &mut Event| -> Result<(), ApiError> {
            let (key, number) = Version::split_name(name)?;
            let mut found = Found::new(draft, &KeyName::new(key)?, number)?;
            found.describe(event);
            found.version.destroyed =
                found.version.destroy_time.is_some_and(|time| time <= Timestamp::now());
            if !found.version.destroyed {
                event.outcome = "CANCELLED";
            }
            Ok(found.version.update(draft, name)?)
        };
        if !vault.store.read()?.require::<Version>(name)?.destroyed {
            vault.change(Event::own("DestroyKeyVersion"), destroy).await?;
        }
    }
    if !vault.store.purge().await? {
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
    Ok(vault.keep(forget).await?)
}

fn due(records: &Records) -> Result<Vec<String>, StoreError> {
    let (now, mut names) = (Timestamp::now(), Vec::new());
    for name in records.names::<Destruction>("", "") {
        if records.require::<Destruction>(name)?.due <= now {
            names.push(name.to_owned());
        }
    }
    Ok(names)
}
