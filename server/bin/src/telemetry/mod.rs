//! What the server tells its operator.

mod cards;
pub mod logs;
mod metrics;
mod observers;
pub mod otlp;
mod probes;

pub use metrics::Metrics;
pub use probes::ServerProbes;
