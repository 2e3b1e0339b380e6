//! `/NAME.crl`, `/NAME.crt` and `/NAME.ocsp`, for anyone.

mod ocsp;
mod ocsp_path;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use picnic_core::KeyName;
use picnic_core::ca::{Cas, OcspResponder};
use tokio::net::TcpListener;

use self::ocsp_path::OcspPath;
use crate::listener;

const CACHING: &str = "public, max-age=60";

struct Sources {
    cas: Cas,
    responder: OcspResponder,
}

struct PublishedFile {
    content_type: &'static str,
    /// Changes whenever the file does.
    version: String,
    der: Bytes,
}

/// Serves each CA's CRL, certificate and OCSP answers until it is dropped.
pub async fn serve_published(socket: TcpListener, max_connections: usize, cas: Cas) {
    let responder = OcspResponder::new(cas.clone());
    let routes = Router::new()
        .fallback(get(answer_get).post(answer_post))
        .with_state(Arc::new(Sources { cas, responder }));
    listener::serve(socket, max_connections, routes).await;
}

async fn answer_get(State(sources): State<Arc<Sources>>, request: Request) -> Response {
    let (head, _) = request.into_parts();
    match OcspPath::parse(head.uri.path()) {
        Some(path) => ocsp::get(&sources.responder, path, &head.headers).await,
        None => get_file(&sources.cas, head.uri.path(), &head.headers).await,
    }
}

async fn answer_post(State(sources): State<Arc<Sources>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    match OcspPath::parse(head.uri.path()) {
        Some(path) => ocsp::post(&sources.responder, path, body).await,
        None => (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "GET,HEAD")]).into_response(),
    }
}

async fn get_file(cas: &Cas, path: &str, headers: &HeaderMap) -> Response {
    let Some(file) = find(cas, path).await else {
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
