//! Creating and changing keys. Each operation returns the key as it is afterwards.

use std::sync::Arc;

use jiff::SignedDuration;
use picnic_algorithms::{Algorithm, Prehash};
use picnic_audit::Event;
use picnic_store::{Draft, Records};

use super::describe::KeyInfo;
use super::insert::{check_name_free, insert_key, insert_version};
use super::labels::{check_labels, with_labels};
use super::life_cycle::{Transition, apply_transition};
use super::material::KeyMaterial;
use super::records::{Key, Labels};
use super::version::KeyVersion;
use crate::access::{Authorization, Authorized};
use crate::actions::ManageKey;
use crate::approvals::{Details, Guard, guarded_by, require};
use crate::error::ApiError;
use crate::names::KeyName;
use crate::reason::ErrorReason;
use crate::tasks::ComputePool;

/// The longest time from scheduling a destruction to carrying it out.
pub const MAX_DESTRUCTION_DELAY_SECONDS: u32 = 365 * 86_400;
const DEFAULT_DESTRUCTION_DELAY: SignedDuration = SignedDuration::from_hours(30 * 24);

/// What a new key is to be.
pub struct KeySpec {
    /// The signature algorithm.
    pub algorithm: Algorithm,
    /// The hash whose digests it signs, if it does not sign messages.
    pub prehash: Option<Prehash>,
    /// Whether its secrets may ever leave the server.
    pub exportable: bool,
    /// Its labels.
    pub labels: Labels,
}

/// The operations on keys that need more than the store.
pub struct Keys {
    pub(super) compute: Arc<ComputePool>,
    min_destruction_delay: SignedDuration,
}

impl Keys {
    /// No destruction can be scheduled for sooner than `min_destruction_delay`.
    pub fn new(compute: Arc<ComputePool>, min_destruction_delay: SignedDuration) -> Self {
        Self {
            compute,
            min_destruction_delay,
        }
    }

    /// Generates a key.
    ///
    /// # Errors
    /// Fails if the name is taken, the algorithm leaks its key, the prehash is too weak for it, or
    /// a label is malformed.
    pub async fn create(
        &self,
        proof: &Authorized<ManageKey>,
        spec: KeySpec,
    ) -> Result<KeyInfo, ApiError> {
        let KeySpec {
            algorithm,
            prehash,
            exportable,
            labels,
        } = spec;
        check_labels(&labels)?;
        check_name_free(&*proof.records()?, proof.name())?;
        // A rule on a name that no key has yet is that of a CA.
        let details = Details::of("create-key")
            .with("algorithm", algorithm)
            .with_each("prehash", prehash)
            .with("exportable", exportable);
        approve_managing(proof, with_labels(details, &labels)).await?;
        let material = self
            .compute
            .run(proof.caller(), move || {
                KeyMaterial::generate(algorithm, prehash)
            })
            .await?;
        change_key(proof, move |draft, event, name| {
            let key = material.new_key(exportable, labels, draft.now());
            insert_key(draft, event, name, key, &material)
        })
        .await
    }

    /// Generates another version, which becomes the primary if `make_primary` is set.
    ///
    /// # Errors
    /// Fails if no key has this name.
    pub async fn rotate(
        &self,
        proof: &Authorized<ManageKey>,
        make_primary: bool,
    ) -> Result<KeyInfo, ApiError> {
        let Key {
            algorithm, prehash, ..
        } = KeyVersion::load(&*proof.records()?, proof.name(), None)?.key;
        approve_managing(proof, Details::of("rotate").with("primary", make_primary)).await?;
        let material = self
            .compute
            .run(proof.caller(), move || {
                KeyMaterial::generate(algorithm, prehash)
            })
            .await?;
        change_key(proof, move |draft, event, name| {
            let key = KeyVersion::load(draft, name, None)?.key;
            insert_version(draft, event, name, key, &material, make_primary)
        })
        .await
    }

    /// Disables a version, or else the whole key, and has it destroyed after `delay`, by default 30
    /// days.
    ///
    /// # Errors
    /// Fails if there is no such key or version, it is already destroyed, or the delay is out of
    /// range.
    pub async fn schedule_destruction(
        &self,
        proof: &Authorized<ManageKey>,
        number: Option<u32>,
        delay: Option<SignedDuration>,
    ) -> Result<KeyInfo, ApiError> {
        let least = self.min_destruction_delay;
        let most = SignedDuration::from_secs(MAX_DESTRUCTION_DELAY_SECONDS.into());
        let delay = delay.unwrap_or(DEFAULT_DESTRUCTION_DELAY.max(least));
        if !(least..=most).contains(&delay) {
            return Err(ApiError::invalid(format!(
                "the delay must be from {} seconds to 365 days; the key can be disabled at once",
                least.as_secs()
            )));
        }
        KeyVersion::load(&*proof.records()?, proof.name(), number)?;
        let details = of_versions("destroy", number).with("after", format_args!("{delay:#}"));
        require(
            proof,
            [Guard::key(proof.name(), guarded_by::DESTROYING)],
            details,
        )
        .await?;
        // A clock that has jumped back must not shorten the delay.
        change_state(
            proof,
            number,
            Transition::ScheduleDestruction(proof.watched_time().latest() + delay),
        )
        .await
    }
}

/// Removes the labels in `remove`, and then sets those in `set`.
///
/// # Errors
/// Fails if no key has this name, a label is malformed, or there would be too many.
pub async fn update_labels(
    proof: &Authorized<ManageKey>,
    set: Labels,
    remove: Vec<String>,
) -> Result<KeyInfo, ApiError> {
    let details = Details::of("label").with_each("remove_label", &remove);
    approve_managing(proof, with_labels(details, &set)).await?;
    change_key(proof, move |draft, event, name| {
        let mut key = KeyVersion::load(draft, name, None)?.key;
        for label in &remove {
            key.labels.remove(label);
        }
        key.labels.extend(set);
        check_labels(&key.labels)?;
        event.note("labels", &key.labels);
        draft.put(name.as_str(), &key);
        Ok(())
    })
    .await
}

/// Makes a version the one that signs by default.
///
/// # Errors
/// Fails if there is no such key or version, or the version is disabled or destroyed.
pub async fn set_primary(proof: &Authorized<ManageKey>, number: u32) -> Result<KeyInfo, ApiError> {
    approve_managing(proof, of_versions("set-primary", Some(number))).await?;
    change_key(proof, move |draft, event, name| {
        let mut target = KeyVersion::load(draft, name, Some(number))?;
        target.require_undestroyed()?;
        if target.version.disabled {
            let message = format!(
                "version {number} of key \"{name}\" is disabled; enable that version first"
            );
            return Err(ApiError::new(ErrorReason::KeyDisabled, message));
        }
        target.key.primary = number;
        draft.put(name.as_str(), &target.key);
        target.describe(event);
        Ok(())
    })
    .await
}

/// Enables a version, or else the whole key.
///
/// # Errors
/// Fails if there is no such key or version, or it is destroyed or about to be.
pub async fn enable(
    proof: &Authorized<ManageKey>,
    number: Option<u32>,
) -> Result<KeyInfo, ApiError> {
    approve_managing(proof, of_versions("enable", number)).await?;
    change_state(proof, number, Transition::Enable).await
}

/// Disables a version, or else the whole key. That also stops signatures that are queued.
///
/// # Errors
/// Fails if there is no such key or version, or it is destroyed.
pub async fn disable(
    proof: &Authorized<ManageKey>,
    number: Option<u32>,
) -> Result<KeyInfo, ApiError> {
    change_state(proof, number, Transition::Disable).await
}

/// Cancels the destruction of a version, or else of the whole key. It stays disabled.
///
/// # Errors
/// Fails if there is no such key or version, or it is already destroyed.
pub async fn cancel_destruction(
    proof: &Authorized<ManageKey>,
    number: Option<u32>,
) -> Result<KeyInfo, ApiError> {
    approve_managing(proof, of_versions("cancel-destroy", number)).await?;
    change_state(proof, number, Transition::CancelDestruction).await
}

async fn approve_managing(proof: &Authorized<ManageKey>, details: Details) -> Result<(), ApiError> {
    let guard = Guard::key(proof.name(), guarded_by::MANAGING);
    require(proof, [guard], details).await.map(drop)
}

fn of_versions(action: &str, number: Option<u32>) -> Details {
    let versions = number.map_or("all".to_owned(), |number| number.to_string());
    Details::of(action).with("version", versions)
}

async fn change_state(
    proof: &Authorized<ManageKey>,
    number: Option<u32>,
    transition: Transition,
) -> Result<KeyInfo, ApiError> {
    change_key(proof, move |draft, event, name| {
        apply_transition(draft, event, name, number, transition)
    })
    .await
}

pub(super) async fn change_key(
    proof: &Authorized<ManageKey>,
    plan: impl FnOnce(&mut Draft, &mut Event, &KeyName) -> Result<(), ApiError> + Send + 'static,
) -> Result<KeyInfo, ApiError> {
    let describe = |records: &Records, proof: &Authorization| KeyInfo::load(records, proof.name());
    proof
        .change_and_read(
            |draft, event, proof| plan(draft, event, proof.name()),
            describe,
        )
        .await
}
