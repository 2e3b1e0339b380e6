//! What the server tells its operator.

mod cards;
pub mod http;
pub mod logs;
mod metrics;
mod readiness;

pub use metrics::{Metrics, SECONDS};
pub use readiness::Readiness;
