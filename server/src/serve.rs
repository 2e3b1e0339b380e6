//! Start-up and shutdown.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use picnic_algorithms::{Algorithm, Engine, ParameterSet, Tier};
use picnic_proto::v1::ErrorReason;
use picnic_scheduler::{CpuBackend, Scheduler};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::cards::Cards;
use crate::config::Options;
use crate::key_name::KeyName;
use crate::keys::Keys;
use crate::signing::Signing;
use crate::store::Store;
use crate::telemetry::{self, Metrics, Readiness};

pub async fn dev(options: Options) -> Result<()> {
    let stop = stop_signal()?;
    let engine = Engine::new(options.cpu_tier.unwrap_or_else(Tier::best))?;
    let tier = engine.tier();
    let keys = Arc::new(Keys::new(Store::open(&options.data_dir).await?));
    let grpc = bind(options.listen, "--listen").await?;
    let http = bind(options.metrics_listen, "--metrics-listen").await?;
    let (listen, metrics_listen) = (grpc.local_addr()?, http.local_addr()?);

    let (backend, cards) = tokio::task::block_in_place(|| -> Result<_> {
        Ok((CpuBackend::new(engine.clone())?, Cards::open(&options.cards, &engine)?))
    })?;
    create_demo_key(&keys).await?;

    let (workers, limits) = (options.workers(), options.limits);
    let metrics = Arc::new(Metrics::new(tier, workers.get(), &cards));
    let queue = picnic_scheduler::Limits {
        items: limits.max_queue_items.try_into()?,
        bytes: limits.max_queue_bytes.try_into()?,
    };
    let devices = cards.devices(&options.cards);
    let scheduler = Scheduler::start(backend, workers, devices, queue, metrics.clone());
    let scheduler = Arc::new(scheduler.context("cannot start the workers; lower --workers")?);
    let signing = Signing::new(keys.clone(), scheduler.clone(), metrics.clone(), limits);

    let readiness = Readiness::serving().await;
    let api = crate::api::serve(
        grpc,
        signing,
        keys.clone(),
        cards,
        metrics.clone(),
        &readiness,
        workers.get(),
    )?;
    let mut api = tokio::spawn(api);
    let http = tokio::spawn(telemetry::http::serve(http, metrics, scheduler, readiness.clone()));

    tracing::warn!(
        "dev mode is plaintext and unauthenticated: any local user can sign with any key"
    );
    let data_dir = options.data_dir.display();
    tracing::info!(%listen, %metrics_listen, %data_dir, %tier, workers, "ready");

    let signal = tokio::select! {
        signal = stop => signal,
        ended = &mut api => {
            ended??;
            anyhow::bail!("the gRPC listener closed");
        }
    };
    tracing::info!(signal, drain_seconds = options.drain_seconds, "draining");
    readiness.drain().await;
    match tokio::time::timeout(Duration::from_secs(options.drain_seconds.into()), api).await {
        Ok(ended) => ended??,
        Err(_) => tracing::warn!("the drain limit passed; closing the connections that remain"),
    }
    http.abort();
    keys.close().await;
    tracing::info!("stopped");
    Ok(())
}

/// Listens from now on, so that a signal during start-up still ends in a clean stop.
fn stop_signal() -> Result<impl Future<Output = &'static str>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
        }
    })
}

async fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    listener
        .with_context(|| format!("cannot listen on {address} (choose another address with {flag})"))
}

async fn create_demo_key(keys: &Keys) -> Result<()> {
    let name = KeyName::new("demo")?;
    match keys.get(&name).await {
        Err(error) if error.reason == ErrorReason::KeyNotFound => {
            keys.create(name, Algorithm::Picnic(ParameterSet::Picnic3L1Ds)).await?
        }
        found => found?,
    };
    Ok(())
}
