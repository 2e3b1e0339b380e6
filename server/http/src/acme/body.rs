//! Reading the body of a POST, within limits of size and time.

use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use http_body_util::BodyExt;
use picnic_core::acme::ProblemType::Malformed;
use picnic_core::acme::{Problem, Visit};

const MEDIA_TYPE: &str = "application/jose+json";
const TIMEOUT: Duration = Duration::from_secs(10);

pub async fn read(request: Request, max_bytes: usize, visit: &Visit) -> Result<Vec<u8>, Problem> {
    let media_type = (request.headers().get(CONTENT_TYPE))
        .and_then(|value| value.to_str().ok()?.split(';').next());
    if !media_type.is_some_and(|given| given.trim().eq_ignore_ascii_case(MEDIA_TYPE)) {
        return Err(Malformed
            .because(format!("the Content-Type must be {MEDIA_TYPE}"))
            .with_status(415));
    }
    let too_long = || {
        Malformed
            .because(format!("the request is over {max_bytes} bytes"))
            .with_status(413)
    };
    let mut body = request.into_body();
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(too_long());
    }
    let read = async {
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| Malformed.because("the request was cut short"))?;
            let data = frame.into_data().unwrap_or_default();
            if bytes.len() + data.len() > max_bytes {
                return Err(too_long());
            }
            visit.reserve(data.len())?;
            bytes.extend_from_slice(&data);
        }
        Ok(bytes)
    };
    tokio::time::timeout(TIMEOUT, read)
        .await
        .unwrap_or_else(|_| {
            let detail = format!(
                "the request did not arrive in {} seconds",
                TIMEOUT.as_secs()
            );
            Err(Malformed.because(detail).with_status(408))
        })
}
