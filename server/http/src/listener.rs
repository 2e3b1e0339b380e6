//! The plain HTTP listeners, with bounds on what a client can hold.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::HeaderValue;
use axum::http::header::CONNECTION;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

const MAX_HEADER_BYTES: usize = 16 << 10;
/// It starts when the last reply has left, so it bounds the time that a connection is idle too.
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);
/// After this, a connection's next reply is its last.
const REUSE_PERIOD: Duration = Duration::from_secs(30);
/// Time for a large CRL on a slow link.
const LAST_REPLY_TIMEOUT: Duration = Duration::from_secs(300);

/// Answers requests until it is dropped. A connection is kept for more of them only while over half
/// of the places are free, so that busy clients cannot keep others out.
pub async fn serve(mut listener: TcpListener, max_connections: usize, routes: Router) {
    let permits = Arc::new(Semaphore::new(max_connections));
    let server = http_server();
    while let Ok(permit) = permits.clone().acquire_owned().await {
        // This one waits out errors such as running out of file descriptors.
        let (socket, _) = axum::serve::Listener::accept(&mut listener).await;
        // Otherwise the end of a long reply waits for the client to acknowledge the rest.
        drop(socket.set_nodelay(true));
        let opened = Instant::now();
        let permits = permits.clone();
        let routes = TowerToHyperService::new(routes.clone());
        let service = service_fn(move |request| {
            let is_last = opened.elapsed() > REUSE_PERIOD
                || permits.available_permits() <= max_connections / 2;
            let reply = routes.call(request);
            async move {
                let mut reply = reply.await?;
                if is_last {
                    let close = HeaderValue::from_static("close");
                    reply.headers_mut().insert(CONNECTION, close);
                }
                Ok::<_, Infallible>(reply)
            }
        });
        let connection = server.serve_connection(TokioIo::new(socket), service);
        tokio::spawn(async move {
            let life = REUSE_PERIOD + LAST_REPLY_TIMEOUT;
            drop((tokio::time::timeout(life, connection).await, permit));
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
