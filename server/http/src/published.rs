//! `/NAME.crl` and `/NAME.crt`, for anyone.

use axum::Router;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use picnic_core::KeyName;
use picnic_core::ca::Cas;
use tokio::net::TcpListener;

use crate::listener;

const CACHING: &str = "public, max-age=60";

struct PublishedFile {
    content_type: &'static str,
    /// Changes whenever the file does.
    version: String,
    der: Bytes,
}

/// Serves each CA's CRL and certificate until it is dropped.
pub async fn serve_published(socket: TcpListener, max_connections: usize, cas: Cas) {
    listener::serve(
        socket,
        max_connections,
        Router::new().fallback(get(answer)).with_state(cas),
    )
    .await;
}

async fn answer(State(cas): State<Cas>, uri: Uri, headers: HeaderMap) -> Response {
    let Some(file) = find(&cas, uri.path()).await else {
        return (StatusCode::NOT_FOUND, "not found\n").into_response();
    };
    let tag = format!("\"{}\"", file.version);
    let fields = [
        (CONTENT_TYPE, file.content_type),
        (CACHE_CONTROL, CACHING),
        (ETAG, &tag),
    ];
    if headers
        .get(IF_NONE_MATCH)
        .is_some_and(|known| *known == tag)
    {
        (StatusCode::NOT_MODIFIED, fields).into_response()
    } else {
        (fields, file.der).into_response()
    }
}

/// Only the last part of the path counts, so a base URL may have a path of its own.
async fn find(cas: &Cas, path: &str) -> Option<PublishedFile> {
    let (name, extension) = path.rsplit('/').next()?.rsplit_once('.')?;
    let name = KeyName::new(name).ok()?;
    match extension {
        "crt" => cas
            .public_certificate(&name)
            .map(|certificate| PublishedFile {
                content_type: "application/pkix-cert",
                version: certificate.serial.to_string(),
                der: Bytes::copy_from_slice(certificate.der()),
            }),
        "crl" => cas.public_crl(&name).await.map(|crl| PublishedFile {
            content_type: "application/pkix-crl",
            version: format!("{}-{}", crl.number, crl.this_update.as_second()),
            der: crl.der.clone(),
        }),
        _ => None,
    }
}
