//! The connections that the server makes, first of all for ACME's validation.
//! The core has decided where each may go.

mod dns;
mod fetcher;
mod request;
mod tls;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use picnic_core::acme::NetworkError::{Failed, Unreachable};
use picnic_core::acme::{HttpAnswer, Network, NetworkError};
use tokio::net::TcpStream;
use url::Url;

pub use fetcher::HttpsFetcher;
use request::get;

/// Short enough to try four addresses within a validation's time.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// A key authorization has 87 bytes.
const MAX_BODY_BYTES: usize = 1 << 10;
const TLS_ALPN_PROTOCOL: &[u8] = b"acme-tls/1";

/// The real network. It uses no proxy.
pub struct Outbound {
    resolver: Option<SocketAddr>,
}

impl Outbound {
    /// Asks the DNS server at `resolver`, or with none, the host's own.
    pub fn new(resolver: Option<SocketAddr>) -> Self {
        Self { resolver }
    }
}

impl Network for Outbound {
    fn addresses<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Result<Vec<IpAddr>, String>> {
        dns::addresses(self.resolver, host).boxed()
    }

    fn texts<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Vec<Vec<u8>>, String>> {
        dns::texts(self.resolver, name).boxed()
    }

    fn get<'a>(
        &'a self,
        to: SocketAddr,
        url: &'a Url,
    ) -> BoxFuture<'a, Result<HttpAnswer, NetworkError>> {
        Box::pin(async move {
            let socket = connect(to).await?;
            if url.scheme() == "http" {
                return get(socket, url, MAX_BODY_BYTES).await;
            }
            get(
                tls::connect(socket, to, url.domain(), b"http/1.1").await?,
                url,
                MAX_BODY_BYTES,
            )
            .await
        })
    }

    fn challenge_certificate<'a>(
        &'a self,
        to: SocketAddr,
        server_name: &'a str,
    ) -> BoxFuture<'a, Result<Vec<u8>, NetworkError>> {
        Box::pin(async move {
            let stream =
                tls::connect(connect(to).await?, to, Some(server_name), TLS_ALPN_PROTOCOL).await?;
            let (_, session) = stream.get_ref();
            let certificate = session.peer_certificates().and_then(<[_]>::first);
            (certificate.filter(|_| session.alpn_protocol() == Some(TLS_ALPN_PROTOCOL)))
                .map(|certificate| certificate.to_vec())
                .ok_or_else(|| Failed("does not speak acme-tls/1".to_owned()))
        })
    }
}

async fn connect(to: SocketAddr) -> Result<TcpStream, NetworkError> {
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(to)).await;
    (connected.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())))
        .map_err(|error| Unreachable(error.kind().to_string()))
}
