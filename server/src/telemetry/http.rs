//! `/metrics`, `/healthz` and `/readyz`.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use picnic_scheduler::Scheduler;
use tokio::net::TcpListener;

use super::{Metrics, Readiness};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn serve(
    listener: TcpListener,
    metrics: Arc<Metrics>,
    scheduler: Arc<Scheduler>,
    readiness: Readiness,
) -> std::io::Result<()> {
    let scrape = async move || {
        let text = metrics.encode(scheduler.depth()).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
        text.map(|text| ([(CONTENT_TYPE, OPEN_METRICS)], text))
    };
    let ready = async move || match readiness.is_serving() {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
    };
    let routes = Router::new()
        .route("/metrics", get(scrape))
        .route("/healthz", get(async || "alive\n"))
        .route("/readyz", get(ready));
    axum::serve(listener, routes).await
}
