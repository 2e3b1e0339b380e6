//! What surrounds every call: its deadline, its metrics and its log line.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body::Frame;
use picnic_proto::TOO_MANY_FIELDS;
use prost::Message;
use tonic::body::Body;
use tonic::codegen::http::{HeaderMap, Request, Response};
use tonic::{Code, Status};
use tower::{Layer, Service};

use super::deadline::Deadline;
use crate::config::Limits;
use crate::error::ApiError;
use crate::telemetry::Metrics;

/// tonic times calls out too, but reports CANCELLED. Firing just before it gives the right code.
const HEAD_START: Duration = Duration::from_millis(1);

#[derive(Clone)]
pub struct CallLayer(Arc<Shared>);

struct Shared {
    metrics: Arc<Metrics>,
    /// From path to name, for the API's own methods. No other path may become a metric label.
    methods: HashMap<String, Arc<str>>,
    limits: Limits,
}

impl CallLayer {
    pub fn new(metrics: Arc<Metrics>, limits: Limits) -> Result<Self, prost::DecodeError> {
        let mut methods = HashMap::new();
        for file in prost_types::FileDescriptorSet::decode(picnic_proto::DESCRIPTORS)?.file {
            for service in &file.service {
                for name in service.method.iter().map(|method| method.name()) {
                    methods.insert(
                        format!("/{}.{}/{name}", file.package(), service.name()),
                        name.into(),
                    );
                }
            }
        }
        Ok(Self(Arc::new(Shared { metrics, methods, limits })))
    }
}

impl<S> Layer<S> for CallLayer {
    type Service = Calls<S>;

    fn layer(&self, inner: S) -> Calls<S> {
        Calls { inner, shared: self.0.clone() }
    }
}

#[derive(Clone)]
pub struct Calls<S> {
    inner: S,
    shared: Arc<Shared>,
}

impl<S> Service<Request<Body>> for Calls<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Future: Send + 'static>,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response<Body>, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let Some(method) = self.shared.methods.get(request.uri().path()) else {
            return Box::pin(self.inner.call(request));
        };
        let start = Instant::now();
        let mut call =
            Call { shared: self.shared.clone(), method: method.clone(), start, code: None };
        let timeout = request.headers().get("grpc-timeout");
        let deadline =
            timeout.and_then(|value| Deadline::from_header(value.as_bytes(), start - HEAD_START));
        if let Some(deadline) = deadline {
            request.extensions_mut().insert(deadline);
        }

        let response = self.inner.call(request);
        Box::pin(async move {
            let response = match deadline {
                None => Some(response.await),
                Some(Deadline(at)) => tokio::time::timeout_at(at.into(), response).await.ok(),
            };
            let response = call.shared.explain(response.transpose()?);
            call.code = code(response.headers());
            Ok(response.map(|body| Body::new(Observed { body, call })))
        })
    }
}

impl Shared {
    /// Gives a reason to the failures that happen outside the handlers.
    fn explain(&self, response: Option<Response<Body>>) -> Response<Body> {
        let error = match response {
            None => ApiError::deadline_exceeded(),
            // Only the decoder uses this code, for a request with too many bytes or fields.
            Some(response) => match response
                .extensions()
                .get::<Status>()
                .filter(|status| status.code() == Code::OutOfRange)
            {
                Some(status) if status.message() == TOO_MANY_FIELDS => {
                    ApiError::batch_too_large(self.limits)
                }
                Some(_) => ApiError::request_too_large(self.limits),
                None => return response,
            },
        };
        self.metrics.refuse::<Status>(error).into_http()
    }
}

fn code(headers: &HeaderMap) -> Option<Code> {
    headers.get(Status::GRPC_STATUS).map(|value| Code::from_bytes(value.as_bytes()))
}

/// Records a call when it ends, however it ends.
struct Call {
    shared: Arc<Shared>,
    method: Arc<str>,
    start: Instant,
    code: Option<Code>,
}

impl Drop for Call {
    fn drop(&mut self) {
        let (code, elapsed) = (self.code.unwrap_or(Code::Cancelled), self.start.elapsed());
        self.shared.metrics.call_ended(&self.method, code, elapsed);
        tracing::debug!(method = &*self.method, ?code, seconds = elapsed.as_secs_f64(), "call");
    }
}

/// A response body that notes the status in its trailers.
struct Observed {
    body: Body,
    call: Call,
}

impl http_body::Body for Observed {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        if let Some(trailers) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.trailers_ref())
        {
            self.call.code = code(trailers);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
