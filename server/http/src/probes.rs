//! `/metrics`, `/healthz` and `/readyz`.

use std::fmt;
use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::listener;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Answers the questions of a monitoring system.
pub trait Probes: Send + Sync {
    /// Returns the metrics, as OpenMetrics text.
    ///
    /// # Errors
    /// Fails if one cannot be encoded.
    fn metrics(&self) -> Result<String, fmt::Error>;

    /// Returns why the server cannot sign now, or `None` if it can.
    fn problem(&self) -> Option<&'static str>;
}

/// Serves `/metrics`, `/healthz` and `/readyz` until it is dropped.
pub async fn serve_probes(socket: TcpListener, max_connections: usize, probes: Arc<dyn Probes>) {
    let scraped = probes.clone();
    let scrape = async move || match scraped.metrics() {
        Ok(text) => Ok(([(CONTENT_TYPE, OPEN_METRICS)], text)),
        Err(_) => Err(StatusCode::INTERNAL_SERVER_ERROR),
    };
    let ready = async move || match probes.problem() {
        None => (StatusCode::OK, "ready\n".to_owned()),
        Some(problem) => (StatusCode::SERVICE_UNAVAILABLE, format!("{problem}\n")),
    };
    let routes = Router::new()
        .route("/metrics", get(scrape))
        .route("/healthz", get(async || "alive\n"))
        .route("/readyz", get(ready));
    listener::serve(socket, max_connections, routes).await;
}
