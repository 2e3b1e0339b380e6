//! Whether the server takes calls, as `/readyz` and gRPC health both report it.

use picnic_proto::v1::{admin_service_server, key_service_server, signer_service_server};
use tokio::sync::watch;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

/// The empty name stands for the whole server.
const SERVICES: [&str; 4] = [
    "",
    signer_service_server::SERVICE_NAME,
    key_service_server::SERVICE_NAME,
    admin_service_server::SERVICE_NAME,
];

#[derive(Clone)]
pub struct Readiness {
    health: HealthReporter,
    serving: watch::Sender<bool>,
}

impl Readiness {
    pub async fn serving() -> Self {
        let health = HealthReporter::new();
        for service in SERVICES {
            health.set_service_status(service, ServingStatus::Serving).await;
        }
        Self { health, serving: watch::Sender::new(true) }
    }

    pub fn is_serving(&self) -> bool {
        *self.serving.borrow()
    }

    pub fn health(&self) -> HealthReporter {
        self.health.clone()
    }

    pub async fn drain(&self) {
        for service in SERVICES {
            self.health.set_service_status(service, ServingStatus::NotServing).await;
            // Ends the streams of those who watch, which would otherwise outlast the drain.
            self.health().clear_service_status(service).await;
        }
        self.serving.send_replace(false);
    }

    /// Ends when the drain starts.
    pub fn draining(&self) -> impl Future<Output = ()> + use<> {
        let mut serving = self.serving.subscribe();
        async move { drop(serving.wait_for(|serving| !serving).await) }
    }
}
