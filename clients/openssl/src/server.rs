//! The server that the provider's section of the configuration names.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use picnic_client::{Client, Profile};
use picnic_plugin::{Connections, Endpoint, Inherited, MutedSigpipe, hold_across_fork};

use crate::error::{Reason, Result};
use crate::stack::with_room;

/// These are short because a worker of a web server serves nobody else while it waits.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_LIMIT: Duration = Duration::from_millis(200);

/// As the configuration has them.
pub struct Settings {
    pub server: Option<String>,
    pub profile: Option<String>,
    pub timeout: Option<String>,
}

/// The connections of each [`Server`] that has been used. A program can load the provider into
/// several library contexts, each with its own settings.
struct Open(Vec<(u64, Connections)>);

static OPEN: Mutex<Open> = Mutex::new(Open(Vec::new()));

impl Inherited for Open {
    fn enter_child(&mut self) {
        self.0.iter_mut().for_each(|(_, all)| all.enter_child());
    }
}

fn open() -> MutexGuard<'static, Open> {
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Server {
    id: u64,
    settings: Settings,
}

impl Server {
    /// Reads no file yet. A user who may not read the profile can still verify, and OpenSSL would
    /// hide an error at this point.
    pub fn new(settings: Settings) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        hold_across_fork(&OPEN);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            settings,
        }
    }

    pub fn call<T>(
        &self,
        work: impl AsyncFnOnce(&Client) -> std::result::Result<T, picnic_client::Error>,
    ) -> Result<T> {
        let _muted = MutedSigpipe::start();
        with_room(|| Ok(self.connections()?.call(work)?))
    }

    fn connections(&self) -> Result<Connections> {
        let mut open = open();
        if let Some((_, connections)) = open.0.iter().find(|(id, _)| *id == self.id) {
            return Ok(connections.clone());
        }
        let connections = Connections::new(self.endpoint()?);
        open.0.push((self.id, connections.clone()));
        Ok(connections)
    }

    fn endpoint(&self) -> Result<Endpoint> {
        let Settings {
            server,
            profile,
            timeout,
        } = &self.settings;
        if server.is_none() && profile.is_none() {
            return Err(Reason::Settings.because(
                "the provider only verifies; to sign, set `server` or `profile` in its section of \
                 the OpenSSL configuration",
            ));
        }
        let seconds = |text: &String| {
            let seconds = text.parse().ok().filter(|&seconds| seconds > 0);
            seconds.map(Duration::from_secs).ok_or_else(|| {
                Reason::Settings
                    .because(format!("`timeout` is {text:?}; give whole seconds, from 1"))
            })
        };
        let profile = profile.as_ref().map(Profile::load).transpose();
        Ok(Endpoint {
            server: server.clone(),
            profile: profile.map_err(|error| Reason::Settings.because(error))?,
            timeout: timeout.as_ref().map_or(Ok(DEFAULT_TIMEOUT), seconds)?,
            retry_limit: RETRY_LIMIT,
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _muted = MutedSigpipe::start();
        open().0.retain(|(id, _)| *id != self.id);
    }
}
