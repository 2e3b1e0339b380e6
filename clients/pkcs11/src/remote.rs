//! The server that the environment names, with its failures as return codes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cryptoki_sys::{CKR_DEVICE_MEMORY, CKR_FUNCTION_FAILED, CKR_HOST_MEMORY};
use picnic_client::{Client, Error, ErrorKind, Profile};
use picnic_plugin::{CallError, Connections, Endpoint};

use crate::error::{self, Result, report};
use crate::program::Program;

const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Settings {
    pub key_prefix: String,
    pub certificates: Option<PathBuf>,
    /// The only CA on the server whose certificates count.
    pub ca: Option<String>,
    /// The name of a new key whose template has no label.
    pub new_key: Option<String>,
    pub program: Program,
}

impl Settings {
    /// Java asks its first provider that can generate keys for those of each TLS handshake.
    pub fn offers_to_generate(&self) -> bool {
        self.program != Program::Java || self.new_key.is_some()
    }
}

#[derive(Clone)]
pub struct Remote {
    pub settings: Arc<Settings>,
    pub connections: Connections,
}

impl Remote {
    pub fn from_environment() -> Result<Self> {
        let path = |name| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let text = |name| path(name).map(|value| value.to_string_lossy().into_owned());
        let profile = path("PICNIC_PROFILE").map(Profile::load).transpose();
        let program = Program::current();
        Ok(Self {
            connections: Connections::new(Endpoint {
                server: text("PICNIC_SERVER"),
                profile: profile.map_err(|error| report(CKR_FUNCTION_FAILED, error))?,
                timeout: TIMEOUT,
                retry_limit: TIMEOUT,
            }),
            settings: Arc::new(Settings {
                key_prefix: text("PICNIC_PKCS11_PREFIX").unwrap_or_default(),
                certificates: path("PICNIC_PKCS11_CERTIFICATES"),
                ca: text("PICNIC_PKCS11_CA"),
                new_key: program
                    .name_of_new_key()
                    .or_else(|| text("PICNIC_PKCS11_NEW_KEY")),
                program,
            }),
        })
    }

    /// Finds a bad address or key, and sends nothing.
    pub fn check(&self) -> Result {
        self.call(async |_| Ok(()))
    }

    pub fn change_labels(&self, key: &str, set: &[(&str, &str)], remove: &[&str]) -> Result {
        self.call(
            async |client| match client.update_key_labels(key, set, remove).await {
                // Only their number can be wrong.
                Err(error) if error.kind() == ErrorKind::InvalidInput => {
                    Ok(Err(report(CKR_DEVICE_MEMORY, error)))
                }
                outcome => outcome.map(|_| Ok(())),
            },
        )?
    }

    pub fn call<T>(
        &self,
        work: impl AsyncFnOnce(&Client) -> std::result::Result<T, Error>,
    ) -> Result<T> {
        self.connections.call(work).map_err(|error| match error {
            CallError::Resources(cause) => report(CKR_HOST_MEMORY, cause),
            CallError::Settings(cause) => report(CKR_FUNCTION_FAILED, cause),
            CallError::Server(cause) => error::from_server(cause),
        })
    }
}
