//! One write to the socket for all that a connection has to send.
//!
//! HTTP/2 flushes after each frame of more than a few hundred bytes, which would be a system call
//! for each certificate, and several for a Picnic signature.

use std::io::{self, IoSlice, Write};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {
    /// Takes as much as there is room for without writing to the socket, which may be nothing.
    fn hold(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize>;
}

impl Stream for TcpStream {
    fn hold(&mut self, _: &[IoSlice<'_>]) -> io::Result<usize> {
        Ok(0)
    }
}

/// rustls holds up to 64 KiB of records, and frees each one as it is sent.
impl Stream for TlsStream<TcpStream> {
    fn hold(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        self.get_mut().1.writer().write_vectored(slices)
    }
}

/// A stream that ignores flushes. Its owner must call [`Corked::poll_send`] before it waits.
#[derive(Clone)]
pub struct Corked(Arc<Mutex<dyn Stream>>);

impl Corked {
    pub fn new(stream: impl Stream + 'static) -> Self {
        Self(Arc::new(Mutex::new(stream)))
    }

    /// Writes what is held to the socket.
    pub fn poll_send(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream()).poll_flush(context)
    }

    /// Only the connection's own task takes the lock.
    fn stream(&self) -> MutexGuard<'_, dyn Stream + 'static> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AsyncRead for Corked {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream()).poll_read(context, buffer)
    }
}

impl AsyncWrite for Corked {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut stream = self.stream();
        match stream.hold(slices)? {
            0 => Pin::new(&mut *stream).poll_write_vectored(context, slices),
            held => Poll::Ready(Ok(held)),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// TLS sends what it holds before it closes.
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream()).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use rustls::crypto::aws_lc_rs;
    use rustls::pki_types::PrivatePkcs8KeyDer;
    use rustls::{ClientConfig, RootCertStore, ServerConfig};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;
    use tokio_rustls::{TlsAcceptor, TlsConnector, client};

    use super::*;

    async fn connected() -> (Corked, client::TlsStream<TcpStream>) {
        let own = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
        let provider = Arc::new(aws_lc_rs::default_provider());
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![own.cert.der().clone()], key.into());
        let acceptor = TlsAcceptor::from(Arc::new(server.unwrap()));
        let mut roots = RootCertStore::empty();
        roots.add(own.cert.der().clone()).unwrap();
        let client = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        let connector = TlsConnector::from(Arc::new(client.with_no_client_auth()));

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let socket = TcpStream::connect(listener.local_addr().unwrap()).await;
        let (server, client) = tokio::try_join!(
            acceptor.accept(listener.accept().await.unwrap().0),
            connector.connect("localhost".try_into().unwrap(), socket.unwrap()),
        )
        .unwrap();
        (Corked::new(server), client)
    }

    #[tokio::test]
    async fn only_the_owner_sends_what_was_flushed() {
        let (mut corked, mut client) = connected().await;
        corked.write_all(b"sent").await.unwrap();
        poll_fn(|context| corked.poll_send(context)).await.unwrap();
        corked.write_all(b"held").await.unwrap();
        corked.flush().await.unwrap();
        drop(corked);

        let mut received = Vec::new();
        client.read_to_end(&mut received).await.unwrap_err();
        assert_eq!(received, b"sent");
    }

    #[tokio::test]
    async fn more_than_it_can_hold_arrives_in_order_before_the_close() {
        let (mut corked, mut client) = connected().await;
        let sent: Vec<u8> = (0..1_000_003u32).flat_map(u32::to_le_bytes).collect();
        let send = async {
            for piece in sent.chunks(9_999) {
                corked.write_all(piece).await?;
            }
            corked.shutdown().await
        };
        let mut received = Vec::new();
        tokio::try_join!(send, client.read_to_end(&mut received)).unwrap();
        assert!(received == sent);
    }
}
