//! Calls to the server, made on the caller's own thread. No thread is left running between them,
//! so there is none for a `fork` to lose.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use cryptoki_sys::{CKR_FUNCTION_FAILED, CKR_HOST_MEMORY};
use picnic_client::{Client, Error, ErrorKind, Profile};
use tokio::runtime::{Builder, Runtime};

use crate::error::{self, Result, report};
use crate::program::Program;

/// Nothing answers the server's pings between calls, so it would soon close the connection.
const MAX_IDLE: Duration = Duration::from_secs(25);
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Settings {
    server: Option<String>,
    profile: Option<Profile>,
    has_been_answered: Arc<AtomicBool>,
    pub key_prefix: String,
    pub certificates: Option<PathBuf>,
    /// The only CA on the server whose certificates count.
    pub ca: Option<String>,
    pub program: Program,
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let path = |name| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let text = |name| path(name).map(|value| value.to_string_lossy().into_owned());
        let profile = path("PICNIC_PROFILE").map(Profile::load).transpose();
        Ok(Self {
            server: text("PICNIC_SERVER"),
            profile: profile.map_err(|error| report(CKR_FUNCTION_FAILED, error))?,
            has_been_answered: Arc::default(),
            key_prefix: text("PICNIC_PKCS11_PREFIX").unwrap_or_default(),
            certificates: path("PICNIC_PKCS11_CERTIFICATES"),
            ca: text("PICNIC_PKCS11_CA"),
            program: Program::current(),
        })
    }

    fn client(&self) -> std::result::Result<Client, Error> {
        let client = match (self.profile.clone(), &self.server) {
            (Some(profile), Some(server)) => Client::from_profile(&profile.with_server(server)),
            (Some(profile), None) => Client::from_profile(&profile),
            (None, server) => Client::new(server.as_deref().unwrap_or("http://127.0.0.1:50051")),
        };
        Ok(client?
            .with_timeout(TIMEOUT)
            .sharing_answers(self.has_been_answered.clone()))
    }
}

pub struct Remote {
    pub settings: Arc<Settings>,
    /// As many as there have lately been calls at once.
    idle: Mutex<Vec<Connection>>,
}

struct Connection {
    client: Client,
    runtime: Runtime,
    last_used: Instant,
}

impl Remote {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            settings,
            idle: Mutex::default(),
        }
    }

    /// Finds a bad address or key, and sends nothing.
    pub fn check(&self) -> Result {
        self.call(async |_| Ok(()))
    }

    pub fn call<T>(
        &self,
        work: impl AsyncFnOnce(&Client) -> std::result::Result<T, Error>,
    ) -> Result<T> {
        let (connection, stale): (_, Vec<_>) = {
            let mut idle = self.idle();
            let stale = idle
                .extract_if(.., |connection| connection.last_used.elapsed() > MAX_IDLE)
                .collect();
            (idle.pop(), stale)
        };
        drop(stale);
        let connection = connection.map_or_else(|| self.connect(), Ok)?;
        let result = connection.runtime.block_on(work(&connection.client));
        // After a failover, TCP alone would keep a dead connection for a quarter of an hour.
        if !result
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::DeadlineExceeded)
        {
            self.idle().push(Connection {
                last_used: Instant::now(),
                ..connection
            });
        }
        result.map_err(error::from_server)
    }

    fn connect(&self) -> Result<Connection> {
        // A name is looked up on another thread, which then ends at once.
        let runtime = Builder::new_current_thread()
            .enable_all()
            .thread_keep_alive(Duration::ZERO)
            .build();
        let runtime = runtime.map_err(|error| report(CKR_HOST_MEMORY, error))?;
        let client = runtime.block_on(async { self.settings.client() });
        let client = client.map_err(|error| report(CKR_FUNCTION_FAILED, error))?;
        Ok(Connection {
            client,
            runtime,
            last_used: Instant::now(),
        })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
