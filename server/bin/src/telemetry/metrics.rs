//! The Prometheus metrics. Every label comes from a fixed list: none holds a key name or a caller.

use std::sync::Arc;

use picnic_algorithms::{Algorithm, Tier};
use picnic_core::acme::ChallengeType;
use picnic_core::ca::OcspResult;
use picnic_core::{Devices, ErrorReason};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use super::cards::CardMetrics;

const SECONDS: [f64; 17] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5,
    5.0, 10.0, 30.0,
];

/// Finer around the time of a few signatures, which is what a healthy queue takes.
const WAIT_SECONDS: [f64; 20] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.003, 0.004, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05,
    0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0,
];

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    pub(super) registry: Registry,
    pub(super) request_duration: Family<[(&'static str, Arc<str>); 2], Histogram>,
    pub(super) queue_wait: Family<Labels<2>, Histogram>,
    pub(super) compute_duration: Family<Labels<3>, Histogram>,
    pub(super) batch_size: Family<Labels<3>, Histogram>,
    pub(super) queue_depth: Gauge,
    pub(super) queue_bytes: Gauge,
    pub(super) signatures: Family<Labels<2>, Counter>,
    pub(super) verifications: Family<Labels<2>, Counter>,
    pub(super) refusals: Family<Labels<1>, Counter>,
    pub(super) dropped: Family<Labels<1>, Counter>,
    pub(super) cut_connections: Family<Labels<1>, Counter>,
    pub(super) audit_failing: Gauge,
    pub(super) audit_damage: Counter,
    pub(super) audit_records: Counter,
    pub(super) audit_bytes: Counter,
    pub(super) audit_commit_duration: Histogram,
    pub(super) sealed: Gauge,
    pub(super) lease_lapsed: Gauge,
    pub(super) connections: Gauge,
    pub(super) calls: Gauge,
    pub(super) held_bytes: Gauge,
    pub certificate_expiry: Gauge,
    pub(super) failed_handshakes: Counter,
    pub(super) certificates_issued: Counter,
    pub(super) revocations: Counter,
    pub(super) misdated_crls: Counter,
    pub(super) acme_challenges: Family<Labels<2>, Counter>,
    pub(super) ocsp_answers: Family<Labels<1>, Counter>,
    pub overdue_crls: Gauge,
    pub ca_expiry: Gauge,
    pub identity_expiry: Gauge,
    pub approvals_waiting: Gauge,
    pub issued_expiry: Gauge,
    pub clock_jumps: Counter,
}

impl Metrics {
    pub fn new(tier: Tier, workers: usize, cards: &Devices) -> Self {
        let mut registry = Registry::with_prefix("picnic");
        registry.register_collector(Box::new(CardMetrics(cards.clone())));
        let r = &mut registry;
        let seconds: fn() -> Histogram = || Histogram::new(SECONDS);
        let waits: fn() -> Histogram = || Histogram::new(WAIT_SECONDS);
        let items: fn() -> Histogram = || Histogram::new((1..=8).map(f64::from));

        let tiers = add(
            r,
            "cpu_tier_info",
            "The CPU tier in use",
            Family::<Labels<1>, Gauge>::default(),
        );
        tiers.get_or_create(&[("tier", tier.name())]).set(1);
        add(
            r,
            "workers",
            "Threads that sign and verify",
            <Gauge>::default(),
        )
        .set(workers as i64);
        let metrics = Self {
            audit_failing: add(
                r,
                "audit_failing",
                "1 while the audit log cannot be written",
                Gauge::default(),
            ),
            audit_damage: add(
                r,
                "audit_damage",
                "Times that the audit log was found damaged",
                Counter::default(),
            ),
            audit_records: add(
                r,
                "audit_records",
                "Audit records written",
                Counter::default(),
            ),
            audit_bytes: add(
                r,
                "audit_written_bytes",
                "Bytes of audit records written",
                Counter::default(),
            ),
            audit_commit_duration: add(
                r,
                "audit_commit_duration_seconds",
                "Making one group of records durable",
                seconds(),
            ),
            sealed: add(
                r,
                "sealed",
                "1 while the server is sealed",
                Gauge::default(),
            ),
            lease_lapsed: add(
                r,
                "lease_lapsed",
                "1 while a replica has lost touch with the database",
                Gauge::default(),
            ),
            connections: add(r, "connections", "Open gRPC connections", Gauge::default()),
            cut_connections: add(
                r,
                "connections_cut",
                "Connections that the server refused or cut off",
                Family::default(),
            ),
            calls: add(
                r,
                "calls_in_progress",
                "Calls that have begun and not ended",
                Gauge::default(),
            ),
            held_bytes: add(
                r,
                "held_bytes",
                "Bytes reserved for requests in progress and for their replies",
                Gauge::default(),
            ),
            certificate_expiry: add(
                r,
                "tls_certificate_expiry_timestamp_seconds",
                "When the server's certificate expires; 0 without TLS",
                Gauge::default(),
            ),
            failed_handshakes: add(
                r,
                "tls_handshake_failures",
                "Connections that ended before TLS was set up",
                Counter::default(),
            ),
            certificates_issued: add(
                r,
                "certificates_issued",
                "Certificates put on record",
                Counter::default(),
            ),
            revocations: add(
                r,
                "revocations",
                "Revocations acknowledged",
                Counter::default(),
            ),
            misdated_crls: add(
                r,
                "crls_misdated",
                "CRLs that were replaced because they were dated in the future",
                Counter::default(),
            ),
            acme_challenges: add(
                r,
                "acme_challenges",
                "ACME challenges that were tried",
                Family::default(),
            ),
            ocsp_answers: add(
                r,
                "ocsp_answers",
                "OCSP requests that were answered or refused",
                Family::default(),
            ),
            overdue_crls: add(
                r,
                "crls_overdue",
                "CAs whose CRL is near its end or lacks a revocation, and cannot be renewed",
                Gauge::default(),
            ),
            ca_expiry: add(
                r,
                "ca_expiry_timestamp_seconds",
                "When the first CA in use expires; 0 without one",
                Gauge::default(),
            ),
            identity_expiry: add(
                r,
                "identity_expiry_timestamp_seconds",
                "When the next identity's last client certificate expires; 0 without one",
                Gauge::default(),
            ),
            approvals_waiting: add(
                r,
                "approvals_waiting",
                "Requests that wait for approvers, in the whole store",
                Gauge::default(),
            ),
            issued_expiry: add(
                r,
                "issued_certificate_expiry_timestamp_seconds",
                "When the next valid certificate of the CAs expires; 0 without one",
                Gauge::default(),
            ),
            clock_jumps: add(
                r,
                "clock_jumps",
                "Times that the time of day jumped by over two seconds",
                Counter::default(),
            ),
            request_duration: add(
                r,
                "request_duration_seconds",
                "From a call's headers to its last reply",
                Family::new_with_constructor(seconds),
            ),
            queue_wait: add(
                r,
                "queue_wait_seconds",
                "How long an item waited for a worker",
                Family::new_with_constructor(waits),
            ),
            compute_duration: add(
                r,
                "compute_duration_seconds",
                "An item's share of its batch's time on a worker",
                Family::new_with_constructor(seconds),
            ),
            batch_size: add(
                r,
                "batch_size",
                "Items that a worker took together",
                Family::new_with_constructor(items),
            ),
            queue_depth: add(
                r,
                "queue_depth",
                "Items that wait for a worker",
                Gauge::default(),
            ),
            queue_bytes: add(
                r,
                "queue_bytes",
                "Bytes of messages and signatures that wait",
                Gauge::default(),
            ),
            signatures: add(r, "signatures", "Signatures released", Family::default()),
            verifications: add(r, "verifications", "Signatures checked", Family::default()),
            refusals: add(
                r,
                "refusals",
                "Calls and batch items answered with an error",
                Family::default(),
            ),
            dropped: add(
                r,
                "queue_dropped",
                "Items dropped before they reached a worker",
                Family::default(),
            ),
            registry,
        };

        // A counter that first appears at 1 shows no rate, so those that alerts watch start at 0.
        for reason in ErrorReason::ALL {
            drop(metrics.refusals.get_or_create(&[("reason", reason.name())]));
        }
        for challenge in ChallengeType::ALL {
            for result in ["passed", "failed"] {
                let labels = [("challenge", challenge.into()), ("result", result)];
                drop(metrics.acme_challenges.get_or_create(&labels));
            }
        }
        for result in OcspResult::ALL {
            let labels = [("result", result.name())];
            drop(metrics.ocsp_answers.get_or_create(&labels));
        }
        for cause in ["limit", "stalled", "age"] {
            drop(metrics.cut_connections.get_or_create(&[("cause", cause)]));
        }
        let on_cpu = Algorithm::all().filter(|algorithm| !algorithm.is_insecure());
        let on_cards = cards
            .for_metrics()
            .into_iter()
            .map(|card| (card.spec.level.algorithm(), "fpga"));
        for (algorithm, backend) in on_cpu.map(|algorithm| (algorithm, "cpu")).chain(on_cards) {
            let labels = [("algorithm", algorithm.name()), ("backend", backend)];
            drop(metrics.signatures.get_or_create(&labels));
        }
        metrics
    }
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}
