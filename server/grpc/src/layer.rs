//! What surrounds every call: its admission, its deadline, its metrics, its trace and its log line.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body::Frame;
use hyper::body::Incoming;
use picnic_core::actions::ReadStatus;
use picnic_core::{Action, ApiError, Call, CallTrace, Principal, Rule, end_span};
use picnic_proto::TOO_MANY_FIELDS;
use tonic::body::Body;
use tonic::codegen::http::{HeaderMap, Request, Response};
use tonic::service::Routes;
use tonic::{Code, Status};
use tracing::Instrument;

use crate::admission::{Activity, AdmissionLimits};
use crate::bodies::{ReplyBody, RequestBody};
use crate::deadline;
use crate::limits::Limits;
use crate::observer::TransportObserver;
use crate::service::Methods;
use crate::status::{code_name, refuse};
use crate::traces::Trace;
use crate::transport::Transport;

/// The standard services, which any identity may call. They have no metrics or traces.
const STANDARD_SERVICES: [&str; 3] = [
    "/grpc.health.v1.Health/",
    "/grpc.reflection.v1.ServerReflection/",
    "/grpc.reflection.v1alpha.ServerReflection/",
];

pub struct CallLayer {
    pub transport: Transport,
    routes: Routes,
    admission: Arc<AdmissionLimits>,
    /// The name and the rule of each method of the API, by its path. No other path may become a
    /// metric label.
    methods: HashMap<String, (Arc<str>, Rule)>,
}

impl CallLayer {
    pub fn new(transport: Transport, routes: Routes) -> Self {
        let admission = AdmissionLimits::new(transport.limits, transport.usage.clone());
        Self {
            transport,
            routes: routes.prepare(),
            admission,
            methods: HashMap::new(),
        }
    }

    /// Lets calls through to the methods of one service.
    pub fn admit<Service: Methods>(&mut self) {
        for &(request, rule) in Service::RULES {
            let name = request.strip_suffix("Request").unwrap_or(request);
            self.methods.insert(
                format!("/{}/{name}", Service::SERVICE_NAME),
                (name.into(), rule),
            );
        }
    }

    pub fn answer(
        &self,
        request: Request<Incoming>,
        principal: &Principal,
        activity: &Arc<Activity>,
    ) -> BoxFuture<'static, Response<ReplyBody>> {
        let start = Instant::now();
        let Transport {
            access,
            limits,
            traces,
            observer,
            ..
        } = &self.transport;
        let limits = *limits;
        let permit = Arc::new(self.admission.enter(activity));
        let path = request.uri().path();
        let Some((method, rule)) = self.method(path) else {
            let response = Status::unimplemented("no such method")
                .into_http()
                .map(|body| ReplyBody { body, permit });
            return Box::pin(std::future::ready(response));
        };
        let timeout = request.headers().get("grpc-timeout");
        let deadline = timeout.and_then(|value| deadline::from_header(value.as_bytes(), start));
        let trace = method
            .as_ref()
            .and_then(|_| traces.begin(path, request.headers(), principal.name()));
        let call = Call::new(
            access.clone(),
            principal.clone(),
            method.clone(),
            deadline,
            trace.clone().map(|trace| trace as _),
        );
        let mut ending = Ending {
            method,
            trace,
            observer: observer.clone(),
            start,
            code: None,
        };
        let logs = ending.logs();

        // A caller who is turned away has none of its request read.
        let span = ending
            .trace
            .as_ref()
            .and_then(|trace| trace.start_span("admission"));
        let admitted = end_span(
            span,
            logs.in_scope(|| call.admit(rule).and_then(|()| permit.check())),
        );
        let routed = admitted.map(|()| {
            let mut request = request.map(|body| {
                RequestBody::new(body, call.clone(), permit.clone(), limits.stall_seconds)
            });
            request.extensions_mut().insert(call.clone());
            tower::Service::call(&mut self.routes.clone(), request)
        });
        let respond = async move {
            let response = async {
                let Ok(response) = call.before_deadline(routed?).await?;
                explain_decoding(response, limits)
            };
            let response = response
                .await
                .unwrap_or_else(|error| refuse(&call, error).into_http());
            ending.code = status_code(response.headers());
            if ending.code == Some(Code::ResourceExhausted) {
                permit.note_shed();
            }
            response.map(|body| ReplyBody {
                body: Body::new(Observed { body, ending }),
                permit,
            })
        };
        Box::pin(respond.instrument(logs))
    }

    fn method(&self, path: &str) -> Option<(Option<Arc<str>>, Rule)> {
        if let Some((name, rule)) = self.methods.get(path) {
            return Some((Some(name.clone()), *rule));
        }
        let is_standard = STANDARD_SERVICES
            .iter()
            .any(|service| path.starts_with(service));
        is_standard.then_some((None, <ReadStatus as Action>::RULE))
    }
}

/// Gives a reason to the failures of the decoder, which alone uses this code.
fn explain_decoding(response: Response<Body>, limits: Limits) -> Result<Response<Body>, ApiError> {
    match response
        .extensions()
        .get::<Status>()
        .filter(|status| status.code() == Code::OutOfRange)
    {
        Some(status) if status.message() == TOO_MANY_FIELDS => Err(limits.batch_too_large()),
        Some(_) => Err(limits.request_too_large()),
        None => Ok(response),
    }
}

fn status_code(headers: &HeaderMap) -> Option<Code> {
    headers
        .get(Status::GRPC_STATUS)
        .map(|value| Code::from_bytes(value.as_bytes()))
}

/// Reports a call when it ends, however it ends.
struct Ending {
    method: Option<Arc<str>>,
    trace: Option<Arc<Trace>>,
    observer: Arc<dyn TransportObserver>,
    start: Instant,
    code: Option<Code>,
}

impl Ending {
    fn logs(&self) -> tracing::Span {
        self.trace
            .as_ref()
            .map_or_else(tracing::Span::none, |trace| trace.logs.clone())
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        let Some(method) = &self.method else { return };
        let code = self.code.unwrap_or(Code::Cancelled);
        let elapsed = self.start.elapsed();
        self.observer.call_ended(method, code_name(code), elapsed);
        if let Some(trace) = &self.trace {
            trace.end(code);
        }
        let _logs = self.logs().entered();
        tracing::debug!(
            method = &**method,
            ?code,
            seconds = elapsed.as_secs_f64(),
            "call"
        );
    }
}

/// A response body that notes the status in its trailers.
struct Observed {
    body: Body,
    ending: Ending,
}

impl http_body::Body for Observed {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let logs = self.ending.logs();
        let frame = ready!(logs.in_scope(|| Pin::new(&mut self.body).poll_frame(context)));
        if let Some(trailers) = frame
            .as_ref()
            .and_then(|frame| frame.as_ref().ok()?.trailers_ref())
        {
            self.ending.code = status_code(trailers);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
