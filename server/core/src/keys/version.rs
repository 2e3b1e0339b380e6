//! One version of a key, and the checks before it is used.

use picnic_algorithms::{PrivateKey, PublicKey};
use picnic_audit::Event;
use picnic_store::{Record, Records, StoreError};

use super::records::{Key, KeyState, Version};
use crate::error::ApiError;
use crate::names::KeyName;
use crate::reason::ErrorReason;

/// One version, with its key.
pub(crate) struct KeyVersion {
    pub name: KeyName,
    pub key: Key,
    pub number: u32,
    pub version: Version,
}

impl KeyVersion {
    /// Loads the version `number`, or else the primary.
    pub fn load(records: &Records, name: &KeyName, number: Option<u32>) -> Result<Self, ApiError> {
        let key: Key = records.get_kept(name.as_str())?.ok_or_else(|| {
            let message = format!("no key is named \"{name}\"; list the keys, or create it");
            ApiError::new(ErrorReason::KeyNotFound, message)
        })?;
        let number = number.unwrap_or(key.primary);
        let version = records
            .get_kept(&Version::name(name.as_str(), number))?
            .ok_or_else(|| {
                let message = format!(
                    "key \"{name}\" has no version {number}; leave the version out to use the \
                     primary"
                );
                ApiError::new(ErrorReason::KeyVersionNotFound, message)
            })?;
        Ok(Self {
            name: name.clone(),
            key,
            number,
            version,
        })
    }

    pub fn state(&self) -> KeyState {
        self.version.state(&self.key)
    }

    pub fn enabled(self) -> Result<Self, ApiError> {
        self.require_undestroyed()?;
        let Self { name, number, .. } = &self;
        let message = match (self.key.disabled, self.version.disabled) {
            (false, false) => return Ok(self),
            (true, _) => format!("key \"{name}\" is disabled; enable it, or use another"),
            (false, true) => format!(
                "version {number} of key \"{name}\" is disabled; enable that version, or use \
                 another"
            ),
        };
        Err(ApiError::new(ErrorReason::KeyDisabled, message))
    }

    /// Fails if the secret is gone, or is going to be.
    pub fn require_undestroyed(&self) -> Result<(), ApiError> {
        let Self {
            name,
            number,
            version,
            ..
        } = self;
        let Some(time) = version.destroy_time else {
            return Ok(());
        };
        let (reason, fate) = match version.destroyed {
            true => (
                ErrorReason::KeyDestroyed,
                format!("was destroyed at {time:.0}; use another version or key"),
            ),
            false => (
                ErrorReason::KeyDestructionScheduled,
                format!("will be destroyed at {time:.0}; cancel that, or use another"),
            ),
        };
        Err(ApiError::new(
            reason,
            format!("version {number} of key \"{name}\" {fate}"),
        ))
    }

    pub fn private_key(&self, records: &Records) -> Result<PrivateKey, StoreError> {
        let name = self.version_name();
        let damaged = || StoreError::in_record(&Version::path(&name), "holds no usable key");
        let read = || {
            let key = PrivateKey::from_raw(self.key.algorithm, &records.secret::<Version>(&name)?);
            key.map_err(|_| damaged())
        };
        Ok(PrivateKey::clone(
            &*records
                .cached::<Version, _>(&name, read)?
                .ok_or_else(damaged)?,
        ))
    }

    pub fn public_key(&self) -> Result<PublicKey, StoreError> {
        PublicKey::from_raw(self.key.algorithm, &self.version.public_key).map_err(|_| {
            StoreError::in_record(&Version::path(&self.version_name()), "is malformed")
        })
    }

    /// Names this version in an audit record.
    pub fn describe(&self, event: &mut Event) {
        event.key = Some(self.name.to_string());
        event.key_version = Some(self.number);
        event.algorithm = Some(self.key.algorithm.name());
    }

    pub fn version_name(&self) -> String {
        Version::name(self.name.as_str(), self.number)
    }
}
