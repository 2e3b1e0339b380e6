//! Connections, with a bound on everything that a client can hold. tonic's own server has neither a
//! limit on them nor a way to cut off one that stalls.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

use crate::layer::CallLayer;
use crate::{connection, handshake};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const EVICTION_TIMEOUT: Duration = Duration::from_millis(100);

/// Ends when the service drains and every connection has closed.
pub async fn accept_connections(mut listener: TcpListener, layer: Arc<CallLayer>) {
    let transport = &layer.transport;
    let most = transport.limits.max_connections;
    let permits = Arc::new(Semaphore::new(most as usize));
    // Dropping one ends its connection, unless that has shown an identity.
    let mut handshakes = VecDeque::<oneshot::Sender<()>>::new();
    loop {
        let (socket, address) = tokio::select! {
            // This one waits out errors such as running out of file descriptors.
            accepted = axum::serve::Listener::accept(&mut listener) => accepted,
            () = transport.readiness.draining() => break,
        };
        if handshakes.len() > 2 * most as usize {
            handshakes.retain(|handshake| !handshake.is_closed());
        }
        // Strangers who say nothing must not keep out a client who would.
        let mut permit = permits.clone().try_acquire_owned().ok();
        if permit.is_none()
            && std::iter::from_fn(|| handshakes.pop_front()).any(|oldest| !oldest.is_closed())
        {
            permit = timeout(EVICTION_TIMEOUT, permits.clone().acquire_owned())
                .await
                .ok()
                .and_then(Result::ok);
        }
        let Some(permit) = permit else {
            transport.observer.connection_cut("limit");
            continue;
        };
        let (handshake, evicted) = oneshot::channel();
        handshakes.push_back(handshake);
        let layer = layer.clone();
        tokio::spawn(async move {
            let connections = &layer.transport.usage.connections;
            connections.fetch_add(1, Ordering::Relaxed);
            serve_socket(socket, address, &layer, evicted).await;
            connections.fetch_sub(1, Ordering::Relaxed);
            drop(permit);
        });
    }
    drop((listener, handshakes));
    drop(permits.acquire_many(most).await);
}

async fn serve_socket(
    socket: TcpStream,
    address: SocketAddr,
    layer: &Arc<CallLayer>,
    mut evicted: oneshot::Receiver<()>,
) {
    let transport = &layer.transport;
    let acceptor = transport.tls.as_ref().map(|current| current());
    let open = Box::pin(handshake::open(socket, address, acceptor));
    let opened = tokio::select! {
        biased;
        opened = timeout(HANDSHAKE_TIMEOUT, open) => opened.unwrap_or_else(|late| Err(late.into())),
        _ = &mut evicted => Err(io::Error::other("the connection limit was reached")),
    };
    match opened {
        Ok((stream, principal)) => {
            // A revoked identity still passes TLS, but it is a stranger.
            let evicted = (!transport.access.is_known(&principal)).then_some(evicted);
            tokio::select! {
                () = connection::serve(stream, principal, layer) => (),
                Some(_) = OptionFuture::from(evicted) => (),
            }
        }
        Err(cause) => {
            transport.observer.handshake_failed();
            tracing::debug!(%address, %cause, "a handshake failed");
        }
    }
}
