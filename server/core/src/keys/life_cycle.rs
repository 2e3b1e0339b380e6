//! Enabling, disabling, and scheduling destruction.

use jiff::Timestamp;
use picnic_audit::Event;
use picnic_store::Draft;

use super::records::Version;
use super::version::KeyVersion;
use crate::error::ApiError;
use crate::names::KeyName;

#[derive(Clone, Copy)]
pub(super) enum Transition {
    Enable,
    Disable,
    ScheduleDestruction(Timestamp),
    CancelDestruction,
}

/// Applies a transition to the version `number`, or else to the whole key.
pub(super) fn apply_transition(
    draft: &mut Draft,
    event: &mut Event,
    name: &KeyName,
    number: Option<u32>,
    transition: Transition,
) -> Result<(), ApiError> {
    let mut target = KeyVersion::load(draft, name, number)?;
    let is_whole = number.is_none();
    event.key_version = number;
    let names: Vec<_> = match is_whole {
        true => draft
            .names::<Version>(&format!("{name}/"), "")
            .map(str::to_owned)
            .collect(),
        false => vec![target.version_name()],
    };
    let mut versions = Vec::new();
    for name in names {
        let version: Version = draft.require(&name)?;
        versions.extend((!version.destroyed).then_some((name, version)));
    }
    if matches!(transition, Transition::Enable) || versions.is_empty() {
        target.require_undestroyed()?;
    }

    if is_whole && !matches!(transition, Transition::CancelDestruction) {
        target.key.disabled = !matches!(transition, Transition::Enable);
        draft.put(name.as_str(), &target.key);
    }
    for (name, mut version) in versions {
        let before = (version.disabled, version.destroy_time);
        match transition {
            Transition::CancelDestruction => {
                let stays_disabled = is_whole && target.key.disabled;
                version.disabled |= version.destroy_time.take().is_some() && !stays_disabled;
            }
            Transition::ScheduleDestruction(time) => {
                version.disabled |= !is_whole;
                event.note("destroy_time", *version.destroy_time.get_or_insert(time));
            }
            Transition::Enable | Transition::Disable if is_whole => (),
            Transition::Enable | Transition::Disable => {
                version.disabled = matches!(transition, Transition::Disable)
            }
        }
        if before != (version.disabled, version.destroy_time) {
            version.update(draft, &name)?;
        }
    }
    Ok(())
}
