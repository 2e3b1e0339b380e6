//! The gRPC services.

mod admin;
mod audit;
mod ca;
mod ca_lists;
mod deadline;
mod identities;
mod keys;
mod layer;
mod pages;
mod seal;
mod signer;
mod transport;

use std::sync::Arc;

use jiff::Timestamp;
use picnic_proto::v1::admin_service_server::AdminServiceServer;
use picnic_proto::v1::ca_service_server::CaServiceServer;
use picnic_proto::v1::key_service_server::KeyServiceServer;
use picnic_proto::v1::signer_service_server::SignerServiceServer;
use tokio::net::TcpListener;
use tonic::service::Routes;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::HealthService;
use tonic_reflection::server::Builder;

use crate::auth::tls::Tls;
use crate::call::Call;
use crate::error::ApiError;
use crate::service::Service;

const MAX_MANAGEMENT_REQUEST_BYTES: usize = 256 << 10;

/// The future ends when the service drains and the calls in progress have been answered. Without
/// `tls`, every caller may do everything.
pub fn serve(
    listener: TcpListener,
    tls: Option<Arc<Tls>>,
    service: &Arc<Service>,
) -> anyhow::Result<impl Future<Output = ()> + use<>> {
    let max_request_bytes = service.limits.max_request_bytes as usize;
    let routes = Routes::default()
        .add_service(
            SignerServiceServer::new(signer::SignerApi)
                .max_decoding_message_size(max_request_bytes),
        )
        .add_service(CaServiceServer::new(ca::CaApi).max_decoding_message_size(max_request_bytes))
        .add_service(
            KeyServiceServer::new(keys::KeysApi)
                .max_decoding_message_size(MAX_MANAGEMENT_REQUEST_BYTES),
        )
        .add_service(
            AdminServiceServer::new(admin::AdminApi)
                .max_decoding_message_size(MAX_MANAGEMENT_REQUEST_BYTES),
        )
        .add_service(HealthServer::new(HealthService::from_health_reporter(
            service.readiness.health(),
        )))
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);
    Ok(transport::serve(listener, tls, Arc::new(layer::Calls::new(service.clone(), routes)?)))
}

/// With `google.rpc`, so that tools show error details as fields and not as bytes.
fn reflection() -> Builder<'static> {
    Builder::configure()
        .register_encoded_file_descriptor_set(picnic_proto::DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
}

/// Answers a request that the layer has admitted.
async fn reply<In, Out, Work>(
    request: Request<In>,
    handle: impl FnOnce(Call, In) -> Work,
) -> Result<Response<Out>, Status>
where
    Work: Future<Output = Result<Out, ApiError>>,
{
    let (_, mut extensions, message) = request.into_parts();
    let call: Call =
        extensions.remove().ok_or_else(|| ApiError::internal("a call was not admitted"))?;
    // A request can follow its headers by any time, and its caller be revoked meanwhile.
    let answer = async {
        call.records().map(drop)?;
        handle(call.clone(), message).await
    };
    answer.await.map(Response::new).map_err(|error| call.refuse(error))
}

fn time(time: Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() }
        .normalized()
}

fn read_time(time: prost_types::Timestamp) -> Result<Timestamp, ApiError> {
    let time = std::time::SystemTime::try_from(time).ok().and_then(|time| time.try_into().ok());
    time.ok_or_else(|| ApiError::invalid("a time is out of range; use the years 1 to 9999"))
}
