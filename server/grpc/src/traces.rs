//! The spans of a call. Each attribute is named here, and none holds a message, a signature or the
//! text of an error.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Instant, SystemTime};

use opentelemetry::propagation::{Extractor, TextMapPropagator};
use opentelemetry::trace::{
    Link, Span, SpanBuilder, SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags,
    TraceId, TraceState, TracerProvider,
};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use picnic_algorithms::Algorithm;
use picnic_core::{CallTrace, ErrorReason, TraceSpan};
use picnic_scheduler::Batch;
use tonic::Code;
use tonic::codegen::http::HeaderMap;

use crate::status::code_name;

/// One large batch must not crowd every other call out of the exporter's queue.
const MAX_STEPS: usize = 256;

/// Starts the trace of each call.
pub struct Traces(Option<SdkTracer>);

/// The trace of a call that belongs to one.
pub(crate) struct Trace {
    context: Context,
    /// `None` if the call is not sampled.
    tracer: Option<SdkTracer>,
    steps: AtomicUsize,
    /// Inside it, log lines have the trace's ID.
    pub logs: tracing::Span,
}

/// The span of one step.
struct Step(opentelemetry_sdk::trace::Span);

struct Headers<'a>(&'a HeaderMap);

impl Extractor for Headers<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(|name| name.as_str()).collect()
    }
}

impl Traces {
    /// Spans go to `provider`, if there is one.
    pub fn new(provider: Option<&SdkTracerProvider>) -> Self {
        Self(provider.map(|provider| provider.tracer("picnicd")))
    }

    /// Without a collector, a caller's trace ID still reaches the logs.
    pub(crate) fn begin(
        &self,
        path: &str,
        headers: &HeaderMap,
        identity: &Arc<str>,
    ) -> Option<Arc<Trace>> {
        let mut context =
            TraceContextPropagator::new().extract_with_context(&Context::new(), &Headers(headers));
        if let Some(tracer) = &self.0 {
            let name = path.trim_start_matches('/');
            let (service, method) = name.split_once('/').unwrap_or_default();
            let span = SpanBuilder::from_name(name.to_owned())
                .with_kind(SpanKind::Server)
                .with_attributes([
                    KeyValue::new("rpc.system.name", "grpc"),
                    // These three follow the conventions of version 1.37, which queries rely on.
                    // Later ones put the service into `rpc.method`, as the span's name has it.
                    KeyValue::new("rpc.system", "grpc"),
                    KeyValue::new("rpc.service", service.to_owned()),
                    KeyValue::new("rpc.method", method.to_owned()),
                    KeyValue::new("picnic.identity", identity.clone()),
                ]);
            context = context.with_span(span.start_with_context(tracer, &context));
        }
        let trace_id = context.span().span_context().trace_id();
        (trace_id != TraceId::INVALID).then(|| {
            let tracer = self.0.clone().filter(|_| context.span().is_recording());
            let logs = tracing::error_span!("call", %trace_id);
            Arc::new(Trace {
                context,
                tracer,
                steps: AtomicUsize::new(0),
                logs,
            })
        })
    }
}

impl CallTrace for Trace {
    fn id(&self) -> String {
        self.context.span().span_context().trace_id().to_string()
    }

    fn start_span(&self, name: &'static str) -> Option<Box<dyn TraceSpan>> {
        Some(Box::new(Step(self.child(|| SpanBuilder::from_name(name))?)))
    }

    /// The batch's own span goes into the
    /// trace of the first call to get here, and every call links to it.
    fn ran(&self, algorithm: Algorithm, queued: Instant, batch: &Batch) {
        let Self {
            context,
            tracer: Some(tracer),
            ..
        } = self
        else {
            return;
        };
        let now = Instant::now();
        let clock = SystemTime::now();
        let [queued, start, end] =
            [queued, batch.start, batch.end].map(|time| clock - (now - time));
        let work = |name| {
            SpanBuilder::from_name(name)
                .with_start_time(start)
                .with_attributes([
                    KeyValue::new("picnic.algorithm", algorithm.name()),
                    KeyValue::new("picnic.backend", batch.backend),
                    KeyValue::new("picnic.batch.size", batch.size as i64),
                ])
        };
        let Some(mut queue) =
            self.child(|| SpanBuilder::from_name("queue").with_start_time(queued))
        else {
            return;
        };
        queue.end_with_timestamp(start);
        let &(trace, span) = batch.span.get_or_init(|| {
            let mut span = work("batch").start_with_context(tracer, context);
            span.end_with_timestamp(end);
            (
                span.span_context().trace_id().to_bytes(),
                span.span_context().span_id().to_bytes(),
            )
        });
        let trace = TraceId::from_bytes(trace);
        let span = SpanId::from_bytes(span);
        let link = SpanContext::new(trace, span, TraceFlags::SAMPLED, false, TraceState::NONE);
        context.span().add_link(link.clone(), Vec::new());
        work("compute")
            .with_links(vec![Link::with_context(link)])
            .start_with_context(tracer, context)
            .end_with_timestamp(end);
    }

    fn note(&self, name: &'static str, value: &str) {
        if let Self {
            context,
            tracer: Some(_),
            ..
        } = self
        {
            context
                .span()
                .set_attribute(KeyValue::new(name, value.to_owned()));
        }
    }
}

impl Trace {
    pub fn end(&self, code: Code) {
        use Code::*;
        let Self {
            context,
            tracer: Some(_),
            ..
        } = self
        else {
            return;
        };
        let span = context.span();
        span.set_attribute(KeyValue::new("rpc.grpc.status_code", code as i64));
        span.set_attribute(KeyValue::new("rpc.response.status_code", code_name(code)));
        // The codes that OpenTelemetry's conventions count as a server's errors.
        if matches!(
            code,
            Unknown | DeadlineExceeded | Unimplemented | Internal | Unavailable | DataLoss
        ) {
            span.set_attribute(KeyValue::new("error.type", code_name(code)));
            span.set_status(Status::error(""));
        }
        span.end();
    }

    /// It ends when it is dropped.
    fn child(
        &self,
        describe: impl FnOnce() -> SpanBuilder,
    ) -> Option<opentelemetry_sdk::trace::Span> {
        let Self {
            context,
            tracer,
            steps,
            ..
        } = self;
        let tracer = tracer
            .as_ref()
            .filter(|_| steps.fetch_add(1, Ordering::Relaxed) < MAX_STEPS)?;
        Some(describe().start_with_context(tracer, context))
    }
}

impl TraceSpan for Step {
    fn fail(&mut self, reason: ErrorReason) {
        self.0.set_status(Status::error(reason.name()));
    }
}
