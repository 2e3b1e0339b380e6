//! One request of HTTP/1.1, within limits of size. No error has anything that the host sent.

use axum::http::header::{ACCEPT, CONNECTION, HOST, LOCATION, USER_AGENT};
use axum::http::{Request, StatusCode};
use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use picnic_core::acme::NetworkError::Failed;
use picnic_core::acme::{HttpAnswer, NetworkError};
use tokio::io::{AsyncRead, AsyncWrite};
use url::{Position, Url};

const MAX_HEADER_BYTES: usize = 16 << 10;

/// Sends one GET. Of the answer it reads only the head, unless the status is 200.
pub async fn get(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin,
    url: &Url,
    max_body_bytes: usize,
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
            let body = Limited::new(body, max_body_bytes).collect().await;
            let body = body.map_err(|error| match error.is::<LengthLimitError>() {
                true => Failed(format!(
                    "sent over {max_body_bytes} bytes, which is more than the answer can have"
                )),
                false => broken(),
            });
            answer.body = body?.to_bytes().into();
        }
        Ok(answer)
    };
    // The connection runs in this task, so that it ends with it. Its own failure
    // reaches the exchange.
    tokio::select! {
        answer = exchange => answer,
        never = connection.then(|_| std::future::pending()) => never,
    }
}
