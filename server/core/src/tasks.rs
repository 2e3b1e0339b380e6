//! Work that must not run on a network thread, or must not be cancelled.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tracing::Instrument;

use crate::error::ApiError;

const RETRY_DELAY: Duration = Duration::from_millis(250);

/// Bounds the computing that is not signing: making keys, and parsing what callers send a CA.
pub struct ComputePool {
    running: Arc<Semaphore>,
    admitted: Semaphore,
}

impl ComputePool {
    /// Returns a pool that runs `threads` jobs at once, and lets `max_waiting` more wait.
    pub fn new(threads: usize, max_waiting: usize) -> Self {
        Self {
            running: Arc::new(Semaphore::new(threads)),
            admitted: Semaphore::new(threads + max_waiting),
        }
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let full = picnic_scheduler::Error::Full {
            retry_after: RETRY_DELAY,
        };
        let _admitted = self.admitted.try_acquire().map_err(|_| full)?;
        let permit = self
            .running
            .clone()
            .acquire_owned()
            .await
            .map_err(ApiError::internal)?;
        off_thread(move || {
            let _running = permit;
            work()
        })
        .await?
    }
}

/// Runs work that takes more than a few microseconds away from the network threads.
///
/// # Errors
/// Fails if the work panics.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ApiError> {
    let logs = tracing::Span::current();
    tokio::task::spawn_blocking(move || logs.in_scope(work))
        .await
        .map_err(ApiError::internal)
}

/// Runs `work` to its end. A caller's future can be dropped, or left unpolled by a client that
/// stops reading, and must not leave a change half made or the store locked.
pub(crate) async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T, ApiError>> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::spawn(work.in_current_span())
        .await
        .map_err(ApiError::internal)?
}
