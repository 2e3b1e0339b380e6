//! What surrounds every call: its admission, its deadline, its metrics and its log line.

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

use super::deadline;
use crate::auth::{Peer, Rule};
use crate::call::Call;
use crate::error::ApiError;
use crate::service;

/// tonic times calls out too, but reports CANCELLED. Firing just before it gives the right code.
const HEAD_START: Duration = Duration::from_millis(1);

#[derive(Clone)]
pub struct CallLayer(Arc<Shared>);

struct Shared {
    service: Arc<service::Service>,
    /// From path to name, for the API's own methods. No other path may become a metric label.
    methods: HashMap<String, Arc<str>>,
}

impl CallLayer {
    pub fn new(service: Arc<service::Service>) -> Result<Self, prost::DecodeError> {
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
        Ok(Self(Arc::new(Shared { service, methods })))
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
        let (start, path) = (Instant::now(), request.uri().path());
        let (method, rule) = (self.shared.methods.get(path).cloned(), Rule::of(path));
        let Some(peer) =
            request.extensions().get::<Peer>().filter(|_| method.is_some() || rule.is_some())
        else {
            return Box::pin(async { Ok(Status::unimplemented("no such method").into_http()) });
        };
        let timeout = request.headers().get("grpc-timeout");
        let deadline =
            timeout.and_then(|value| deadline::from_header(value.as_bytes(), start - HEAD_START));
        let call = Call::new(self.shared.service.clone(), peer.clone(), method, rule, deadline);
        let mut ending = Ending { call: call.clone(), start, code: None };

        // A caller who is turned away has none of its request read.
        let admitted = call.admit().map(|()| {
            request.extensions_mut().insert(call.clone());
            self.inner.call(request)
        });
        Box::pin(async move {
            let response = match admitted {
                Ok(response) => call
                    .in_time(response)
                    .await
                    .map_or_else(|late| Ok(Err(late)), |response| response.map(Ok))?,
                Err(refusal) => Err(refusal),
            };
            let response = response.and_then(|response| explain(&call, response));
            let response =
                response.unwrap_or_else(|error| call.refuse::<Status>(error).into_http());
            ending.code = code(response.headers());
            Ok(response.map(|body| Body::new(Observed { body, ending })))
        })
    }
}

/// Gives a reason to the failures of the decoder, which alone uses this code.
fn explain(call: &Call, response: Response<Body>) -> Result<Response<Body>, ApiError> {
    match response.extensions().get::<Status>().filter(|status| status.code() == Code::OutOfRange) {
        Some(status) if status.message() == TOO_MANY_FIELDS => {
            Err(ApiError::batch_too_large(call.service.limits))
        }
        Some(_) => Err(ApiError::request_too_large(call.service.limits)),
        None => Ok(response),
    }
}

fn code(headers: &HeaderMap) -> Option<Code> {
    headers.get(Status::GRPC_STATUS).map(|value| Code::from_bytes(value.as_bytes()))
}

/// Records a call when it ends, however it ends.
struct Ending {
    call: Call,
    start: Instant,
    code: Option<Code>,
}

impl Drop for Ending {
    fn drop(&mut self) {
        let Some(method) = &self.call.method else { return };
        let (code, elapsed) = (self.code.unwrap_or(Code::Cancelled), self.start.elapsed());
        self.call.service.metrics.call_ended(method, code, elapsed);
        tracing::debug!(method = &**method, ?code, seconds = elapsed.as_secs_f64(), "call");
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
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context));
        if let Some(trailers) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.trailers_ref())
        {
            self.ending.code = code(trailers);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
