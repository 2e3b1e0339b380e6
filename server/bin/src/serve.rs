//! Start-up and shutdown.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use picnic_algorithms::{Algorithm, Engine, ParameterSet, Tier};
use picnic_audit::Event;
use picnic_scheduler::{CpuBackend, Scheduler};
use picnic_store::directory::Lock;
use picnic_store::seal::HostSeal;
use picnic_store::{Location, Store};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{JoinSet, block_in_place};
use tracing::field::display;

use crate::auth::tls::Tls;
use crate::auth::{RateLimit, RateLimits};
use crate::cards::Cards;
use crate::config::{Limits, Options, TlsOptions};
use crate::keys::create::{self, Material};
use crate::keys::{Key, Labels};
use crate::names::KeyName;
use crate::service::{Service, SideWork};
use crate::telemetry::{self, Metrics, Readiness, Traces};
use crate::vault::{Installation, Vault};
use crate::{ca, hardening, host, http, upkeep};

/// For all the clients of a replica that has stopped.
const BACKLOG: u32 = 4096;
const CLOSING_TIME: Duration = Duration::from_secs(10);
const DATABASE_TIMEOUT: Duration = Duration::from_secs(10);

/// Without `tls`, this is `dev`.
pub async fn run(options: Options, tls: Option<TlsOptions>) -> Result<()> {
    let (stop, is_dev) = (stop_signal()?, tls.is_none());
    let is_memory_locked = hardening::lock_memory();
    if !is_memory_locked {
        tracing::warn!(
            "memory is not locked, so keys can reach swap; give picnicd CAP_IPC_LOCK or an unlimited memlock limit, or turn swap off"
        );
    }
    let engine = Engine::new(options.cpu_tier.unwrap_or_else(Tier::best))?;
    let (tier, tested) = (engine.tier(), engine.clone());
    let backend = tokio::task::spawn_blocking(|| CpuBackend::new(tested));

    let traces = Traces::start()?;
    let (location, host_seal) = options.store.locate(DATABASE_TIMEOUT)?;
    let (_lock, store) = open_store(&location, &host_seal, is_dev).await?;
    let tls =
        tls.map(|options| Tls::load(&options, &location.directory).map(Arc::new)).transpose()?;
    let grpc = bind(options.listen, "--listen")?;
    let probes = bind(options.metrics_listen, "--metrics-listen")?;
    let crls = options.crl_listen.map(|address| bind(address, "--crl-listen")).transpose()?;
    let (listen, metrics_listen) = (grpc.local_addr()?, probes.local_addr()?);
    let crl_listen = crls.as_ref().map(TcpListener::local_addr).transpose()?.map(display);
    let (backend, cards) =
        (backend.await??, block_in_place(|| Cards::open(&options.cards, &engine))?);

    let (workers, limits) = (options.workers(), within_file_limit(options.limits));
    let metrics = Arc::new(Metrics::new(tier, workers.get(), &cards));
    let vault = block_in_place(|| {
        Vault::open(&location, store, "server", options.audit_segment_bytes, metrics.clone())
    })?;
    location.check_ledger(&vault.ledger).await?;
    let sealed = vault.store.is_sealed();
    let start =
        Event::own("Start").with("version", env!("CARGO_PKG_VERSION")).with("sealed", sealed);
    let host_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    vault.audit.record(start.with("host", host_name)).await?;
    if location.shared.is_some() {
        // The store so knows of this chain before it holds any signature.
        if !sealed {
            vault.checkpoint().await?;
        }
        vault.store.refresh().await?;
    }
    if is_dev {
        create_demo_key(&vault).await?;
    }

    let queue = picnic_scheduler::Limits {
        items: limits.max_queue_items.try_into()?,
        bytes: limits.max_queue_bytes.try_into()?,
    };
    let scheduler =
        Scheduler::start(backend, workers, cards.devices(&options.cards), queue, metrics.clone());
    let service = Arc::new(Service {
        vault,
        scheduler: scheduler.context("cannot start the workers; lower --workers")?,
        workers: workers.get(),
        cards,
        metrics,
        traces,
        readiness: Readiness::new(),
        limits,
        rate_limits: RateLimits::new(
            options.default_rate_limit.map(|rate| RateLimit::new(rate, 0)).transpose()?,
        ),
        min_destruction_delay: Duration::from_secs(options.min_destruction_delay_seconds.into()),
        host_seal,
        shares: Default::default(),
        is_memory_locked,
        crl_signing: Default::default(),
        side_work: SideWork::new(workers.get(), limits),
    });
    service.report_health().await;
    let upkeep = upkeep::start(
        &service,
        location.shared,
        tls.clone(),
        Duration::from_secs(options.audit_checkpoint_seconds.into()),
    );
    let mut api = tokio::spawn(crate::api::serve(grpc, tls, &service)?);
    let mut plain = JoinSet::new();
    plain.spawn(http::serve(probes, telemetry::http::routes(service.clone())));
    if let Some(listener) = crls {
        plain.spawn(http::serve(listener, ca::http::routes(service.clone())));
    }

    if is_dev {
        tracing::warn!(
            "dev mode is plaintext and unauthenticated: any local user can sign with any key"
        );
    }
    let data_dir = options.store.data_dir.display();
    tracing::info!(%listen, %metrics_listen, crl_listen, %data_dir, %tier, workers, sealed, chain = service.vault.audit.chain, "ready");

    let signal = tokio::select! {
        signal = stop => signal,
        ended = &mut api => {
            ended?;
            bail!("the gRPC listener closed");
        }
    };
    tracing::info!(signal, drain_seconds = options.drain_seconds, "draining");
    service.readiness.drain().await;
    match tokio::time::timeout(Duration::from_secs(options.drain_seconds.into()), api).await {
        Ok(ended) => ended?,
        Err(_) => tracing::warn!("the drain limit passed; closing the connections that remain"),
    }
    plain.abort_all();
    let close = async {
        upkeep.stop().await;
        drop(service.vault.audit.record(Event::own("Stop")).await);
        service.vault.close().await;
    };
    if tokio::time::timeout(CLOSING_TIME, close).await.is_err() {
        tracing::warn!("the disk or the database is too slow for a last checkpoint");
    }
    block_in_place(|| service.traces.stop());
    tracing::info!("stopped");
    Ok(())
}

fn within_file_limit(limits: Limits) -> Limits {
    let max_connections = hardening::room_for_connections(limits.max_connections);
    if max_connections < limits.max_connections {
        tracing::warn!(
            max_connections,
            "the limit on open files allows only so many connections; raise it, or lower --max-connections"
        );
    }
    Limits { max_connections, ..limits }
}

/// `dev` makes a store if there is none. Either command takes only its own kind. Replicas only read
/// their directory, and so take no lock on it.
async fn open_store(
    location: &Location,
    seal: &HostSeal,
    is_dev: bool,
) -> Result<(Option<Lock>, Store)> {
    let (directory, has_file) = (&location.directory, location.local().has_store().await?);
    let name = directory.path().display();
    let lock = (has_file || is_dev).then(|| directory.lock()).transpose()?;
    if is_dev && !has_file {
        host::set_up::create(directory, seal, true, async |_| Ok(())).await?;
    }
    let store = location.open_store().await?;
    let slots = store.read_unverified().slots()?;
    match block_in_place(|| seal.secret(&slots))? {
        Some(secret) => store.unseal(secret).await?,
        // Sealed, nothing would show that the store is truly a development one.
        None if is_dev => bail!("{} is missing; dev needs a key file", seal.key_file.display()),
        None => {
            tracing::warn!(key_file = %seal.key_file.display(), "there is no key file, so the server starts sealed; run `picnic unseal --shares FILE`")
        }
    }
    let is_development = Installation::of(&store.read_unverified())?.development;
    match (is_development, is_dev) {
        (false, true) => bail!(
            "{name} holds a production store, which dev would open to every local user; use `picnicd serve`"
        ),
        (true, false) => bail!(
            "{name} was made by `picnicd dev`, so anyone may have used its keys; run `picnicd init` in another --data-dir"
        ),
        _ => Ok((lock, store)),
    }
}

/// Listens from now on, so that a signal during start-up still ends in a clean stop.
fn stop_signal() -> Result<impl Future<Output = &'static str>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    // These would end the process. TLS files reload by themselves, and a file that has reached its
    // size limit is a write that fails.
    drop((
        signal(SignalKind::hangup())?,
        signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?,
    ));
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => "SIGTERM",
            _ = interrupt.recv() => "SIGINT",
        }
    })
}

fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen()
        .with_context(|| format!("cannot listen on {address} (choose another address with {flag})"))
}

async fn create_demo_key(vault: &Vault) -> Result<()> {
    let name = KeyName::new("demo")?;
    if vault.store.read()?.get::<Key>(name.as_str())?.is_none() {
        let material = Material::generate(Algorithm::Picnic(ParameterSet::Picnic3L1Ds), None)?;
        vault
            .change(Event::own("CreateKey"), |draft, event| {
                create::key(draft, event, &name, material.new_key(false, Labels::new()), &material)
            })
            .await?;
    }
    Ok(())
}
