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
use picnic_proto::TOO_MANY_FIELDS;
use prost::Message;
use tonic::body::Body;
use tonic::codegen::http::{HeaderMap, Request, Response};
use tonic::service::Routes;
use tonic::{Code, Status};
use tracing::Instrument;

use super::deadline;
use super::transport::{Activity, ReplyBody, RequestBody, Room};
use crate::auth::{Peer, Rule};
use crate::call::Call;
use crate::error::ApiError;
use crate::service::Service;
use crate::telemetry::Trace;

pub struct Calls {
    pub service: Arc<Service>,
    routes: Routes,
    room: Arc<Room>,
    /// From path to name, for the API's own methods. No other path may become a metric label.
    methods: HashMap<String, Arc<str>>,
}

impl Calls {
    pub fn new(service: Arc<Service>, routes: Routes) -> Result<Self, prost::DecodeError> {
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
        Ok(Self {
            room: Room::new(service.limits, &service.metrics),
            service,
            routes: routes.prepare(),
            methods,
        })
    }

    pub fn answer(
        &self,
        request: Request<Incoming>,
        peer: &Peer,
        activity: &Arc<Activity>,
    ) -> BoxFuture<'static, Response<ReplyBody>> {
        let (start, path, held) =
            (Instant::now(), request.uri().path(), Arc::new(self.room.enter(activity)));
        let (method, rule) = (self.methods.get(path).cloned(), Rule::of(path));
        if method.is_none() && rule.is_none() {
            let response = Status::unimplemented("no such method")
                .into_http()
                .map(|body| ReplyBody { body, held });
            return Box::pin(std::future::ready(response));
        }
        let timeout = request.headers().get("grpc-timeout");
        let deadline = timeout.and_then(|value| deadline::from_header(value.as_bytes(), start));
        let trace = match method {
            Some(_) => self.service.traces.begin(path, request.headers(), &peer.actor.identity),
            None => Trace::default(),
        };
        let call = Call::new(self.service.clone(), peer.clone(), method, rule, deadline, trace);
        let (mut ending, logs) =
            (Ending { call: call.clone(), start, code: None }, call.trace.logs());
        // A caller who is turned away has none of its request read.
        let admitted = logs
            .in_scope(|| call.trace.step("admission", || call.admit().and_then(|()| held.check())));
        let admitted = admitted.map(|()| {
            let mut request =
                request.map(|body| RequestBody::new(body, call.clone(), held.clone()));
            request.extensions_mut().insert(call.clone());
            tower::Service::call(&mut self.routes.clone(), request)
        });
        let respond = async move {
            let response = async {
                let Ok(response) = call.in_time(admitted?).await?;
                explain(&call, response)
            };
            let response =
                response.await.unwrap_or_else(|error| call.refuse::<Status>(error).into_http());
            ending.code = code(response.headers());
            if ending.code == Some(Code::ResourceExhausted) {
                held.note_shed();
            }
            response.map(|body| ReplyBody { body: Body::new(Observed { body, ending }), held })
        };
        Box::pin(respond.instrument(logs))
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
        self.call.trace.end(code);
        let _logs = self.call.trace.logs().entered();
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
        let logs = self.ending.call.trace.logs();
        let frame = ready!(logs.in_scope(|| Pin::new(&mut self.body).poll_frame(context)));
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
