//! Putting the services behind a listener.

use std::sync::Arc;

use picnic_proto::v1::acme_service_server::AcmeServiceServer;
use picnic_proto::v1::admin_service_server::AdminServiceServer;
use picnic_proto::v1::approval_service_server::ApprovalServiceServer;
use picnic_proto::v1::ca_service_server::CaServiceServer;
use picnic_proto::v1::key_service_server::KeyServiceServer;
use picnic_proto::v1::signer_service_server::SignerServiceServer;
use tokio::net::TcpListener;
use tonic::service::Routes;
use tonic_health::pb::health_server::HealthServer;
use tonic_reflection::server::Builder;

use crate::health::HealthApi;
use crate::layer::CallLayer;
use crate::listener::accept_connections;
use crate::services::{AcmeApi, AdminApi, ApprovalsApi, CaApi, KeysApi, Services, SignerApi};
use crate::transport::Transport;

const MAX_MANAGEMENT_REQUEST_BYTES: usize = 256 << 10;

/// Returns the server's future, which ends once a drain has begun and every call has been answered.
///
/// # Errors
/// Fails if the API's own description cannot be read, which would be a fault of the build.
pub fn serve(
    listener: TcpListener,
    transport: Transport,
    services: Services,
) -> Result<impl Future<Output = ()>, tonic_reflection::server::Error> {
    let max_request_bytes = transport.limits.max_request_bytes as usize;
    let routes = Routes::default()
        .add_service(
            SignerServiceServer::new(services.signer).max_decoding_message_size(max_request_bytes),
        )
        .add_service(CaServiceServer::new(services.ca).max_decoding_message_size(max_request_bytes))
        .add_service(
            KeyServiceServer::new(services.keys)
                .max_decoding_message_size(MAX_MANAGEMENT_REQUEST_BYTES),
        )
        .add_service(
            AdminServiceServer::new(services.admin)
                .max_decoding_message_size(MAX_MANAGEMENT_REQUEST_BYTES),
        )
        .add_service(
            AcmeServiceServer::new(services.acme)
                .max_decoding_message_size(MAX_MANAGEMENT_REQUEST_BYTES),
        )
        .add_service(
            ApprovalServiceServer::new(ApprovalsApi)
                .max_decoding_message_size(MAX_MANAGEMENT_REQUEST_BYTES),
        )
        .add_service(HealthServer::new(HealthApi(transport.readiness.phases())))
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);
    let mut layer = CallLayer::new(transport, routes);
    layer.admit::<SignerApi>();
    layer.admit::<CaApi>();
    layer.admit::<AcmeApi>();
    layer.admit::<ApprovalsApi>();
    layer.admit::<KeysApi>();
    layer.admit::<AdminApi>();
    Ok(accept_connections(listener, Arc::new(layer)))
}

/// With `google.rpc`, so that tools show error details as fields and not as bytes.
fn reflection() -> Builder<'static> {
    Builder::configure()
        .register_encoded_file_descriptor_set(picnic_proto::DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
}
