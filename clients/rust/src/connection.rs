//! The channel to the server, which is made anew when the client profile's file is replaced.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tonic::transport::{Channel, Endpoint};

use crate::{Error, Profile};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Connection {
    /// Without TLS.
    endpoint: Endpoint,
    current: Mutex<Current>,
}

struct Current {
    channel: Channel,
    profile: Option<Profile>,
    /// How many times the credential has been replaced.
    generation: u64,
    /// When the file was last read. The profile may have been loaded long before this connection.
    checked: Option<Instant>,
}

impl Connection {
    pub fn new(endpoint: Endpoint, profile: Option<&Profile>) -> Result<Self, Error> {
        let secured = profile
            .map(|profile| profile.secure(endpoint.clone()))
            .transpose()?;
        let current = Current {
            channel: secured.as_ref().unwrap_or(&endpoint).connect_lazy(),
            profile: profile.cloned(),
            generation: 0,
            checked: None,
        };
        Ok(Self {
            endpoint,
            current: Mutex::new(current),
        })
    }

    /// Returns the channel for a new call. Calls in progress keep theirs, which closes after them.
    pub fn channel(&self) -> Channel {
        let mut current = self.current();
        if current
            .checked
            .is_none_or(|last| last.elapsed() >= CHECK_INTERVAL)
        {
            self.follow_file(&mut current);
        }
        current.channel.clone()
    }

    pub fn generation(&self) -> u64 {
        self.current().generation
    }

    /// Reads the file at once, and returns whether the credential has changed since `generation`.
    pub fn is_renewed_since(&self, generation: u64) -> bool {
        let mut current = self.current();
        self.follow_file(&mut current);
        current.generation != generation
    }

    /// Returns what a new profile needs in order to trust the server, unless that has no TLS.
    pub fn ca_pem(&self) -> Option<String> {
        Some(self.current().profile.as_ref()?.ca_pem().to_owned())
    }

    /// A file that is missing or damaged changes nothing: it may be half way to being replaced.
    fn follow_file(&self, current: &mut Current) {
        current.checked = Some(Instant::now());
        if let Some(new) = current.profile.as_ref().and_then(Profile::replacement)
            && let Ok(endpoint) = new.secure(self.endpoint.clone())
        {
            current.channel = endpoint.connect_lazy();
            current.profile = Some(new);
            current.generation += 1;
        }
    }

    fn current(&self) -> MutexGuard<'_, Current> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
