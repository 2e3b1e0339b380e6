//! The gRPC services.

mod admin;
mod calls;
mod deadline;
mod keys;
mod signer;

use std::sync::Arc;

use picnic_proto::v1::admin_service_server::AdminServiceServer;
use picnic_proto::v1::key_service_server::KeyServiceServer;
use picnic_proto::v1::signer_service_server::SignerServiceServer;
use tokio::net::TcpListener;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::HealthService;
use tonic_reflection::server::Builder;

use crate::cards::Cards;
use crate::keys::Keys;
use crate::signing::Signing;
use crate::telemetry::{Metrics, Readiness};

/// The future ends when `readiness` drains and the calls in progress have been answered.
pub fn serve(
    listener: TcpListener,
    signing: Signing,
    keys: Arc<Keys>,
    cards: Cards,
    metrics: Arc<Metrics>,
    readiness: &Readiness,
    workers: usize,
) -> anyhow::Result<impl Future<Output = Result<(), tonic::transport::Error>> + use<>> {
    let limits = signing.limits;
    let max_request_bytes = limits.max_request_bytes as usize;
    let signer = signer::SignerApi::new(signing, keys.clone(), metrics.clone(), workers);
    let keys = keys::KeysApi { keys, metrics: metrics.clone() };
    let router = Server::builder()
        .layer(calls::CallLayer::new(metrics, limits)?)
        .add_service(SignerServiceServer::new(signer).max_decoding_message_size(max_request_bytes))
        .add_service(KeyServiceServer::new(keys).max_decoding_message_size(max_request_bytes))
        .add_service(AdminServiceServer::new(admin::AdminApi { cards }))
        .add_service(HealthServer::new(HealthService::from_health_reporter(readiness.health())))
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    Ok(router.serve_with_incoming_shutdown(incoming, readiness.draining()))
}

/// With `google.rpc`, so that tools show error details as fields and not as bytes.
fn reflection() -> Builder<'static> {
    Builder::configure()
        .register_encoded_file_descriptor_set(picnic_proto::DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
}
