//! Putting the core's parts together, and giving each front end those that it uses.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::SignedDuration;
use picnic_core::acme::{Acme, AcmeParts, AddressFilter, Validator};
use picnic_core::ca::Cas;
use picnic_core::keys::Keys;
use picnic_core::login::Logins;
use picnic_core::signing::Signer;
use picnic_core::{
    AccessControl, Admission, AdmissionLimits, AuditReader, Backups, ComputePool, Devices, Health,
    RateLimit, Seal, Vault,
};
use picnic_fpga::Card;
use picnic_grpc::{
    AcmeApi, AdminApi, CaApi, KeysApi, Limits, Readiness, Services, SignerApi, Traces, Transport,
    Usage,
};
use picnic_http::{HttpsFetcher, Outbound};
use picnic_scheduler::{CpuBackend, Scheduler};
use picnic_store::Ledger;
use picnic_store::seal::HostSeal;

use crate::config::Options;
use crate::telemetry::{Metrics, ServerProbes};
use crate::tls::Tls;

/// What a server has opened, before it is put together.
pub struct Resources {
    pub vault: Arc<Vault>,
    pub ledger: Arc<Ledger>,
    pub host_seal: HostSeal,
    pub backend: CpuBackend,
    pub cards: Vec<Arc<Card>>,
    pub metrics: Arc<Metrics>,
    pub traces: Traces,
    /// For gRPC.
    pub tls: Option<Arc<Tls>>,
    pub https_listen: Option<SocketAddr>,
    pub is_memory_locked: bool,
    /// As many gRPC connections as the settings and the limit on open files allow.
    pub max_connections: u32,
}

/// A server that is ready to be started.
pub struct Wired {
    pub transport: Transport,
    pub services: Services,
    pub logins: Arc<Logins>,
    pub probes: ServerProbes,
}

pub fn wire(options: &Options, resources: Resources) -> Result<Wired> {
    let Resources {
        vault,
        ledger,
        host_seal,
        backend,
        cards,
        metrics,
        traces,
        tls,
        https_listen,
        is_memory_locked,
        max_connections,
    } = resources;
    let workers = options.workers();
    let limits = Limits {
        max_connections,
        ..options.limits.into()
    };
    let queue = picnic_scheduler::Limits {
        items: limits.max_queue_items.try_into()?,
        bytes: limits.max_queue_bytes.try_into()?,
    };
    let accelerators = picnic_scheduler::Devices {
        list: cards.iter().map(|card| card.clone() as _).collect(),
        sharing: options.cards.sharing(),
    };
    let scheduler = Scheduler::start(backend, workers, accelerators, queue, metrics.clone());
    let scheduler = Arc::new(scheduler.context("cannot start the workers; lower --workers")?);

    let rate_limit = options
        .default_rate_limit
        .map(|rate| RateLimit::new(rate, 0))
        .transpose()?;
    let admission = Admission::new(AdmissionLimits {
        max_calls: limits.max_calls,
        max_held_bytes: limits.max_held_bytes,
    });
    let access = Arc::new(AccessControl::new(
        vault.clone(),
        rate_limit,
        admission.clone(),
        metrics.clone(),
    ));
    let compute = Arc::new(ComputePool::new(workers.get(), queue.items));
    let signer = Arc::new(Signer::new(
        scheduler.clone(),
        limits.max_message_bytes.try_into()?,
        options.signatures_to_verify(),
        metrics.clone(),
    ));
    let min_destruction_delay =
        SignedDuration::from_secs(options.min_destruction_delay_seconds.into());
    let health = Health::new(vault.clone());
    let readiness = Arc::new(Readiness::new(health.clone()));
    let usage = Arc::new(Usage::default());
    let cas = Cas::new(
        vault.clone(),
        access.clone(),
        ledger.clone(),
        signer.clone(),
        compute.clone(),
        metrics.clone(),
    );
    let acme = Acme::new(AcmeParts {
        vault: vault.clone(),
        access: access.clone(),
        cas: cas.clone(),
        table: ledger.expiring()?,
        validator: Validator {
            network: Arc::new(Outbound::new(options.acme.acme_resolver)),
            filter: AddressFilter::new(options.acme.acme_allow.clone()),
            http_port: options.acme.acme_http_port,
            tls_port: options.acme.acme_tls_port,
        },
        observer: metrics.clone(),
        rate_multiplier: options.acme.acme_rate_multiplier,
    });
    let fetcher = Arc::new(HttpsFetcher);
    let logins = Logins::new(vault.clone(), access.clone(), fetcher, metrics.clone());

    let services = Services {
        signer: SignerApi { signer, limits },
        keys: KeysApi {
            keys: Keys::new(compute, min_destruction_delay),
        },
        ca: CaApi {
            cas,
            is_listening: options.crl_listen.is_some(),
        },
        acme: AcmeApi {
            acme: Arc::new(acme),
            listen_address: https_listen,
        },
        admin: AdminApi {
            seal: Seal::new(vault.clone(), host_seal),
            readiness: readiness.clone(),
            audit_reader: AuditReader::new(vault),
            backups: Backups::new(ledger),
            devices: Devices::new(cards),
            is_memory_locked,
            is_listening: https_listen.is_some(),
        },
    };
    let transport = Transport {
        tls: tls.map(|tls| Box::new(move || tls.acceptor()) as _),
        access,
        limits,
        usage: usage.clone(),
        readiness: readiness.clone(),
        traces,
        observer: metrics.clone(),
    };
    Ok(Wired {
        transport,
        services,
        logins: Arc::new(logins),
        probes: ServerProbes {
            metrics,
            health,
            readiness,
            scheduler,
            admission,
            usage,
        },
    })
}
