//! OCSP over HTTP (RFC 6960, appendix A), with the cache headers of RFC 9919.

use std::time::{Duration, UNIX_EPOCH};

use axum::body::{Body, HttpBody, to_bytes};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_TYPE, ETAG, EXPIRES, IF_NONE_MATCH, LAST_MODIFIED,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use httpdate::fmt_http_date;
use jiff::Timestamp;
use picnic_core::ca::{MAX_OCSP_REQUEST_BYTES, OcspAnswer, OcspRefusal, OcspResponder};
use tokio::time::timeout;

use super::ocsp_path::OcspPath;

const OCSP_RESPONSE: HeaderValue = HeaderValue::from_static("application/ocsp-response");
const BODY_TIMEOUT: Duration = Duration::from_secs(5);

/// Answers the request that is in the path.
pub async fn get(responder: &OcspResponder, path: OcspPath<'_>, headers: &HeaderMap) -> Response {
    // What is not base64 is refused and counted like any other malformed request.
    let request = path.request().unwrap_or_default();
    match responder.answer(&path.ca, &request).await {
        Ok(answer) => signed(&answer, headers.get(IF_NONE_MATCH)),
        Err(refusal) => refused(refusal),
    }
}

/// Answers the request that is in the body.
pub async fn post(responder: &OcspResponder, path: OcspPath<'_>, body: Body) -> Response {
    let too_long = || {
        let message = format!("an OCSP request has at most {MAX_OCSP_REQUEST_BYTES} bytes\n");
        (StatusCode::PAYLOAD_TOO_LARGE, message).into_response()
    };
    if body.size_hint().lower() > MAX_OCSP_REQUEST_BYTES as u64 {
        return too_long();
    }
    let request = match timeout(BODY_TIMEOUT, to_bytes(body, MAX_OCSP_REQUEST_BYTES)).await {
        Ok(Ok(request)) => request,
        // The only other cause is a broken connection.
        Ok(Err(_)) => return too_long(),
        Err(_) => {
            let message = format!("send the request within {BODY_TIMEOUT:?}\n");
            return (StatusCode::REQUEST_TIMEOUT, message).into_response();
        }
    };
    match responder.answer(&path.ca, &request).await {
        Ok(answer) => signed(&answer, None),
        Err(refusal) => refused(refusal),
    }
}

fn signed(answer: &OcspAnswer, known_tag: Option<&HeaderValue>) -> Response {
    let tag = format!("\"{}\"", answer.sha256);
    let is_known = known_tag.is_some_and(|known| *known == tag);
    let max_age = answer.max_age().as_secs();
    let caching = format!("max-age={max_age}, public, no-transform, must-revalidate");
    let fields = [
        (CACHE_CONTROL, caching),
        (ETAG, tag),
        (LAST_MODIFIED, http_date(answer.produced_at)),
        (EXPIRES, http_date(answer.next_update)),
    ];
    if is_known {
        return (StatusCode::NOT_MODIFIED, fields).into_response();
    }
    ([(CONTENT_TYPE, OCSP_RESPONSE)], fields, answer.der.clone()).into_response()
}

fn http_date(time: Timestamp) -> String {
    fmt_http_date(UNIX_EPOCH + Duration::from_secs(time.as_second().max(0).unsigned_abs()))
}

/// Its status is 200, since clients read no other reply as OCSP.
fn refused(refusal: OcspRefusal) -> Response {
    let fields = [
        (CONTENT_TYPE, OCSP_RESPONSE),
        (CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ];
    (fields, refusal.to_der()).into_response()
}
