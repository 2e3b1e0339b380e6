//! Making sure that a replica knows of every revocation that is over a second old.
//!
//! Its lease is not enough, since that lasts some seconds after the database has stopped answering.

use std::sync::Arc;
use std::time::Duration;

use picnic_store::Store;
use picnic_x509::ocsp::Refusal;
use tokio::sync::Mutex;
use tokio::time::timeout;

const MAX_LAG: Duration = Duration::from_secs(1);
const MAX_WAIT: Duration = Duration::from_secs(2);

/// The last time that the database was asked for changes on behalf of OCSP.
#[derive(Default)]
pub(super) struct Recency(Arc<Mutex<Option<Poll>>>);

struct Poll {
    /// The uptime at which it began.
    began: Duration,
    outcome: Result<(), Refusal>,
}

impl Recency {
    /// Reads other replicas' changes, unless that was tried within the last second.
    pub async fn ensure(&self, store: &Arc<Store>) -> Result<(), Refusal> {
        if !store.is_shared() {
            return Ok(());
        }
        store.check_lease().map_err(|_| Refusal::TryLater)?;
        let polled = timeout(MAX_WAIT, self.poll_if_due(store)).await;
        polled.unwrap_or(Err(Refusal::TryLater))
    }

    async fn poll_if_due(&self, store: &Arc<Store>) -> Result<(), Refusal> {
        let arrived = store.clock().uptime();
        let mut last = self.0.clone().lock_owned().await;
        if let Some(poll) = last.as_ref().filter(|poll| arrived < poll.began + MAX_LAG) {
            return poll.outcome;
        }
        let store = store.clone();
        // The task keeps the lock to its end, even if this request gives up.
        let task = tokio::spawn(async move {
            let began = store.clock().uptime();
            let outcome = store.refresh().await.map_err(|_| Refusal::TryLater);
            *last = Some(Poll { began, outcome });
            outcome
        });
        task.await.unwrap_or(Err(Refusal::InternalError))
    }
}
