//! What surrounds every call: its admission, its deadline, its metrics, its trace and its log line.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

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

use crate::activity::Activity;
use crate::bodies::{Piece, ReplyBody, RequestBody};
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

const SIGNER_SERVICE: &str = "/picnic.v1.SignerService/";

pub struct CallLayer {
    pub transport: Transport,
    routes: Routes,
    /// The name and the rule of each method of the API, by its path. No other path may become a
    /// metric label.
    methods: HashMap<String, (Arc<str>, Rule)>,
}

impl CallLayer {
    pub fn new(transport: Transport, routes: Routes) -> Self {
        Self {
            transport,
            routes: routes.prepare(),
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
    ) -> BoxFuture<'static, Response<Observed>> {
        let start = Instant::now();
        let Transport {
            access,
            limits,
            traces,
            observer,
            ..
        } = &self.transport;
        let limits = *limits;
        let activity = activity.start_call();
        let path = request.uri().path();
        let (method, rule) = self.method(path).unzip();
        let method = method.flatten();
        // Decoding copies text, and keeps the original too if the request has any field of bytes.
        // Messages to sign are large and are not copied, so that service counts its own text.
        let copies = if path.starts_with(SIGNER_SERVICE) {
            1
        } else {
            2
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
        let Some(rule) = rule else {
            let response = Status::unimplemented("no such method").into_http();
            let response = response.map(|body| Observed {
                body: ReplyBody {
                    body,
                    call,
                    activity,
                },
                ending,
            });
            return Box::pin(std::future::ready(response));
        };
        let logs = ending.logs();

        // A caller who is turned away has none of its request read.
        let span = ending
            .trace
            .as_ref()
            .and_then(|trace| trace.start_span("admission"));
        let admitted = end_span(span, logs.in_scope(|| call.admit(rule)));
        let routed = admitted.map(|()| {
            let mut request =
                request.map(|body| RequestBody::new(body, call.clone(), limits, copies));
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
                activity.note_shed();
            }
            response.map(|body| Observed {
                body: ReplyBody {
                    body,
                    call,
                    activity,
                },
                ending,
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
pub struct Observed {
    body: ReplyBody,
    ending: Ending,
}

impl http_body::Body for Observed {
    type Data = Piece;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Piece>, Status>>> {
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
