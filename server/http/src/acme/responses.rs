//! The HTTP replies that carry ACME's objects.

use axum::http::header::{CONTENT_TYPE, IntoHeaderName, LOCATION, RETRY_AFTER};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use picnic_core::acme::Problem;
use serde_json::Value;

use super::objects;
use super::resource::{Resource, Urls};

pub trait WithHeader {
    /// Adds a header, beside any of the same name.
    fn with(self, name: impl IntoHeaderName, value: impl AsRef<str>) -> Self;
}

impl WithHeader for Response {
    fn with(mut self, name: impl IntoHeaderName, value: impl AsRef<str>) -> Self {
        let value = HeaderValue::from_str(value.as_ref());
        let value = value.expect("URLs, numbers and nonces have no control character");
        self.headers_mut().append(name, value);
        self
    }
}

pub fn json(object: Value) -> Response {
    ([(CONTENT_TYPE, "application/json")], object.to_string()).into_response()
}

pub fn link(url: &str, relation: &str) -> String {
    format!("<{url}>;rel=\"{relation}\"")
}

pub fn problem(problem: &Problem, urls: Option<&Urls>) -> Response {
    let status = StatusCode::from_u16(problem.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let body = objects::problem(problem).to_string();
    let mut response = (status, [(CONTENT_TYPE, "application/problem+json")], body).into_response();
    if let Some(delay) = problem.retry_delay {
        response = response.with(RETRY_AFTER, (delay.as_secs() + 1).to_string());
    }
    if let Some((urls, id)) = urls.zip(problem.conflicting_account.clone()) {
        response = response.with(LOCATION, urls.of(&Resource::Account(id)));
    }
    response
}
