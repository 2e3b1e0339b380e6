//! Deadlines, and sending a call again where that is safe.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout_at};
use tonic::{Request, Response};

use crate::error::Unsent;
use crate::{Client, Error, ErrorKind};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
/// A request that its connection did not take goes on the next one. That counts as no retry.
const RECONNECTIONS: usize = 3;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Whether a call may be repeated when nobody knows if it took effect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Safety {
    Once,
    Repeatable,
}

/// `rpc!(self.keys.get_key, Repeatable, message)` is the future of one call.
macro_rules! rpc {
    ($client:ident.$service:ident.$method:ident, $safety:ident, $message:expr) => {
        $client.retrying(
            $crate::retry::Safety::$safety,
            $message,
            |request| async move { $client.$service().$method(request).await },
        )
    };
}
pub(crate) use rpc;

/// For request IDs and pauses, which only need to differ.
pub(crate) fn random() -> u64 {
    use std::hash::BuildHasher;
    getrandom::u64().unwrap_or_else(|_| std::hash::RandomState::new().hash_one(Instant::now()))
}

impl Client {
    pub(crate) async fn retrying<Message: Clone, T, Sent>(
        &self,
        safety: Safety,
        message: Message,
        send: impl Fn(Request<Message>) -> Sent,
    ) -> Result<T, Error>
    where
        Sent: Future<Output = tonic::Result<Response<T>>>,
    {
        loop {
            match self.attempts(safety, message.clone(), &send).await {
                // Boxed, to keep the future of every call small.
                Err(error) => Box::pin(self.wait_after(error)).await?,
                reply => return reply,
            }
        }
    }

    /// Sends a call until it is answered, or may not be sent again.
    pub(crate) async fn attempts<Message: Clone, T, Sent>(
        &self,
        safety: Safety,
        message: Message,
        send: &impl Fn(Request<Message>) -> Sent,
    ) -> Result<T, Error>
    where
        Sent: Future<Output = tonic::Result<Response<T>>>,
    {
        let start = Instant::now();
        let mut pause = FIRST_PAUSE;
        let deadline = start + self.timeout;
        let mut reconnections = 0..RECONNECTIONS;
        loop {
            let generation = self.connection.generation();
            let mut request = Request::new(message.clone());
            request.set_timeout(deadline.saturating_duration_since(Instant::now()));
            let error = match self.attempt(deadline, send(request)).await {
                Ok(reply) => return Ok(reply),
                Err(error)
                    if error.unsent == Some(Unsent::ConnectionClosed)
                        && reconnections.next().is_some() =>
                {
                    continue;
                }
                Err(error)
                    if error.may_be_for_credential()
                        && self.connection.is_renewed_since(generation)
                        && reconnections.next().is_some() =>
                {
                    continue;
                }
                Err(error) => error,
            };
            // Uneven, so that clients who failed together do not come back together.
            let wait = pause
                .max(error.retry_delay().unwrap_or_default())
                .min(self.timeout);
            let next = Instant::now() + wait.mul_f64(1.0 + (random() % 256) as f64 / 512.0);
            if !self.may_retry(&error, safety) || next >= deadline.min(start + self.retry_limit) {
                return Err(error);
            }
            sleep_until(next).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// One attempt, with the whole timeout. It is for downloads, which send no deadline.
    pub(crate) async fn call<T>(
        &self,
        call: impl Future<Output = tonic::Result<Response<T>>>,
    ) -> Result<T, Error> {
        self.attempt(Instant::now() + self.timeout, call).await
    }

    async fn attempt<T>(
        &self,
        deadline: Instant,
        call: impl Future<Output = tonic::Result<Response<T>>>,
    ) -> Result<T, Error> {
        let result = match timeout_at(deadline, call).await {
            Ok(Ok(response)) => Ok(response.into_inner()),
            // Past the deadline, the status is tonic's own timeout, which it calls a cancellation.
            Ok(Err(status)) if Instant::now() < deadline => {
                Err(Error::from_status(&status, &self.server))
            }
            _ => {
                let message = format!(
                    "{} gave no answer in {:?}; allow more time",
                    self.server, self.timeout
                );
                Err(Error::new(ErrorKind::DeadlineExceeded, message))
            }
        };
        if result
            .as_ref()
            .err()
            .is_none_or(|error| error.reason().is_some())
        {
            self.has_been_answered.store(true, Ordering::Relaxed);
        }
        result
    }

    fn may_retry(&self, error: &Error, safety: Safety) -> bool {
        match (error.kind(), error.reason()) {
            (ErrorKind::Overloaded, _) => error.retry_delay().is_some(),
            // Only a person can mend that.
            (_, Some("SEALED")) => false,
            (ErrorKind::Unavailable, _) => {
                self.has_been_answered.load(Ordering::Relaxed)
                    && (safety == Safety::Repeatable || error.unsent.is_some())
            }
            _ => false,
        }
    }
}
