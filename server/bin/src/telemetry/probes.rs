//! The answers to `/metrics` and `/readyz`.

use std::fmt;
use std::sync::Arc;

use picnic_core::{Admission, Health};
use picnic_grpc::{Readiness, Usage};
use picnic_http::Probes;
use picnic_scheduler::Scheduler;

use super::metrics::Metrics;

/// The parts whose state is read at each scrape.
pub struct ServerProbes {
    pub metrics: Arc<Metrics>,
    pub health: Health,
    pub readiness: Arc<Readiness>,
    pub scheduler: Arc<Scheduler>,
    pub admission: Arc<Admission>,
    pub usage: Arc<Usage>,
}

impl Probes for ServerProbes {
    fn metrics(&self) -> Result<String, fmt::Error> {
        let Self {
            metrics,
            health,
            scheduler,
            admission,
            usage,
            ..
        } = self;
        let queue = scheduler.depth();
        metrics.sealed.set(health.is_sealed().into());
        metrics.lease_lapsed.set(health.is_lease_lapsed().into());
        metrics.queue_depth.set(queue.items as i64);
        metrics.queue_bytes.set(queue.bytes as i64);
        metrics.connections.set(usage.connections());
        metrics.calls.set(admission.calls() as i64);
        metrics.held_bytes.set(admission.held_bytes() as i64);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &metrics.registry)?;
        Ok(text)
    }

    fn problem(&self) -> Option<&'static str> {
        self.readiness.problem()
    }
}
