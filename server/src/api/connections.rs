//! Accepting connections, and learning who is at the other end of each.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::stream::{self, Stream, StreamExt};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tonic::transport::server::Connected;

use crate::auth::Peer;
use crate::auth::tls::{self, Tls};
use crate::telemetry::Metrics;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HANDSHAKES: usize = 512;
/// After a failure such as running out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

trait Io: AsyncRead + AsyncWrite + Send {}
impl<T: AsyncRead + AsyncWrite + Send> Io for T {}

pub struct Connection {
    io: Pin<Box<dyn Io>>,
    peer: Peer,
}

pub fn accept(
    listener: TcpListener,
    tls: Option<Arc<Tls>>,
    metrics: Arc<Metrics>,
) -> impl Stream<Item = io::Result<Connection>> {
    let sockets = stream::unfold(listener, async |listener| {
        loop {
            match listener.accept().await {
                Ok(accepted) => return Some((accepted, listener)),
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            }
        }
    });
    let connections = sockets.map(move |(socket, address)| {
        let (acceptor, metrics) = (tls.as_ref().map(|tls| tls.acceptor()), metrics.clone());
        tokio::spawn(async move {
            let opened = timeout(HANDSHAKE_TIMEOUT, open(socket, address, acceptor)).await;
            let opened = opened.unwrap_or_else(|elapsed| Err(elapsed.into()));
            let failed = |cause: &io::Error| {
                metrics.failed_handshakes.inc();
                tracing::debug!(%address, %cause, "a handshake failed");
            };
            opened.inspect_err(failed).ok()
        })
    });
    connections
        .buffer_unordered(MAX_HANDSHAKES)
        .filter_map(|opened| std::future::ready(opened.ok().flatten().map(Ok)))
}

async fn open(
    socket: TcpStream,
    address: SocketAddr,
    acceptor: Option<TlsAcceptor>,
) -> io::Result<Connection> {
    socket.set_nodelay(true)?;
    let Some(acceptor) = acceptor else {
        return Ok(Connection { io: Box::pin(socket), peer: Peer::development(address) });
    };
    match acceptor.accept(socket).into_fallible().await {
        Ok(stream) => {
            let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
            let peer = tls::peer(certificate.ok_or(io::ErrorKind::PermissionDenied)?, address);
            Ok(Connection { io: Box::pin(stream), peer })
        }
        Err((error, mut socket)) => {
            // Closing over unread bytes sends a reset, which can overtake the alert that says why.
            drop(socket.shutdown().await);
            drop(
                timeout(
                    Duration::from_secs(1),
                    tokio::io::copy(&mut socket.take(1 << 20), &mut tokio::io::sink()),
                )
                .await,
            );
            Err(error)
        }
    }
}

impl Connected for Connection {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.peer.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.io.as_mut().poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.io.as_mut().poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.io.as_mut().poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.as_mut().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.as_mut().poll_shutdown(context)
    }
}
