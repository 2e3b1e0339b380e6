//! Whether the server takes calls, as gRPC health reports it.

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

pub struct Readiness {
    health: HealthReporter,
    reported: Mutex<Option<bool>>,
    serving: watch::Sender<bool>,
    turning_away: Notify,
}

impl Readiness {
    pub fn new() -> Self {
        Self {
            health: HealthReporter::new(),
            reported: Mutex::new(None),
            serving: watch::Sender::new(true),
            turning_away: Notify::new(),
        }
    }

    /// Tells those who watch, if the answer has changed.
    pub async fn report(&self, is_ready: impl FnOnce() -> bool) {
        let mut reported = self.reported.lock().await;
        let is_ready = is_ready();
        if self.is_draining() || reported.replace(is_ready) == Some(is_ready) {
            return;
        }
        let status = if is_ready { ServingStatus::Serving } else { ServingStatus::NotServing };
        for service in SERVICES {
            self.health.set_service_status(service, status).await;
        }
    }

    pub fn is_draining(&self) -> bool {
        !*self.serving.borrow()
    }

    pub fn health(&self) -> HealthReporter {
        self.health.clone()
    }

    pub async fn drain(&self) {
        let _last_report = self.reported.lock().await;
        for service in SERVICES {
            self.health.set_service_status(service, ServingStatus::NotServing).await;
            // Ends the streams of those who watch, which would otherwise outlast the drain.
            self.health().clear_service_status(service).await;
        }
        self.serving.send_replace(false);
    }

    /// Asks every client that is connected now to connect again, and so to find another replica.
    pub fn turn_away(&self) {
        self.turning_away.notify_waiters();
    }

    pub async fn turning_away(&self) {
        self.turning_away.notified().await;
    }

    /// Ends when the drain starts.
    pub fn draining(&self) -> impl Future<Output = ()> + use<> {
        let mut serving = self.serving.subscribe();
        async move { drop(serving.wait_for(|serving| !serving).await) }
    }
}
