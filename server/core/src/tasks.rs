//! Work that must not run on a network thread, or must not be cancelled.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use tracing::Instrument;

use crate::error::ApiError;
use crate::names::share_name;

const RETRY_DELAY: Duration = Duration::from_millis(250);

/// Bounds the computing that is not signing: making keys, and parsing what callers send a CA.
pub struct ComputePool {
    threads: usize,
    max_waiting: usize,
    running: Arc<Semaphore>,
    /// Holds only identities that exist, so callers cannot grow it past the store.
    shares: Mutex<HashMap<Arc<str>, Arc<Share>>>,
}

/// One identity's jobs. No more of them wait for a thread than there are threads, and the rest wait
/// here, so identities take turns.
struct Share {
    admitted: Semaphore,
    in_line: Semaphore,
}

impl ComputePool {
    /// Returns a pool that runs `threads` jobs at once, and lets `max_waiting` more of each
    /// identity wait.
    pub fn new(threads: usize, max_waiting: usize) -> Self {
        Self {
            threads,
            max_waiting,
            running: Arc::new(Semaphore::new(threads)),
            shares: Mutex::default(),
        }
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        caller: &Arc<str>,
        work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let full = picnic_scheduler::Error::Full {
            retry_after: RETRY_DELAY,
        };
        let share = self.share_of(caller);
        let _admitted = share.admitted.try_acquire().map_err(|_| full)?;
        let _in_line = share.in_line.acquire().await.map_err(ApiError::internal)?;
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

    fn share_of(&self, caller: &Arc<str>) -> Arc<Share> {
        let mut shares = self.shares.lock().unwrap_or_else(PoisonError::into_inner);
        let share = shares.entry(share_name(caller)).or_insert_with(|| {
            Arc::new(Share {
                admitted: Semaphore::new(self.threads + self.max_waiting),
                in_line: Semaphore::new(self.threads),
            })
        });
        share.clone()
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

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn identities_take_turns_and_each_has_its_own_line() {
        let pool = ComputePool::new(1, 9);
        let order = Arc::new(Mutex::new(Vec::new()));
        let (resume, is_resumed) = std::sync::mpsc::channel::<()>();
        let is_resumed = Arc::new(Mutex::new(is_resumed));
        let job = async |caller: &'static str| {
            let order = order.clone();
            let is_resumed = is_resumed.clone();
            let work = move || {
                _ = is_resumed.lock().unwrap().recv();
                order.lock().unwrap().push(caller);
                Ok(())
            };
            pool.run(&caller.into(), work).await.is_ok()
        };
        let all = join_all(["flood"; 11].into_iter().chain(["quiet"]).map(job));
        let (admitted, ()) = tokio::join!(biased; all, async move { drop(resume) });
        assert_eq!(admitted[9..], [true, false, true]);
        assert_eq!(order.lock().unwrap()[..3], ["flood", "quiet", "flood"]);
    }
}
