//! Opening a connection to the first of an address's servers that will do.

use std::sync::atomic::Ordering;
use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::time::timeout;

use super::address::{Address, Server};
use super::relay::Relay;
use super::tls::{CA_AS_SERVER, OLD_VERSION, Protection, TlsSettings};
use crate::error::StoreError;

/// For each server.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Gives `open` the options for one server after another, until it succeeds. The server that did
/// last time comes first, so that a dead one delays only one connection.
pub async fn connect<T, Opening>(
    address: &Address,
    open: impl Fn(PgConnectOptions) -> Opening,
) -> Result<T, StoreError>
where
    Opening: Future<Output = Result<T, String>>,
{
    let (servers, tls) = address.servers()?;
    let first = address.last_server.load(Ordering::Relaxed);
    let mut problems = Vec::new();
    for (index, server) in servers
        .iter()
        .enumerate()
        .cycle()
        .skip(first)
        .take(servers.len())
    {
        let problem = match timeout(CONNECT_TIMEOUT, connect_to(server, &tls, &open)).await {
            Ok(Ok(connection)) => {
                address.last_server.store(index, Ordering::Relaxed);
                return Ok(connection);
            }
            Ok(Err(problem)) => with_advice(problem),
            Err(_) => no_answer(CONNECT_TIMEOUT),
        };
        problems.push(match servers.len() {
            1 => problem,
            _ => format!("{server}: {problem}"),
        });
    }
    Err(StoreError::Unavailable(problems.join(". ")))
}

pub fn no_answer(waited: Duration) -> String {
    format!("PostgreSQL gave no answer in {} s", waited.as_secs())
}

pub fn describe(error: sqlx::Error) -> String {
    match error.as_database_error() {
        Some(reported) => format!("PostgreSQL says: {}", reported.message()),
        None => error.to_string(),
    }
}

async fn connect_to<T, Opening>(
    server: &Server,
    tls: &TlsSettings,
    open: &impl Fn(PgConnectOptions) -> Opening,
) -> Result<T, String>
where
    Opening: Future<Output = Result<T, String>>,
{
    let protections = if server.is_unix_socket() {
        vec![Protection::Unverified(PgSslMode::Disable)]
    } else {
        tls.protections()?
    };
    let mut problems = Vec::new();
    for protection in protections {
        let options = server.options.clone();
        let opened = match protection {
            Protection::Unverified(mode) => open(options.ssl_mode(mode)).await,
            Protection::IssuerAndName(roots) => {
                let options = options.ssl_mode(PgSslMode::VerifyFull);
                open(options.ssl_root_cert_from_pem(roots)).await
            }
            Protection::Issuer(config) => {
                let failed = |error| format!("cannot make a TLS connection: {error}");
                let relay = Relay::open(options, server.host_address, config).await;
                let (relay, options) = relay.map_err(failed)?;
                relay.serve(open(options)).await.map_err(failed)?
            }
        };
        match opened {
            Ok(connection) => return Ok(connection),
            Err(problem) => problems.push(problem),
        }
    }
    Err(problems.join("; and with TLS, "))
}

/// libpq accepts certificates that rustls does not.
fn with_advice(problem: String) -> String {
    let advice = if problem.contains(OLD_VERSION) {
        "a certificate is of X.509 version 1, which picnicd cannot use. Issue it again with a \
         subjectAltName, as `openssl x509 -req -extfile FILE` can, and give the server's to \
         PostgreSQL as ssl_cert_file. On a link that you trust, sslmode=disable also works"
    } else if problem.contains(CA_AS_SERVER) {
        "the server's certificate is a CA's. If it is self-signed, name it as sslrootcert with \
         sslmode=verify-ca"
    } else {
        return problem;
    };
    format!("{problem}; {advice}")
}
