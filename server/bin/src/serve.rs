//! Start-up and shutdown.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use picnic_algorithms::{Engine, Tier};
use picnic_audit::Event;
use picnic_core::host::{create_demo_key, issue_server_certificate};
use picnic_core::{DEFAULT_TLS_DAYS, Devices, Installation, Vault};
use picnic_grpc::{Readiness, Traces};
use picnic_http::{serve_https, serve_probes, serve_published};
use picnic_scheduler::CpuBackend;
use picnic_store::database::Address;
use picnic_store::directory::{self, Directory, Lock};
use picnic_store::seal::HostSeal;
use picnic_store::{Draft, Ledger, Location, Store};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet, block_in_place};
use tracing::field::display;

use crate::cards::open_cards;
use crate::config::{Options, TlsOptions};
use crate::descriptors::Connections;
use crate::telemetry::{Metrics, ServerProbes, otlp};
use crate::tls::Tls;
use crate::upkeep::Upkeep;
use crate::wiring::{Resources, Wired, wire};
use crate::{hardening, host};

/// For all the clients of a replica that has stopped.
const BACKLOG: u32 = 4096;
const LAST_EXPORT_TIMEOUT: Duration = Duration::from_secs(2);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);
const DATABASE_TIMEOUT: Duration = Duration::from_secs(10);

/// Runs a server until it is told to stop. Without `tls`, this is `dev`.
pub async fn run(options: Options, tls: Option<TlsOptions>) -> Result<()> {
    let stop = stop_signal()?;
    let is_dev = tls.is_none();
    let is_memory_locked = hardening::lock_memory();
    if !is_memory_locked {
        tracing::warn!(
            "memory is not locked, so keys can reach swap; give picnicd CAP_IPC_LOCK or an \
             unlimited memlock limit, or turn swap off"
        );
    }
    let engine = Engine::new(options.cpu_tier.unwrap_or_else(Tier::best))?;
    let tier = engine.tier();
    let tested = engine.clone();
    let backend = tokio::task::spawn_blocking(|| CpuBackend::new(tested));

    let tracer = otlp::provider()?;
    let (location, host_seal) = options.store.locate(DATABASE_TIMEOUT)?;
    let (_lock, store) = open_store(&location, &host_seal, is_dev).await?;
    let tls = tls
        .map(|options| Tls::load(&options, &location.directory).map(Arc::new))
        .transpose()?;
    let api_socket = bind(options.listen, "--listen")?;
    let probes_socket = bind(options.metrics_listen, "--metrics-listen")?;
    let crl_socket = options
        .crl_listen
        .map(|address| bind(address, "--crl-listen"))
        .transpose()?;
    let https_socket = options
        .https_listen
        .map(|address| bind(address, "--https-listen"))
        .transpose()?;
    let https_listen = https_socket
        .as_ref()
        .map(TcpListener::local_addr)
        .transpose()?;
    let listen = api_socket.local_addr()?;
    let metrics_listen = probes_socket.local_addr()?;
    let crl_listen = crl_socket
        .as_ref()
        .map(TcpListener::local_addr)
        .transpose()?
        .map(display);
    let backend = backend.await??;
    let cards = block_in_place(|| open_cards(&options.cards, &engine))?;

    let workers = options.workers();
    let metrics = Arc::new(Metrics::new(
        tier,
        workers.get(),
        &Devices::new(cards.clone()),
    ));
    let vault = block_in_place(|| {
        Vault::open(
            &location,
            store,
            "server",
            options.audit_segment_bytes,
            metrics.clone(),
        )
    })?;
    let ledger = Arc::new(location.ledger()?);
    location.check_ledger(&ledger).await?;
    let sealed = vault.store.is_sealed();
    record_start(&vault, location.shared.is_some()).await?;
    if is_dev {
        create_demo_key(&vault).await?;
        tracing::warn!(
            "dev mode is plaintext and unauthenticated: any local user can sign with any key"
        );
    }
    let https_tls = match (&tls, https_listen) {
        (None, Some(_)) => Some(Arc::new(
            development_tls(&vault, &location.directory).await?,
        )),
        _ => tls.clone(),
    };

    let connections =
        Connections::within_file_limit(options.limits.max_connections, https_listen.is_some())?;
    let resources = Resources {
        vault: vault.clone(),
        ledger: ledger.clone(),
        host_seal,
        backend,
        cards,
        metrics,
        traces: Traces::new(tracer.as_ref()),
        tls,
        https_listen,
        is_memory_locked,
        max_connections: connections.grpc,
    };
    let wired = wire(&options, resources)?;
    let readiness = wired.transport.readiness.clone();
    readiness.report();
    let mut upkeep = start_upkeep(&options, &wired, &vault, location.shared, https_tls.clone());
    upkeep.check_own_rows(vault.clone(), ledger.clone());
    let mut plain_http = JoinSet::new();
    plain_http.spawn(serve_probes(
        probes_socket,
        connections.http,
        Arc::new(wired.probes),
    ));
    if let Some(socket) = crl_socket {
        plain_http.spawn(serve_published(
            socket,
            connections.http,
            wired.services.ca.cas.clone(),
        ));
    }
    let (stop_https, is_stopping) = oneshot::channel::<()>();
    let https = https_socket.zip(https_tls).map(|(socket, tls)| {
        let acme = wired.services.acme.acme.clone();
        let stop = async { drop(is_stopping.await) };
        tokio::spawn(serve_https(
            socket,
            connections.http,
            move || tls.https_acceptor(),
            acme,
            wired.logins.clone(),
            stop,
        ))
    });
    let api = tokio::spawn(picnic_grpc::serve(
        api_socket,
        wired.transport,
        wired.services,
    )?);
    let https_listen = https_listen.map(display);
    let data_dir = options.store.data_dir.display();
    tracing::info!(%listen, %metrics_listen, crl_listen, https_listen, %data_dir, %tier, workers, sealed, chain = vault.audit.chain, "ready");

    let stop = async {
        let signal = stop.await;
        drop(stop_https);
        signal
    };
    drain_when(stop, api, https, &readiness, options.drain_seconds).await?;
    plain_http.abort_all();
    close(upkeep, &vault, &ledger).await;
    if let Some(tracer) = tracer {
        drop(block_in_place(|| {
            tracer.shutdown_with_timeout(LAST_EXPORT_TIMEOUT)
        }));
    }
    tracing::info!("stopped");
    Ok(())
}

async fn record_start(vault: &Vault, is_replica: bool) -> Result<()> {
    let sealed = vault.store.is_sealed();
    let host_name = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    let event = Event::own("Start")
        .with("version", env!("CARGO_PKG_VERSION"))
        .with("sealed", sealed)
        .with("host", host_name);
    vault.audit.record(event).await?;
    if is_replica {
        // The store so knows of this chain before it holds any signature.
        if !sealed {
            vault.checkpoint().await?;
        }
        vault.store.refresh().await?;
    }
    Ok(())
}

/// `dev` has TLS only for ACME. Each start gets a new certificate, from the store's own authority.
async fn development_tls(vault: &Vault, directory: &Directory) -> Result<Tls> {
    let issue = |draft: &mut Draft, event: &mut Event| {
        issue_server_certificate(draft, event, &[], DEFAULT_TLS_DAYS)
    };
    let issued = vault
        .change(Event::own("IssueServerCertificate"), issue)
        .await?;
    directory::write(
        &directory.authority_certificate(),
        issued.authority_pem.as_bytes(),
    )?;
    directory::write(&directory.server_certificate(), issued.pem.as_bytes())?;
    Tls::load(&TlsOptions::default(), directory)
}

fn start_upkeep(
    options: &Options,
    wired: &Wired,
    vault: &Arc<Vault>,
    shared: Option<Address>,
    tls: Option<Arc<Tls>>,
) -> Upkeep {
    let ServerProbes {
        metrics,
        health,
        readiness,
        ..
    } = &wired.probes;
    let mut upkeep = Upkeep::new();
    upkeep.follow_store(
        wired.services.admin.seal.clone(),
        health.clone(),
        readiness.clone(),
        shared,
    );
    upkeep.report_health(readiness.clone());
    upkeep.tend_log_and_keys(
        vault,
        Duration::from_secs(options.audit_checkpoint_seconds.into()),
        Duration::from_secs(options.min_destruction_delay_seconds.into()),
    );
    upkeep.watch_clock(vault.clone(), metrics.clone());
    upkeep.renew_crls(wired.services.ca.cas.clone(), metrics.clone());
    upkeep.remove_expired_orders(wired.services.acme.acme.clone());
    upkeep.tend_approvals(vault.clone(), metrics.clone());
    upkeep.tidy_logins(wired.logins.clone());
    upkeep.watch_expiries(
        vault.clone(),
        wired.services.ca.cas.clone(),
        metrics.clone(),
    );
    if let Some(tls) = tls {
        upkeep.reload_tls(tls, vault.clone(), metrics.clone());
    }
    upkeep
}

/// Waits for a signal, and then for the calls in progress.
async fn drain_when(
    stop: impl Future<Output = &'static str>,
    mut api: JoinHandle<()>,
    https: Option<JoinHandle<()>>,
    readiness: &Readiness,
    drain_seconds: u16,
) -> Result<()> {
    let signal = tokio::select! {
        signal = stop => signal,
        ended = &mut api => {
            ended?;
            bail!("the gRPC listener closed");
        }
    };
    tracing::info!(signal, drain_seconds, "draining");
    readiness.drain();
    let drained = async {
        if let Some(https) = https {
            https.await?;
        }
        api.await
    };
    match tokio::time::timeout(Duration::from_secs(drain_seconds.into()), drained).await {
        Ok(ended) => ended?,
        Err(_) => tracing::warn!("the drain limit passed; closing the connections that remain"),
    }
    Ok(())
}

async fn close(upkeep: Upkeep, vault: &Vault, ledger: &Ledger) {
    let close = async {
        upkeep.stop().await;
        drop(vault.audit.record(Event::own("Stop")).await);
        vault.close().await;
        ledger.close().await;
    };
    if tokio::time::timeout(CLOSE_TIMEOUT, close).await.is_err() {
        tracing::warn!("the disk or the database is too slow for a last checkpoint");
    }
}

/// `dev` makes a store if there is none. Either command takes only its own kind. Replicas only read
/// their directory, and so take no lock on it.
async fn open_store(
    location: &Location,
    seal: &HostSeal,
    is_dev: bool,
) -> Result<(Option<Lock>, Store)> {
    let directory = &location.directory;
    let has_file = location.local().has_store().await?;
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
        None if is_dev => bail!(
            "{} is missing; dev needs a key file",
            seal.key_file.display()
        ),
        None => {
            tracing::warn!(key_file = %seal.key_file.display(), "there is no key file, so the server starts sealed; run `picnic unseal --shares FILE`")
        }
    }
    let is_development = Installation::of(&store.read_unverified())?.development;
    match (is_development, is_dev) {
        (false, true) => bail!(
            "{name} holds a production store, which dev would open to every local user; use \
             `picnicd serve`"
        ),
        (true, false) => bail!(
            "{name} was made by `picnicd dev`, so anyone may have used its keys; run `picnicd \
             init` in another --data-dir"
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
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen()
        .with_context(|| format!("cannot listen on {address} (choose another address with {flag})"))
}
