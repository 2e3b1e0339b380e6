//! `/NAME.crl` and `/NAME.crt`, for anyone. They are signed, so they are served while sealed too.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::Ca;
use super::crl::{self, Latest};
use crate::names::KeyName;
use crate::service::Service;

/// After this, the last CRL is better than none.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(5);
const CACHING: &str = "public, max-age=60";

pub fn routes(service: Arc<Service>) -> Router {
    Router::new().fallback(get(answer)).with_state(service)
}

async fn answer(State(service): State<Arc<Service>>, uri: Uri, headers: HeaderMap) -> Response {
    let found = file(&service, uri.path(), &headers).await;
    found.unwrap_or_else(|| (StatusCode::NOT_FOUND, "not found\n").into_response())
}

/// Only the last part of the path counts, so a base URL may have a path of its own.
async fn file(service: &Arc<Service>, path: &str, headers: &HeaderMap) -> Option<Response> {
    let (name, extension) = path.rsplit('/').next()?.rsplit_once('.')?;
    let name = KeyName::new(name).ok()?;
    let ca = Ca::load(&service.vault.store.read_unverified(), &name).ok()?;
    let (kind, tag, der) = match extension {
        "crt" => {
            let certificate = ca.certificate().ok()?;
            (
                "application/pkix-cert",
                certificate.serial.to_string(),
                certificate.der().to_vec().into(),
            )
        }
        "crl" => {
            let crl =
                match tokio::time::timeout(RENEWAL_TIMEOUT, crl::current(service, &name)).await {
                    Ok(Ok(crl)) => crl,
                    _ => Latest::of(&service.vault.store.read_unverified(), &name).ok()?.crl?,
                };
            (
                "application/pkix-crl",
                format!("{}-{}", crl.number, crl.this_update.as_second()),
                crl.der.clone(),
            )
        }
        _ => return None,
    };
    let tag = format!("\"{tag}\"");
    let fields = [(CONTENT_TYPE, kind), (CACHE_CONTROL, CACHING), (ETAG, &tag)];
    Some(match headers.get(IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        true => (StatusCode::NOT_MODIFIED, fields).into_response(),
        false => (fields, der).into_response(),
    })
}
