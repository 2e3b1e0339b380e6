//! The connections that ACME's validation makes. The core has decided where each may go.

mod dns;
mod tls;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use axum::http::header::{ACCEPT, CONNECTION, HOST, LOCATION, USER_AGENT};
use axum::http::{Request, StatusCode};
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use picnic_core::acme::NetworkError::{Failed, Unreachable};
use picnic_core::acme::{HttpAnswer, Network, NetworkError};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use url::{Position, Url};

/// Short enough to try four addresses within a validation's time.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_HEADER_BYTES: usize = 16 << 10;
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
                return get(socket, url).await;
            }
            get(
                tls::connect(socket, to, url.domain(), b"http/1.1").await?,
                url,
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

async fn get(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin,
    url: &Url,
) -> Result<HttpAnswer, NetworkError> {
    let broken = || Failed("gave no whole answer in HTTP".to_owned());
    let request = Request::get(&url[Position::BeforePath..Position::AfterQuery])
        .header(HOST, &url[Position::BeforeHost..Position::AfterPort])
        .header(USER_AGENT, concat!("picnicd/", env!("CARGO_PKG_VERSION")))
        .header(ACCEPT, "*/*")
        .header(CONNECTION, "close")
        .body(Empty::<Bytes>::new())
        .map_err(|_| Failed("cannot be asked for that address".to_owned()))?;
    let mut client = http1::Builder::new();
    let handshake = client
        .max_buf_size(MAX_HEADER_BYTES)
        .title_case_headers(true)
        .handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(|_| broken())?;
    let exchange = async move {
        let (head, body) = sender
            .send_request(request)
            .await
            .map_err(|_| broken())?
            .into_parts();
        let location = head
            .headers
            .get(LOCATION)
            .and_then(|value| value.to_str().ok());
        let mut answer = HttpAnswer {
            status: head.status.as_u16(),
            location: location.map(str::to_owned),
            body: Vec::new(),
        };
        if head.status == StatusCode::OK {
            let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
            let body = body.map_err(|error| match error.is::<LengthLimitError>() {
                true => Failed(format!(
                    "sent over {MAX_BODY_BYTES} bytes, which is no key authorization"
                )),
                false => broken(),
            });
            answer.body = body?.to_bytes().into();
        }
        Ok(answer)
    };
    // The connection runs in this task, so that it ends with the validation. Its own failure
    // reaches the exchange.
    tokio::select! {
        answer = exchange => answer,
        never = connection.then(|_| std::future::pending()) => never,
    }
}
