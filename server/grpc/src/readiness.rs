//! Whether the server takes calls, as gRPC health reports it.

use picnic_core::Health;
use picnic_proto::v1::{
    admin_service_server, ca_service_server, key_service_server, signer_service_server,
};
use tokio::sync::{Mutex, Notify, watch};
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

/// The empty name stands for the whole server.
const SERVICES: [&str; 5] = [
    "",
    signer_service_server::SERVICE_NAME,
    key_service_server::SERVICE_NAME,
    ca_service_server::SERVICE_NAME,
    admin_service_server::SERVICE_NAME,
];

/// Whether the server takes calls, and the signals that close its connections.
pub struct Readiness {
    core: Health,
    health: HealthReporter,
    reported: Mutex<Option<bool>>,
    serving: watch::Sender<bool>,
    turning_away: Notify,
}

impl Readiness {
    /// Starts as serving. Health checks see that after the first [`Readiness::report`].
    pub fn new(core: Health) -> Self {
        Self {
            core,
            health: HealthReporter::new(),
            reported: Mutex::new(None),
            serving: watch::Sender::new(true),
            turning_away: Notify::new(),
        }
    }

    /// Tells those who watch gRPC health, if the answer has changed.
    pub async fn report(&self) {
        let mut reported = self.reported.lock().await;
        let is_ready = self.core.problem().is_none();
        if self.is_draining() || reported.replace(is_ready) == Some(is_ready) {
            return;
        }
        let status = if is_ready {
            ServingStatus::Serving
        } else {
            ServingStatus::NotServing
        };
        for service in SERVICES {
            self.health.set_service_status(service, status).await;
        }
    }

    /// Returns why the server cannot sign now, or `None` if it can.
    pub fn problem(&self) -> Option<&'static str> {
        if self.is_draining() {
            Some("draining")
        } else {
            self.core.problem()
        }
    }

    fn is_draining(&self) -> bool {
        !*self.serving.borrow()
    }

    pub(crate) fn health(&self) -> HealthReporter {
        self.health.clone()
    }

    /// Reports the server as stopping, and asks every connection to close once its calls are
    /// answered.
    pub async fn drain(&self) {
        let _last_report = self.reported.lock().await;
        for service in SERVICES {
            self.health
                .set_service_status(service, ServingStatus::NotServing)
                .await;
            // Ends the streams of those who watch, which would otherwise outlast the drain.
            self.health().clear_service_status(service).await;
        }
        self.serving.send_replace(false);
    }

    /// Asks every client that is connected now to connect again, and so to find another replica.
    pub fn turn_away(&self) {
        self.turning_away.notify_waiters();
    }

    pub(crate) async fn turning_away(&self) {
        self.turning_away.notified().await;
    }

    /// Ends when the drain starts.
    pub(crate) fn draining(&self) -> impl Future<Output = ()> + use<> {
        let mut serving = self.serving.subscribe();
        async move { drop(serving.wait_for(|serving| !serving).await) }
    }
}
