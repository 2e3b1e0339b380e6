//! What a running server has.

use std::sync::Arc;
use std::time::Duration;

use picnic_scheduler::Scheduler;
use picnic_store::seal::HostSeal;
use picnic_store::seal::shares::ShareSet;
use tokio::sync::{Mutex, Semaphore};
use tracing::Instrument;

use crate::auth::RateLimits;
use crate::cards::Cards;
use crate::config::Limits;
use crate::error::ApiError;
use crate::telemetry::{Metrics, Readiness, Traces};
use crate::vault::Vault;

pub struct Service {
    pub vault: Arc<Vault>,
    pub scheduler: Scheduler,
    pub workers: usize,
    pub cards: Cards,
    pub metrics: Arc<Metrics>,
    pub traces: Traces,
    pub readiness: Readiness,
    pub limits: Limits,
    pub rate_limits: RateLimits,
    pub min_destruction_delay: Duration,
    pub host_seal: HostSeal,
    /// Held while the server is being sealed or unsealed.
    pub shares: Mutex<ShareSet>,
    pub is_memory_locked: bool,
    pub crl_signing: Mutex<()>,
    pub side_work: SideWork,
}

/// Room for computing that is no signature: making keys, and reading what callers send a CA.
pub struct SideWork {
    running: Arc<Semaphore>,
    waiting: Semaphore,
}

impl SideWork {
    pub fn new(workers: usize, limits: Limits) -> Self {
        Self {
            running: Arc::new(Semaphore::new(workers)),
            waiting: Semaphore::new(workers + limits.max_queue_items as usize),
        }
    }
}

impl Service {
    /// Runs [`SideWork`] off the network threads, no more at once than there are workers.
    pub async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let full = picnic_scheduler::Error::Full { retry_after: Duration::from_millis(250) };
        let _place = self.side_work.waiting.try_acquire().map_err(|_| full)?;
        let turn =
            self.side_work.running.clone().acquire_owned().await.map_err(ApiError::internal)?;
        off_thread(move || (work(), turn).0).await?
    }

    /// Why the server cannot sign now.
    pub fn obstacle(&self) -> Option<&'static str> {
        [
            (self.readiness.is_draining(), "draining"),
            (self.vault.store.check_lease().is_err(), "out of touch with the database"),
            (self.vault.store.is_sealed(), "sealed"),
            (!self.vault.audit.is_writable(), "the audit log cannot be written"),
        ]
        .into_iter()
        .find_map(|(holds, obstacle)| holds.then_some(obstacle))
    }

    pub async fn report_health(&self) {
        self.readiness.report(|| self.obstacle().is_none()).await;
    }
}

/// Keeps work that takes more than a few microseconds off the network threads.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ApiError> {
    let logs = tracing::Span::current();
    tokio::task::spawn_blocking(move || logs.in_scope(work)).await.map_err(ApiError::internal)
}

/// Runs `work` to its end. A caller's future can be dropped, or left unpolled by a client that
/// stops reading, and must not leave a change half made or the store locked.
pub async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T, ApiError>> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::spawn(work.in_current_span()).await.map_err(ApiError::internal)?
}
