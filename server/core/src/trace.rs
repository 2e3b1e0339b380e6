//! The steps of a call, for a front end that exports traces.

use std::time::Instant;

use picnic_algorithms::Algorithm;
use picnic_scheduler::Batch;

use crate::error::ApiError;
use crate::reason::ErrorReason;

/// The trace that a call belongs to.
pub trait CallTrace: Send + Sync {
    /// Returns the trace's ID, for the audit log.
    fn id(&self) -> String;

    /// Adds an attribute to the call's span.
    fn note(&self, name: &'static str, value: &str);

    /// Starts the span of one step, unless the call is not sampled. Dropping it ends it.
    fn start_span(&self, name: &'static str) -> Option<Box<dyn TraceSpan>>;

    /// Reports that an item was queued at `queued`, and has run in `batch`.
    fn ran(&self, algorithm: Algorithm, queued: Instant, batch: &Batch);
}

/// The span of one step.
pub trait TraceSpan: Send {
    /// Marks the step as failed.
    fn fail(&mut self, reason: ErrorReason);
}

/// Ends a step's span with the step's result.
///
/// # Errors
/// Fails if `result` is an error, which it passes on.
pub fn end_span<T>(
    span: Option<Box<dyn TraceSpan>>,
    result: Result<T, ApiError>,
) -> Result<T, ApiError> {
    if let (Some(mut span), Err(error)) = (span, &result) {
        span.fail(error.reason);
    }
    result
}
