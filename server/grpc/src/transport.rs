//! What every connection shares.

use std::sync::Arc;

use picnic_core::AccessControl;
use tokio_rustls::TlsAcceptor;

use crate::limits::Limits;
use crate::observer::{TransportObserver, Usage};
use crate::readiness::Readiness;
use crate::traces::Traces;

/// Supplies the TLS settings for each new connection, so that they can change.
pub type TlsSource = Box<dyn Fn() -> TlsAcceptor + Send + Sync>;

/// What surrounds the services: authentication, limits and telemetry.
pub struct Transport {
    /// Mutual TLS. Without it, every caller may do everything, as in `picnicd dev`.
    pub tls: Option<TlsSource>,
    /// What calls are checked against.
    pub access: Arc<AccessControl>,
    /// The limits on clients.
    pub limits: Limits,
    /// Where their use of those is counted.
    pub usage: Arc<Usage>,
    /// What health checks report, and what starts a drain.
    pub readiness: Arc<Readiness>,
    /// Where traces go.
    pub traces: Traces,
    /// Where metrics go.
    pub observer: Arc<dyn TransportObserver>,
}
