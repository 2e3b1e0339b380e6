//! The plain HTTP listeners, with bounds on what a client can hold.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

const MAX_HEADER_BYTES: usize = 16 << 10;
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);
/// Time for a large CRL on a slow link.
const CONNECTION_LIFE: Duration = Duration::from_secs(300);

/// Answers one request on each connection, until it is dropped.
pub async fn serve(mut listener: TcpListener, max_connections: usize, routes: Router) {
    let permits = Arc::new(Semaphore::new(max_connections));
    let mut server = http_server();
    server.keep_alive(false);
    while let Ok(permit) = permits.clone().acquire_owned().await {
        // This one waits out errors such as running out of file descriptors.
        let (socket, _) = axum::serve::Listener::accept(&mut listener).await;
        let routes = TowerToHyperService::new(routes.clone());
        let connection = server.serve_connection(TokioIo::new(socket), routes);
        tokio::spawn(async move {
            drop((
                tokio::time::timeout(CONNECTION_LIFE, connection).await,
                permit,
            ));
        });
    }
}

/// The settings that every listener has.
pub fn http_server() -> http1::Builder {
    let mut server = http1::Builder::new();
    server
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT);
    server.max_buf_size(MAX_HEADER_BYTES).half_close(true);
    server
}
