//! Learning who is at the other end of a connection.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::auth::{Peer, tls};

pub trait Io: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Io for T {}

pub type Stream = Pin<Box<dyn Io>>;

pub async fn open(
    socket: TcpStream,
    address: SocketAddr,
    acceptor: Option<TlsAcceptor>,
) -> io::Result<(Stream, Peer)> {
    socket.set_nodelay(true)?;
    let Some(acceptor) = acceptor else {
        return Ok((Box::pin(socket), Peer::development(address)));
    };
    match acceptor.accept(socket).into_fallible().await {
        Ok(stream) => {
            let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
            let peer = tls::peer(certificate.ok_or(io::ErrorKind::PermissionDenied)?, address);
            Ok((Box::pin(stream), peer))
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
