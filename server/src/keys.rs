//! The keys that the server holds, and a cache so that signing does not wait for the store.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

use picnic_algorithms::{Algorithm, PrivateKey};
use picnic_proto::v1::ErrorReason;

use crate::error::ApiError;
use crate::key_name::KeyName;
use crate::store::{KeyRecord, Store, StoreError};

pub struct Keys {
    store: Arc<Store>,
    /// Holds only keys that exist and have been used, so callers cannot grow it past the store.
    loaded: RwLock<HashMap<KeyName, Arc<Loaded>>>,
}

struct Loaded {
    primary_version: u32,
    versions: Vec<KeyVersion>,
}

#[derive(Clone)]
pub struct KeyVersion {
    pub number: u32,
    pub key: PrivateKey,
}

impl Keys {
    pub fn new(store: Store) -> Self {
        Self { store: Arc::new(store), loaded: RwLock::default() }
    }

    /// Returns once the key is durable.
    pub async fn create(&self, name: KeyName, algorithm: Algorithm) -> Result<KeyRecord, ApiError> {
        let key =
            off_thread(move || PrivateKey::generate(algorithm)).await?.map_err(
                |error| match error {
                    picnic_algorithms::Error::LeaksKey(_) => {
                        ApiError::new(ErrorReason::InsecureAlgorithm, error)
                    }
                    failure => ApiError::internal(failure),
                },
            )?;
        self.with_store(|store| async move {
            let record = store.insert(&name, &key).await?;
            tracing::info!(key = %name, %algorithm, "created a key");
            Ok(record)
        })
        .await
    }

    pub async fn get(&self, name: &KeyName) -> Result<KeyRecord, ApiError> {
        let owned = name.clone();
        self.with_store(|store| async move { store.get(&owned).await }).await?.ok_or_else(|| {
            let message = format!("no key is named \"{name}\"; list the keys, or create it");
            ApiError::new(ErrorReason::KeyNotFound, message)
        })
    }

    /// Up to `count` keys whose names follow `after`.
    pub async fn list(
        &self,
        after: Option<KeyName>,
        count: u32,
    ) -> Result<Vec<KeyRecord>, ApiError> {
        self.with_store(|store| async move { store.list(after.as_ref(), count).await }).await
    }

    /// One version of a key; zero means the primary.
    pub async fn version(&self, name: &str, number: u32) -> Result<KeyVersion, ApiError> {
        let name = KeyName::new(name)?;
        let cached = self.loaded.read().unwrap_or_else(PoisonError::into_inner).get(&name).cloned();
        let key = match cached {
            Some(key) => key,
            None => self.load(&name).await?,
        };
        let number = if number == 0 { key.primary_version } else { number };
        key.versions.iter().find(|version| version.number == number).cloned().ok_or_else(|| {
            let message = format!(
                "key \"{name}\" has no version {number}; leave the version out to use the primary"
            );
            ApiError::new(ErrorReason::KeyVersionNotFound, message)
        })
    }

    pub async fn close(&self) {
        self.store.close().await;
    }

    /// Runs `work` to its end in a task of its own. A caller's future can be dropped, or left
    /// unpolled by a client that stops reading, and must not take the store's connection with it.
    async fn with_store<T, Work>(
        &self,
        work: impl FnOnce(Arc<Store>) -> Work,
    ) -> Result<T, ApiError>
    where
        T: Send + 'static,
        Work: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        Ok(tokio::spawn(work(self.store.clone())).await.map_err(ApiError::internal)??)
    }

    async fn load(&self, name: &KeyName) -> Result<Arc<Loaded>, ApiError> {
        let KeyRecord { algorithm, primary_version, .. } = self.get(name).await?;
        let owned = name.clone();
        let secrets = self.with_store(|store| async move { store.secrets(&owned).await }).await?;
        // Reading a private key checks it, which runs the cipher.
        let versions = off_thread(move || {
            (secrets.iter())
                .map(|(number, raw)| {
                    Ok(KeyVersion { number: *number, key: PrivateKey::from_raw(algorithm, raw)? })
                })
                .collect::<Result<_, picnic_algorithms::Error>>()
        });
        let loaded = Arc::new(Loaded {
            primary_version,
            versions: versions.await?.map_err(ApiError::internal)?,
        });
        self.loaded
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(name.clone(), loaded.clone());
        Ok(loaded)
    }
}

/// Keeps work that takes more than a few microseconds off the network threads.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work).await.map_err(ApiError::internal)
}
