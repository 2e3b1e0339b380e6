//! Calls to the server, made on the caller's own thread. No thread is left running between them,
//! so there is none for a `fork` to lose.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use picnic_client::{Client, Error, ErrorKind, Profile};
use tokio::runtime::{Builder, Runtime};

use crate::Inherited;

/// Nothing answers the server's pings between calls, so it would soon close the connection.
const MAX_IDLE: Duration = Duration::from_secs(25);

/// A server, and how to call it.
pub struct Endpoint {
    /// Its address, in place of the profile's or the default one.
    pub server: Option<String>,
    /// The credential, unless it is a development server.
    pub profile: Option<Profile>,
    /// The deadline of each call.
    pub timeout: Duration,
    /// How long a call may go on starting new attempts.
    pub retry_limit: Duration,
}

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The process is out of memory or of file descriptors.
    #[error("{0}")]
    Resources(std::io::Error),
    /// The address or the profile cannot be used.
    #[error("{0}")]
    Settings(Error),
    /// The call itself failed.
    #[error("{0}")]
    Server(Error),
}

/// The connections of one process to one server. Clones share them.
#[derive(Clone)]
pub struct Connections {
    endpoint: Arc<Endpoint>,
    has_been_answered: Arc<AtomicBool>,
    /// As many as there have lately been calls at once.
    idle: Arc<Mutex<Vec<Connection>>>,
}

struct Connection {
    client: Client,
    runtime: Runtime,
    last_used: Instant,
}

impl Connections {
    /// Returns an empty set. The first call connects.
    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint: endpoint.into(),
            has_been_answered: Arc::default(),
            idle: Arc::default(),
        }
    }

    /// Runs `work` on a connection that no other thread is using, and waits for it.
    ///
    /// # Errors
    /// Fails if no client can be made, or `work` fails.
    pub fn call<T>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, Error>,
    ) -> Result<T, CallError> {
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
        result.map_err(CallError::Server)
    }

    fn connect(&self) -> Result<Connection, CallError> {
        // A name is looked up on another thread, which then ends at once.
        let runtime = Builder::new_current_thread()
            .enable_all()
            .thread_keep_alive(Duration::ZERO)
            .build()
            .map_err(CallError::Resources)?;
        let client = runtime.block_on(async { self.client() });
        Ok(Connection {
            client: client.map_err(CallError::Settings)?,
            runtime,
            last_used: Instant::now(),
        })
    }

    fn client(&self) -> Result<Client, Error> {
        let endpoint = &*self.endpoint;
        let client = match (endpoint.profile.clone(), &endpoint.server) {
            (Some(profile), Some(server)) => Client::from_profile(&profile.with_server(server)),
            (Some(profile), None) => Client::from_profile(&profile),
            (None, server) => Client::new(server.as_deref().unwrap_or("http://127.0.0.1:50051")),
        };
        Ok(client?
            .with_timeout(endpoint.timeout)
            .with_retry_limit(endpoint.retry_limit)
            .sharing_answers(self.has_been_answered.clone()))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Inherited for Connections {
    /// Using or closing the parent's connections would break them for the parent.
    fn enter_child(&mut self) {
        std::mem::forget(std::mem::take(&mut self.idle));
    }
}
