//! The calls that manage keys.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use picnic_proto::v1;

use crate::replies::{present, time};
use crate::retry::rpc;
use crate::{Client, Error, KeyRef};

/// A key on the server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Key {
    /// The name that calls use.
    pub name: String,
    /// Its algorithm.
    pub algorithm: String,
    /// The version that calls use when they name none.
    pub primary_version: u32,
    /// The newest version.
    pub latest_version: u32,
    /// The state of the primary version.
    pub state: KeyState,
    /// The hash whose digests it signs, if it does not sign messages.
    pub prehash: Option<String>,
    /// Whether its private key can be exported.
    pub exportable: bool,
    /// Whether a CA has taken it, so that it signs nothing else.
    pub ca_only: bool,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// When it was created.
    pub create_time: SystemTime,
}

impl Key {
    fn new(reply: Option<v1::Key>) -> Result<Self, Error> {
        let reply = reply.ok_or_else(Error::malformed_reply)?;
        let state = KeyState::new(reply.state());
        let v1::Key {
            name,
            algorithm,
            primary_version,
            latest_version,
            prehash,
            exportable,
            ca_only,
            labels,
            create_time,
            ..
        } = reply;
        let prehash = present(prehash);
        let labels = labels.into_iter().collect();
        Ok(Self {
            name,
            algorithm,
            primary_version,
            latest_version,
            state,
            prehash,
            exportable,
            ca_only,
            labels,
            create_time: time(create_time)?,
        })
    }
}

/// One key pair of a key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyVersion {
    /// Its number.
    pub key_version: u32,
    /// Whether it can be used.
    pub state: KeyState,
    /// When it was generated or imported.
    pub create_time: SystemTime,
    /// When it will be destroyed, or was.
    pub destroy_time: Option<SystemTime>,
    /// Whether it was made elsewhere.
    pub imported: bool,
}

impl KeyVersion {
    fn new(reply: v1::KeyVersion) -> Result<Self, Error> {
        let v1::KeyVersion {
            key_version,
            imported,
            ..
        } = reply;
        let state = KeyState::new(reply.state());
        let create_time = time(reply.create_time)?;
        Ok(Self {
            key_version,
            state,
            create_time,
            destroy_time: time(reply.destroy_time).ok(),
            imported,
        })
    }
}

/// Whether a version can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyState {
    /// It signs and verifies.
    Enabled,
    /// It does not, until it is enabled.
    Disabled,
    /// It does not, and will be destroyed unless that is cancelled.
    DestructionScheduled,
    /// Its secret is gone.
    Destroyed,
    /// A state from a later release.
    Unknown,
}

impl KeyState {
    fn new(state: v1::KeyState) -> Self {
        match state {
            v1::KeyState::Enabled => Self::Enabled,
            v1::KeyState::Disabled => Self::Disabled,
            v1::KeyState::DestructionScheduled => Self::DestructionScheduled,
            v1::KeyState::Destroyed => Self::Destroyed,
            v1::KeyState::Unspecified => Self::Unknown,
        }
    }

    /// Returns the state's name, such as `destruction-scheduled`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Enabled => "enabled",
            Self::Disabled => "disabled",
            Self::DestructionScheduled => "destruction-scheduled",
            Self::Destroyed => "destroyed",
            Self::Unknown => "unknown",
        }
    }
}

/// What a new key can be given beside its name and algorithm.
#[derive(Clone, Debug, Default)]
pub struct KeyOptions {
    exportable: bool,
    labels: BTreeMap<String, String>,
}

impl KeyOptions {
    /// Sets whether its private key may ever be exported.
    #[must_use]
    pub fn exportable(self, exportable: bool) -> Self {
        Self { exportable, ..self }
    }

    /// Adds a label.
    #[must_use]
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(name.into(), value.into());
        self
    }
}

impl Client {
    /// Has the server generate a key that signs messages.
    ///
    /// # Errors
    /// Fails if the name is taken or malformed, or the algorithm is unknown or leaks its key.
    pub async fn create_key(&self, name: &str, algorithm: &str) -> Result<Key, Error> {
        self.create_key_with(name, algorithm, None, KeyOptions::default())
            .await
    }

    /// Has the server generate a key. With a `prehash` such as `sha512`, it signs digests.
    ///
    /// Except with ECDSA and RSA, a digest is signed as a plain message. That is not HashML-DSA,
    /// HashSLH-DSA or Ed25519ph. To verify it elsewhere, pass the output of `openssl dgst -binary`
    /// to `openssl pkeyutl -verify -rawin`.
    ///
    /// # Errors
    /// Fails as [`Client::create_key`] does, or if the prehash or a label is not allowed.
    pub async fn create_key_with(
        &self,
        name: &str,
        algorithm: &str,
        prehash: Option<&str>,
        options: KeyOptions,
    ) -> Result<Key, Error> {
        let request = v1::CreateKeyRequest {
            name: name.into(),
            algorithm: algorithm.into(),
            prehash: prehash.unwrap_or_default().into(),
            exportable: options.exportable,
            labels: options.labels.into_iter().collect(),
        };
        Key::new(rpc!(self.keys.create_key, Once, request).await?.key)
    }

    /// Describes one key.
    ///
    /// # Errors
    /// Fails if there is no such key.
    pub async fn get_key(&self, name: &str) -> Result<Key, Error> {
        let request = v1::GetKeyRequest { name: name.into() };
        Key::new(rpc!(self.keys.get_key, Repeatable, request).await?.key)
    }

    /// Describes every key that the caller may see, in the order of their names.
    ///
    /// # Errors
    /// Fails for the [reasons that every call shares](crate#errors).
    pub async fn list_keys(&self) -> Result<Vec<Key>, Error> {
        self.find_keys("", &[]).await
    }

    /// Describes the keys whose names have a prefix, and that have all of some labels.
    ///
    /// # Errors
    /// Fails for the [reasons that every call shares](crate#errors).
    pub async fn find_keys(
        &self,
        prefix: &str,
        labels: &[(&str, &str)],
    ) -> Result<Vec<Key>, Error> {
        let pages = self.all_pages(|page_token| async move {
            let request = v1::ListKeysRequest {
                page_size: 0,
                page_token,
                prefix: prefix.into(),
                labels: owned(labels),
            };
            rpc!(self.keys.list_keys, Repeatable, request)
                .await
                .map(|page| (page.keys, page.next_page_token))
        });
        pages.await?.into_iter().map(Some).map(Key::new).collect()
    }

    /// Describes a key's versions, oldest first.
    ///
    /// # Errors
    /// Fails if there is no such key.
    pub async fn list_key_versions(&self, name: &str) -> Result<Vec<KeyVersion>, Error> {
        let pages = self.all_pages(|page_token| async move {
            let request = v1::ListKeyVersionsRequest {
                name: name.into(),
                page_size: 0,
                page_token,
            };
            rpc!(self.keys.list_key_versions, Repeatable, request)
                .await
                .map(|page| (page.versions, page.next_page_token))
        });
        pages.await?.into_iter().map(KeyVersion::new).collect()
    }

    /// Sets and removes labels, and leaves the others.
    ///
    /// # Errors
    /// Fails if there is no such key, or a label is malformed or over a limit.
    pub async fn update_key_labels(
        &self,
        name: &str,
        set: &[(&str, &str)],
        remove: &[&str],
    ) -> Result<Key, Error> {
        let remove = remove.iter().map(|&label| label.into()).collect();
        let request = v1::UpdateKeyLabelsRequest {
            name: name.into(),
            labels: owned(set),
            remove,
        };
        Key::new(
            rpc!(self.keys.update_key_labels, Repeatable, request)
                .await?
                .key,
        )
    }

    /// Generates another version, and makes it the primary.
    ///
    /// # Errors
    /// Fails if there is no such key.
    pub async fn rotate_key(&self, name: &str) -> Result<Key, Error> {
        self.rotate(name, false).await
    }

    /// Generates another version, and leaves the primary.
    ///
    /// # Errors
    /// Fails if there is no such key.
    pub async fn add_key_version(&self, name: &str) -> Result<Key, Error> {
        self.rotate(name, true).await
    }

    async fn rotate(&self, name: &str, keep_primary: bool) -> Result<Key, Error> {
        let request = v1::RotateKeyRequest {
            name: name.into(),
            keep_primary,
        };
        Key::new(rpc!(self.keys.rotate_key, Once, request).await?.key)
    }

    /// Chooses the version that calls use when they name none.
    ///
    /// # Errors
    /// Fails if the version is missing, disabled or destroyed.
    pub async fn set_primary_version(&self, name: &str, key_version: u32) -> Result<Key, Error> {
        let request = v1::SetPrimaryVersionRequest {
            name: name.into(),
            key_version,
        };
        Key::new(
            rpc!(self.keys.set_primary_version, Repeatable, request)
                .await?
                .key,
        )
    }

    /// Undoes [`Client::disable_key`].
    ///
    /// # Errors
    /// Fails if the key or version is missing, destroyed or about to be.
    pub async fn enable_key(&self, key: impl Into<KeyRef>) -> Result<Key, Error> {
        let KeyRef {
            name,
            version: key_version,
            ..
        } = key.into();
        Key::new(
            rpc!(
                self.keys.enable_key,
                Repeatable,
                v1::EnableKeyRequest { name, key_version }
            )
            .await?
            .key,
        )
    }

    /// Stops a key or a version from signing, verifying and being exported.
    ///
    /// # Errors
    /// Fails if the key or version is missing or destroyed.
    pub async fn disable_key(&self, key: impl Into<KeyRef>) -> Result<Key, Error> {
        let KeyRef {
            name,
            version: key_version,
            ..
        } = key.into();
        Key::new(
            rpc!(
                self.keys.disable_key,
                Repeatable,
                v1::DisableKeyRequest { name, key_version }
            )
            .await?
            .key,
        )
    }

    /// Disables a key or a version now, and destroys it after `delay`, or else after 30 days. A
    /// plain name means every version.
    ///
    /// # Errors
    /// Fails if the key or version is missing or destroyed, or the delay is out of range.
    pub async fn schedule_key_destruction(
        &self,
        key: impl Into<KeyRef>,
        delay: Option<Duration>,
    ) -> Result<Key, Error> {
        let KeyRef {
            name,
            version: key_version,
            ..
        } = key.into();
        let delay = delay.map(crate::requests::duration);
        let request = v1::ScheduleKeyDestructionRequest {
            name,
            key_version,
            delay,
        };
        Key::new(
            rpc!(self.keys.schedule_key_destruction, Repeatable, request)
                .await?
                .key,
        )
    }

    /// Stops a destruction. The key or version stays disabled.
    ///
    /// # Errors
    /// Fails if the key or version is missing or already destroyed.
    pub async fn cancel_key_destruction(&self, key: impl Into<KeyRef>) -> Result<Key, Error> {
        let KeyRef {
            name,
            version: key_version,
            ..
        } = key.into();
        let request = v1::CancelKeyDestructionRequest { name, key_version };
        Key::new(
            rpc!(self.keys.cancel_key_destruction, Repeatable, request)
                .await?
                .key,
        )
    }

    /// Returns the public key to which imports are wrapped, in PEM.
    ///
    /// # Errors
    /// Fails for the [reasons that every call shares](crate#errors).
    pub async fn wrapping_key(&self) -> Result<String, Error> {
        Ok(rpc!(
            self.keys.get_wrapping_key,
            Repeatable,
            v1::GetWrappingKeyRequest {}
        )
        .await?
        .pem)
    }

    /// Stores a wrapped private key as a new key.
    ///
    /// # Errors
    /// Fails if the name is taken, the wrapped key is damaged or for another server, or its secret
    /// is in use there.
    pub async fn import_key(
        &self,
        name: &str,
        wrapped: impl Into<Bytes>,
        options: KeyOptions,
    ) -> Result<Key, Error> {
        self.import(name, wrapped.into(), options, false).await
    }

    /// Stores a wrapped private key as another version of a key, and leaves the primary.
    ///
    /// # Errors
    /// Fails if the wrapped key cannot be imported, or has other terms or another algorithm than
    /// the key.
    pub async fn import_key_version(
        &self,
        name: &str,
        wrapped: impl Into<Bytes>,
    ) -> Result<Key, Error> {
        self.import(name, wrapped.into(), KeyOptions::default(), true)
            .await
    }

    async fn import(
        &self,
        name: &str,
        wrapped_key: Bytes,
        options: KeyOptions,
        add_version: bool,
    ) -> Result<Key, Error> {
        let exportable = options.exportable;
        let labels = options.labels.into_iter().collect();
        let request = v1::ImportKeyRequest {
            name: name.into(),
            wrapped_key,
            exportable,
            labels,
            add_version,
        };
        Key::new(rpc!(self.keys.import_key, Once, request).await?.key)
    }

    /// Returns one version of an exportable key, wrapped to `wrapping_key`. `exportable` says
    /// whether the recipient may export it in turn.
    ///
    /// # Errors
    /// Fails if the version is missing, not enabled or not exportable, or the wrapping key is
    /// malformed.
    pub async fn export_key(
        &self,
        key: impl Into<KeyRef>,
        wrapping_key: impl Into<Bytes>,
        exportable: bool,
    ) -> Result<Vec<u8>, Error> {
        let KeyRef {
            name,
            version: key_version,
            ..
        } = key.into();
        let request = v1::ExportKeyRequest {
            name,
            key_version,
            wrapping_key: wrapping_key.into(),
            exportable,
        };
        Ok(rpc!(self.keys.export_key, Repeatable, request)
            .await?
            .wrapped_key
            .into())
    }
}

fn owned<Map: FromIterator<(String, String)>>(labels: &[(&str, &str)]) -> Map {
    labels
        .iter()
        .map(|&(name, value)| (name.into(), value.into()))
        .collect()
}
