//! `POST /login`: the JSON of trading a token for a client certificate. The rules are in the core.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use picnic_core::login::{LoginRequest, Logins, MAX_TOKEN_BYTES};
use picnic_core::{ApiError, ErrorReason};
use serde_json::{Value, json};

pub const PATH: &str = "/login";
const MAX_BODY_BYTES: usize = 2 * MAX_TOKEN_BYTES;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn answer(logins: &Arc<Logins>, client: IpAddr, request: Request) -> Response {
    if request.method() != Method::POST {
        return (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "POST")]).into_response();
    }
    let logged_in = async { logins.log_in(client, read(request).await?).await };
    match logged_in.await {
        Ok(credential) => reply(
            StatusCode::OK,
            json!({
                "identity": credential.identity,
                "rule": credential.rule,
                "certificate": credential.certificate,
                "expire_time": credential.expires.to_string(),
            }),
        ),
        Err(error) => refusal(&error),
    }
}

/// No error has the parser's own text, which could quote the token.
async fn read(request: Request) -> Result<LoginRequest, ApiError> {
    let body = axum::body::to_bytes(request.into_body(), MAX_BODY_BYTES);
    let Ok(Ok(body)) = tokio::time::timeout(BODY_TIMEOUT, body).await else {
        return Err(ApiError::invalid(format!(
            "the request must arrive whole in {BODY_TIMEOUT:?}, and have at most {MAX_BODY_BYTES} bytes"
        )));
    };
    let fields = || {
        let json: Value = serde_json::from_slice(&body).ok()?;
        Some(LoginRequest {
            token: json["token"].as_str()?.trim().to_owned(),
            public_key: BASE64_STANDARD.decode(json["public_key"].as_str()?).ok()?,
            rule: serde_json::from_value(json["rule"].clone()).ok()?,
        })
    };
    fields().ok_or_else(|| {
        ApiError::invalid(
            "send a JSON object with `token`, and `public_key` in base64, as `picnic login` does",
        )
    })
}

fn refusal(error: &ApiError) -> Response {
    let status = match error.reason {
        ErrorReason::InvalidRequest | ErrorReason::InvalidPublicKey => StatusCode::BAD_REQUEST,
        ErrorReason::Unauthenticated => StatusCode::FORBIDDEN,
        ErrorReason::RateLimited | ErrorReason::ServerBusy => StatusCode::TOO_MANY_REQUESTS,
        ErrorReason::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    let body = json!({ "error": { "reason": error.reason.name(), "message": error.message } });
    let mut response = reply(status, body);
    if let Some(delay) = error.retry_delay {
        response
            .headers_mut()
            .insert(RETRY_AFTER, delay.as_secs().max(1).into());
    }
    response
}

fn reply(status: StatusCode, body: Value) -> Response {
    let headers = [
        (CONTENT_TYPE, "application/json"),
        (CACHE_CONTROL, "no-store"),
    ];
    (status, headers, body.to_string()).into_response()
}
