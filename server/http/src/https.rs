//! The HTTPS listener, which asks for no client certificate.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::Request;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use picnic_core::acme::Acme;
use picnic_core::login::Logins;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::{acme, listener, login};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Time for the header, the body, a validation and the reply.
const CONNECTION_LIFE: Duration = Duration::from_secs(60);

/// Serves ACME and login until `stop` ends, and then finishes the requests that have begun. `tls`
/// gives the latest certificate.
pub async fn serve_https(
    mut socket: TcpListener,
    max_connections: usize,
    tls: impl Fn() -> TlsAcceptor,
    service: Arc<Acme>,
    logins: Arc<Logins>,
    stop: impl Future<Output = ()>,
) {
    let permits = Arc::new(Semaphore::new(max_connections));
    let mut server = listener::http_server();
    // A POST that met the closing of an idle connection would fail, and clients do not repeat one.
    server.keep_alive(false);
    let accept = async {
        while let Ok(permit) = permits.clone().acquire_owned().await {
            let (stream, client) = axum::serve::Listener::accept(&mut socket).await;
            let Some(place) = service.connect(client.ip(), max_connections) else {
                continue;
            };
            drop(stream.set_nodelay(true));
            let handshake = timeout(HANDSHAKE_TIMEOUT, tls().accept(stream));
            let (server, service) = (server.clone(), service.clone());
            let logins = logins.clone();
            tokio::spawn(async move {
                let _held = (permit, place);
                let Ok(Ok(stream)) = handshake.await else {
                    return;
                };
                let answer = service_fn(async |request: Request<_>| {
                    let request = request.map(Body::new);
                    Ok::<_, Infallible>(match request.uri().path() {
                        login::PATH => login::answer(&logins, client.ip(), request).await,
                        _ => acme::answer(&service, client.ip(), request).await,
                    })
                });
                let connection = server.serve_connection(TokioIo::new(stream), answer);
                drop(timeout(CONNECTION_LIFE, connection).await);
            });
        }
    };
    tokio::select! {
        () = accept => (),
        () = stop => (),
    }
    drop(socket);
    drop(permits.acquire_many(max_connections as u32).await);
}
