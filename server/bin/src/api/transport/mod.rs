//! Connections, with a bound on everything that a client can hold. tonic's own server has neither a
//! limit on them nor a way to cut off one that stalls.

mod bodies;
mod connection;
mod handshake;
mod room;

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

use super::layer::Calls;
use crate::auth::tls::Tls;

pub use bodies::{ReplyBody, RequestBody};
pub use room::{Activity, Room};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const EVICTION_TIMEOUT: Duration = Duration::from_millis(100);

/// Ends when the service drains and every connection has closed.
pub async fn serve(mut listener: TcpListener, tls: Option<Arc<Tls>>, calls: Arc<Calls>) {
    let service = &calls.service;
    let most = service.limits.max_connections;
    let places = Arc::new(Semaphore::new(most as usize));
    // Dropping one ends its connection, unless that has shown an identity.
    let mut handshakes = VecDeque::<oneshot::Sender<()>>::new();
    loop {
        let (socket, address) = tokio::select! {
            // This one waits out errors such as running out of file descriptors.
            accepted = axum::serve::Listener::accept(&mut listener) => accepted,
            () = service.readiness.draining() => break,
        };
        if handshakes.len() > 2 * most as usize {
            handshakes.retain(|handshake| !handshake.is_closed());
        }
        // Strangers who say nothing must not keep out a client who would.
        let mut place = places.clone().try_acquire_owned().ok();
        if place.is_none()
            && std::iter::from_fn(|| handshakes.pop_front()).any(|oldest| !oldest.is_closed())
        {
            place = timeout(EVICTION_TIMEOUT, places.clone().acquire_owned())
                .await
                .ok()
                .and_then(Result::ok);
        }
        let Some(place) = place else {
            service.metrics.connection_cut("limit");
            continue;
        };
        let (handshake, evicted) = oneshot::channel();
        handshakes.push_back(handshake);
        let (tls, calls) = (tls.clone(), calls.clone());
        tokio::spawn(async move {
            calls.service.metrics.connections.inc();
            attend(socket, address, tls, &calls, evicted).await;
            calls.service.metrics.connections.dec();
            drop(place);
        });
    }
    drop((listener, handshakes));
    drop(places.acquire_many(most).await);
}

async fn attend(
    socket: TcpStream,
    address: SocketAddr,
    tls: Option<Arc<Tls>>,
    calls: &Arc<Calls>,
    mut evicted: oneshot::Receiver<()>,
) {
    let open = Box::pin(handshake::open(socket, address, tls.map(|tls| tls.acceptor())));
    let opened = tokio::select! {
        biased;
        opened = timeout(HANDSHAKE_TIMEOUT, open) => opened.unwrap_or_else(|late| Err(late.into())),
        _ = &mut evicted => Err(io::Error::other("its place was needed")),
    };
    match opened {
        Ok((stream, peer)) => {
            // A revoked identity still passes TLS, but it is a stranger.
            let evicted = (!connection::is_known(&peer, calls)).then_some(evicted);
            tokio::select! {
                () = connection::serve(stream, peer, calls) => (),
                Some(_) = OptionFuture::from(evicted) => (),
            }
        }
        Err(cause) => {
            calls.service.metrics.failed_handshakes.inc();
            tracing::debug!(%address, %cause, "a handshake failed");
        }
    }
}
