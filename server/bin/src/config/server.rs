//! The settings of `serve` and `dev`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};
use picnic_algorithms::{Algorithm, Tier};
use picnic_core::RateLimit;
use picnic_core::keys::MAX_DESTRUCTION_DELAY_SECONDS;
use picnic_core::signing::SignaturesToVerify;
use picnic_grpc::{Limits, MAX_BATCH_ITEMS};

use super::acme::AcmeOptions;
use super::cards::CardOptions;
use super::store::StoreOptions;

const MIB: u32 = 1 << 20;
pub const SEGMENT_BYTES: u64 = 32 << 20;

#[derive(Args)]
pub struct Options {
    /// The address for gRPC
    #[arg(long, env = "PICNICD_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:50051", value_parser = address)]
    pub listen: SocketAddr,

    /// The address for /metrics, /healthz and /readyz
    #[arg(long, env = "PICNICD_METRICS_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:9464", value_parser = address)]
    pub metrics_listen: SocketAddr,

    /// The address at which anyone may fetch each CA's CRL, certificate and OCSP answers over HTTP [default:
    /// none]
    #[arg(long, env = "PICNICD_CRL_LISTEN", value_name = "ADDR", value_parser = address)]
    pub crl_listen: Option<SocketAddr>,

    /// The address for ACME and login, over TLS with no client certificate [default: none]
    #[arg(long, env = "PICNICD_HTTPS_LISTEN", value_name = "ADDR", value_parser = address)]
    pub https_listen: Option<SocketAddr>,

    /// Threads that sign and verify [default: one for each CPU]
    #[arg(long, env = "PICNICD_WORKERS", value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    workers: Option<u16>,

    /// Force avx512-gfni, avx512, avx2, neon-sha3, neon or portable [default: the best that the CPU has]
    #[arg(long, env = "PICNICD_CPU_TIER", value_name = "TIER")]
    pub cpu_tier: Option<Tier>,

    /// Which signatures are verified before they leave, beyond the checks that signing always makes
    #[arg(
        long,
        env = "PICNICD_VERIFY_SIGNATURES",
        value_name = "WHICH",
        value_enum,
        ignore_case = true,
        default_value = "ca"
    )]
    verify_signatures: VerifySignatures,

    /// How long calls in progress may take after SIGTERM
    #[arg(
        long,
        env = "PICNICD_DRAIN_SECONDS",
        value_name = "SECONDS",
        default_value_t = 8
    )]
    pub drain_seconds: u16,

    /// The least time from scheduling a destruction to carrying it out
    #[arg(long, env = "PICNICD_MIN_DESTRUCTION_DELAY_SECONDS", value_name = "SECONDS", default_value_t = 86_400, value_parser = value_parser!(u32).range(1..=i64::from(MAX_DESTRUCTION_DELAY_SECONDS)))]
    pub min_destruction_delay_seconds: u32,

    /// Calls a second for each identity that has no limit of its own [default: no limit]
    #[arg(long, env = "PICNICD_DEFAULT_RATE_LIMIT", value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(RateLimit::MAX)))]
    pub default_rate_limit: Option<u32>,

    /// How often new audit records are signed
    #[arg(long, env = "PICNICD_AUDIT_CHECKPOINT_SECONDS", value_name = "SECONDS", default_value_t = 10, value_parser = value_parser!(u32).range(1..=3600))]
    pub audit_checkpoint_seconds: u32,

    /// The size at which the audit log starts another file
    #[arg(long, env = "PICNICD_AUDIT_SEGMENT_BYTES", value_name = "BYTES", default_value_t = SEGMENT_BYTES, value_parser = value_parser!(u64).range(16 << 10..=1 << 30))]
    pub audit_segment_bytes: u64,

    #[command(flatten)]
    pub store: StoreOptions,

    #[command(flatten)]
    pub cards: CardOptions,

    #[command(flatten)]
    pub acme: AcmeOptions,

    #[command(flatten)]
    pub limits: LimitOptions,

    #[command(flatten)]
    pub logs: Logs,
}

#[derive(Args, Default)]
#[command(next_help_heading = "TLS")]
pub struct TlsOptions {
    /// The server's certificate and any chain [default: DIR/tls/server.pem]
    #[arg(long, env = "PICNICD_TLS_CERTIFICATE", value_name = "FILE")]
    pub tls_certificate: Option<PathBuf>,

    /// Its private key [default: in the certificate's file]
    #[arg(long, env = "PICNICD_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,

    /// A file whose first line is the password of any of these that are encrypted
    #[arg(long, env = "PICNICD_TLS_PASSWORD_FILE", value_name = "FILE")]
    pub tls_password_file: Option<PathBuf>,

    /// The CAs whose certificates name identities [default: DIR/tls/ca.pem]
    #[arg(long, env = "PICNICD_TLS_CLIENT_CA", value_name = "FILE")]
    pub tls_client_ca: Option<PathBuf>,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Limits")]
pub struct LimitOptions {
    /// The longest message to sign or verify
    #[arg(long, env = "PICNICD_MAX_MESSAGE_BYTES", value_name = "BYTES", default_value_t = 16 * MIB, value_parser = value_parser!(u32).range(..=1 << 30))]
    pub max_message_bytes: u32,

    /// The most items in one batch
    #[arg(long, env = "PICNICD_MAX_BATCH_ITEMS", value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..=i64::from(MAX_BATCH_ITEMS)))]
    pub max_batch_items: u32,

    /// The longest encoded request, a whole batch included
    #[arg(long, env = "PICNICD_MAX_REQUEST_BYTES", value_name = "BYTES", default_value_t = 64 * MIB)]
    pub max_request_bytes: u32,

    /// The most items that wait for a worker
    #[arg(long, env = "PICNICD_MAX_QUEUE_ITEMS", value_name = "N", default_value_t = 1024, value_parser = value_parser!(u32).range(1..))]
    pub max_queue_items: u32,

    /// The most bytes of messages and signatures that wait for a worker
    #[arg(long, env = "PICNICD_MAX_QUEUE_BYTES", value_name = "BYTES", default_value_t = u64::from(128 * MIB))]
    pub max_queue_bytes: u64,

    /// The most open gRPC connections
    #[arg(long, env = "PICNICD_MAX_CONNECTIONS", value_name = "N", default_value_t = 4096, value_parser = value_parser!(u32).range(1..=1 << 20))]
    pub max_connections: u32,

    /// The most calls in progress
    #[arg(long, env = "PICNICD_MAX_CALLS", value_name = "N", default_value_t = 8192, value_parser = value_parser!(u32).range(1..=1 << 24))]
    pub max_calls: u32,

    /// The most bytes of requests in progress, and of their replies until those are read
    #[arg(long, env = "PICNICD_MAX_HELD_BYTES", value_name = "BYTES", default_value_t = u64::from(256 * MIB))]
    pub max_held_bytes: u64,

    /// How long a client may take to send or read the next 16 KiB
    #[arg(long, env = "PICNICD_STALL_SECONDS", value_name = "SECONDS", default_value_t = 30, value_parser = value_parser!(u32).range(1..=3600))]
    pub stall_seconds: u32,

    /// When a client is asked to connect again, so that it finds new replicas
    #[arg(long, env = "PICNICD_MAX_CONNECTION_AGE_SECONDS", value_name = "SECONDS", default_value_t = 600, value_parser = value_parser!(u32).range(1..))]
    pub max_connection_age_seconds: u32,
}

#[derive(Args)]
#[command(next_help_heading = "Logs")]
pub struct Logs {
    /// The form of the logs on standard error [default: text on a terminal, json elsewhere]
    #[arg(
        long,
        env = "PICNICD_LOG_FORMAT",
        value_name = "FORMAT",
        value_enum,
        ignore_case = true
    )]
    pub log_format: Option<LogFormat>,

    /// error, warn, info or debug; debug logs every call
    #[arg(
        long,
        env = "PICNICD_LOG_LEVEL",
        value_name = "LEVEL",
        default_value = "info"
    )]
    pub log_level: tracing::Level,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    /// Lines for people
    Text,
    /// One JSON object on each line
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum VerifySignatures {
    /// Certificates, requests and CRLs
    Ca,
    /// Every signature, which about halves the rate for Picnic
    All,
}

impl Options {
    pub(super) fn conflicts(&self) -> Vec<String> {
        [
            self.store.conflicts(),
            self.cards.conflicts(),
            self.limits.conflicts(),
        ]
        .concat()
    }

    /// What `dev` refuses.
    pub(super) fn exposed_listeners(&self) -> Vec<String> {
        let listeners = [
            ("--listen", self.listen),
            ("--metrics-listen", self.metrics_listen),
        ];
        let crls = self.crl_listen.map(|address| ("--crl-listen", address));
        let https = self.https_listen.map(|address| ("--https-listen", address));
        (listeners
            .iter()
            .chain(&crls)
            .chain(&https)
            .filter(|(_, address)| !address.ip().to_canonical().is_loopback()))
        .map(|(flag, address)| {
            format!(
                "{flag}: dev has no TLS or authentication, so it listens only on loopback; use \
                 127.0.0.1:{}, or `picnicd serve`",
                address.port()
            )
        })
        .collect()
    }

    pub fn signatures_to_verify(&self) -> SignaturesToVerify {
        match self.verify_signatures {
            VerifySignatures::Ca => SignaturesToVerify::Ca,
            VerifySignatures::All => SignaturesToVerify::All,
        }
    }

    pub fn workers(&self) -> NonZeroUsize {
        let chosen = self
            .workers
            .and_then(|workers| NonZeroUsize::new(workers.into()));
        chosen
            .or_else(|| std::thread::available_parallelism().ok())
            .unwrap_or(NonZeroUsize::MIN)
    }
}

impl LimitOptions {
    /// The largest allowed item must fit in a request and in an empty queue, or it could never run.
    fn conflicts(&self) -> Vec<String> {
        const OTHER_FIELDS: u64 = 4096;
        let signature = Algorithm::all()
            .map(Algorithm::max_signature_bytes)
            .max()
            .unwrap_or(0);
        let item = u64::from(self.max_message_bytes) + signature as u64;
        let needs = [
            (
                "--max-request-bytes",
                self.max_request_bytes.into(),
                item + OTHER_FIELDS,
            ),
            ("--max-queue-bytes", self.max_queue_bytes, item),
        ];
        let held = (self.max_held_bytes < self.max_request_bytes.into()).then(|| {
            "--max-held-bytes has no room for the longest request; raise it, or lower \
             --max-request-bytes"
                .to_owned()
        });
        (needs.iter().filter(|(_, value, least)| value < least))
            .map(|(flag, _, least)| {
                format!(
                    "{flag} has no room for the longest message and signature; raise it to \
                     {least}, or lower --max-message-bytes"
                )
            })
            .chain(held)
            .collect()
    }
}

impl From<LimitOptions> for Limits {
    fn from(options: LimitOptions) -> Self {
        Self {
            max_message_bytes: options.max_message_bytes,
            max_batch_items: options.max_batch_items,
            max_request_bytes: options.max_request_bytes,
            max_queue_items: options.max_queue_items,
            max_queue_bytes: options.max_queue_bytes,
            max_connections: options.max_connections,
            max_calls: options.max_calls,
            max_held_bytes: options.max_held_bytes,
            stall_seconds: options.stall_seconds,
            max_connection_age_seconds: options.max_connection_age_seconds,
        }
    }
}

fn address(text: &str) -> Result<SocketAddr, String> {
    // The only name that is looked up, so that a mistake sends no query.
    let address = match text.split_once(':') {
        Some((host, _)) if host.eq_ignore_ascii_case("localhost") => text
            .to_socket_addrs()
            .ok()
            .and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6)),
        _ => text.parse().ok(),
    };
    address.ok_or_else(|| "expected an IP address and a port, such as 127.0.0.1:50051".to_owned())
}
