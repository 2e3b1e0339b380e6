//! `grpc.health.v1.Health`, as gRPC's health checking protocol describes it.

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use picnic_proto::v1::{
    admin_service_server, ca_service_server, key_service_server, signer_service_server,
};
use tokio::sync::watch;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_server::Health;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

use crate::readiness::Phase;

/// The empty name stands for the whole server.
const SERVICES: [&str; 5] = [
    "",
    signer_service_server::SERVICE_NAME,
    key_service_server::SERVICE_NAME,
    ca_service_server::SERVICE_NAME,
    admin_service_server::SERVICE_NAME,
];

pub struct HealthApi(pub watch::Receiver<Phase>);

#[tonic::async_trait]
impl Health for HealthApi {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        match status(is_known(&request), *self.0.borrow()) {
            ServingStatus::ServiceUnknown => Err(Status::not_found("no such service")),
            status => Ok(Response::new(reply(status))),
        }
    }

    /// Sends the status and then each change. A watcher of an unknown service is told so, and stays.
    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let is_known = is_known(&request);
        let changes = stream::unfold(
            (self.0.clone(), None),
            move |(mut phases, sent)| async move {
                let is_news = |&phase: &Phase| Some(status(is_known, phase)) != sent;
                let wanted = |phase: &Phase| is_news(phase) || *phase == Phase::Draining;
                let phase = *phases.wait_for(wanted).await.ok()?;
                let status = status(is_known, phase);
                is_news(&phase).then(|| (Ok(reply(status)), (phases, Some(status))))
            },
        );
        // A watcher would otherwise outlast the drain. This status tells it to connect again.
        let end = stream::iter([Err(Status::unavailable("the server is stopping"))]);
        Ok(Response::new(changes.chain(end).boxed()))
    }
}

fn is_known(request: &Request<HealthCheckRequest>) -> bool {
    SERVICES.contains(&request.get_ref().service.as_str())
}

fn status(is_known: bool, phase: Phase) -> ServingStatus {
    match phase {
        _ if !is_known => ServingStatus::ServiceUnknown,
        Phase::Serving => ServingStatus::Serving,
        Phase::NotServing | Phase::Draining => ServingStatus::NotServing,
    }
}

fn reply(status: ServingStatus) -> HealthCheckResponse {
    HealthCheckResponse {
        status: status.into(),
    }
}
