//! What the server tells its operator.

mod cards;
pub mod http;
pub mod logs;
mod metrics;
mod otlp;
mod readiness;
mod traces;

pub use metrics::Metrics;
pub use readiness::Readiness;
pub use traces::{Trace, Traces};
