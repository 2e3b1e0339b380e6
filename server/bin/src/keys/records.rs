//! How keys are stored.

use std::collections::BTreeMap;

use jiff::Timestamp;
use picnic_algorithms::{Algorithm, Prehash};
use picnic_proto::v1::KeyState;
use picnic_store::{Draft, Record, RecordKind, StoreError};
use serde::{Deserialize, Serialize};

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Key {
    #[serde(with = "serde_with::As::<serde_with::DisplayFromStr>")]
    pub algorithm: Algorithm,
    #[serde(with = "serde_with::As::<Option<serde_with::DisplayFromStr>>")]
    pub prehash: Option<Prehash>,
    pub exportable: bool,
    pub created: Timestamp,
    pub primary: u32,
    pub latest: u32,
    pub disabled: bool,
    pub labels: Labels,
    /// A CA has taken it, or one of its versions.
    pub ca_only: bool,
}

impl Record for Key {
    const KIND: RecordKind = RecordKind::Key;
}

/// Its record's secret is the raw private key, until that is destroyed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    #[serde(with = "hex")]
    pub public_key: Vec<u8>,
    pub created: Timestamp,
    pub imported: bool,
    pub disabled: bool,
    pub destroy_time: Option<Timestamp>,
    pub destroyed: bool,
}

impl Record for Version {
    const KIND: RecordKind = RecordKind::Version;
}

impl Version {
    /// Padded, so that names sort as numbers do.
    pub fn name(key: &str, number: u32) -> String {
        format!("{key}/{number:010}")
    }

    pub fn split_name(name: &str) -> Result<(&str, u32), StoreError> {
        let parts =
            name.split_once('/').and_then(|(key, number)| Some((key, number.parse().ok()?)));
        parts.ok_or_else(|| StoreError::in_record(&Self::path(name), "is misnamed"))
    }

    pub fn state(&self, key: &Key) -> KeyState {
        match self {
            Self { destroyed: true, .. } => KeyState::Destroyed,
            Self { destroy_time: Some(_), .. } => KeyState::DestructionScheduled,
            _ if self.disabled || key.disabled => KeyState::Disabled,
            _ => KeyState::Enabled,
        }
    }

    /// Stores a change to a version that exists, and keeps its [`Destruction`] in step.
    pub fn update(&self, draft: &mut Draft, name: &str) -> Result<(), StoreError> {
        match self.destroy_time {
            Some(due) => draft.put(name, &Destruction { due }),
            None if draft.get::<Destruction>(name)?.is_some() => draft.remove::<Destruction>(name),
            None => (),
        }
        if self.destroyed {
            return draft.put_with_secret(name, self, None);
        }
        draft.put(name, self);
        Ok(())
    }
}

/// Has its version's name. It lasts until no trace of the secret is left in the database.
#[derive(Serialize, Deserialize)]
pub struct Destruction {
    pub due: Timestamp,
}

impl Record for Destruction {
    const KIND: RecordKind = RecordKind::Destruction;
}

/// Named for a keyed hash of a secret that has been, or could be, outside the server.
#[derive(Serialize, Deserialize)]
pub struct SecretUse {
    pub key: String,
    pub version: u32,
}

impl Record for SecretUse {
    const KIND: RecordKind = RecordKind::SecretUse;
}

/// Its record's secret is the key of those hashes, which outlasts master keys.
#[derive(Serialize, Deserialize)]
pub struct FingerprintKey {}

impl FingerprintKey {
    pub const NAME: &str = "secret-uses";
}

impl Record for FingerprintKey {
    const KIND: RecordKind = RecordKind::FingerprintKey;
}
