//! How keys are stored.

use std::collections::BTreeMap;

use jiff::Timestamp;
use picnic_algorithms::{Algorithm, Prehash};
use picnic_store::{Draft, Record, RecordKind, StoreError};
use serde::{Deserialize, Serialize};

/// The names and values that people attach to a key.
pub type Labels = BTreeMap<String, String>;

/// Whether a version can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyState {
    /// It signs and verifies.
    Enabled,
    /// It, or its key, is turned off until it is enabled again.
    Disabled,
    /// It will be destroyed, unless that is cancelled.
    DestructionScheduled,
    /// Its secret is gone.
    Destroyed,
}

/// What the versions of a named key have in common.
#[derive(Clone, Serialize, Deserialize)]
pub struct Key {
    /// The signature algorithm.
    #[serde(with = "serde_with::As::<serde_with::DisplayFromStr>")]
    pub algorithm: Algorithm,
    /// The hash whose digests it signs, if it does not sign messages.
    #[serde(with = "serde_with::As::<Option<serde_with::DisplayFromStr>>")]
    pub prehash: Option<Prehash>,
    /// Whether its secrets may leave the server.
    pub exportable: bool,
    /// When it was created.
    pub created: Timestamp,
    /// The version that signs unless another is asked for.
    pub primary: u32,
    /// The highest version number.
    pub latest: u32,
    /// Whether every version is turned off.
    pub disabled: bool,
    /// Its labels.
    pub labels: Labels,
    /// Whether it signs only for a CA.
    pub ca_only: bool,
}

impl Record for Key {
    const KIND: RecordKind = RecordKind::Key;

    /// The first release would take an RSA key for damage.
    fn format(&self) -> u32 {
        if matches!(self.algorithm, Algorithm::Rsa(..)) {
            2
        } else {
            1
        }
    }
}

/// One key pair. Its record's secret is the raw private key, until that is destroyed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    /// The raw public key.
    #[serde(with = "hex")]
    pub public_key: Vec<u8>,
    /// When it was generated or imported.
    pub created: Timestamp,
    /// Whether its secret came from outside.
    pub imported: bool,
    /// Whether it is turned off.
    pub disabled: bool,
    /// When it will be, or was, destroyed.
    pub destroy_time: Option<Timestamp>,
    /// Whether its secret is gone.
    pub destroyed: bool,
}

impl Record for Version {
    const KIND: RecordKind = RecordKind::Version;
}

impl Version {
    /// Padded, so that names sort as numbers do.
    pub(crate) fn name(key: &str, number: u32) -> String {
        format!("{key}/{number:010}")
    }

    pub(crate) fn split_name(name: &str) -> Result<(&str, u32), StoreError> {
        let parts = name
            .split_once('/')
            .and_then(|(key, number)| Some((key, number.parse().ok()?)));
        parts.ok_or_else(|| StoreError::in_record(&Self::path(name), "is misnamed"))
    }

    pub(crate) fn state(&self, key: &Key) -> KeyState {
        match self {
            Self {
                destroyed: true, ..
            } => KeyState::Destroyed,
            Self {
                destroy_time: Some(_),
                ..
            } => KeyState::DestructionScheduled,
            _ if self.disabled || key.disabled => KeyState::Disabled,
            _ => KeyState::Enabled,
        }
    }

    /// Stores a change to a version that exists, and keeps its [`Destruction`] in step.
    pub(crate) fn update(&self, draft: &mut Draft, name: &str) -> Result<(), StoreError> {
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

/// Marks the version of the same name as due, until no trace of its secret is left in the database.
#[derive(Serialize, Deserialize)]
pub(crate) struct Destruction {
    pub due: Timestamp,
}

impl Record for Destruction {
    const KIND: RecordKind = RecordKind::Destruction;
}

/// The version that has a secret which has been, or could be, outside the server. It is named for a
/// keyed hash of that secret.
#[derive(Serialize, Deserialize)]
pub(crate) struct SecretUse {
    pub key: String,
    pub version: u32,
}

impl Record for SecretUse {
    const KIND: RecordKind = RecordKind::SecretUse;
}

/// Named for a key that came in as a CA's. That CA may be elsewhere, so deleting one here never
/// frees the key.
#[derive(Serialize, Deserialize)]
pub(crate) struct KeyReservation {}

impl Record for KeyReservation {
    const KIND: RecordKind = RecordKind::KeyReservation;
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
