//! Fetching a token issuer's documents, over verified HTTPS.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use picnic_core::acme::NetworkError::{Failed, Unreachable};
use picnic_core::login::Fetcher;
use picnic_core::off_thread;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use url::Url;

use super::request::get;

/// A set of a hundred large keys with their certificates fits.
const MAX_BODY_BYTES: usize = 512 << 10;

/// Looks names up as any program on the host does, and uses no proxy.
pub struct HttpsFetcher;

impl Fetcher for HttpsFetcher {
    fn get<'a>(
        &'a self,
        url: &'a Url,
        ca: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Vec<u8>, String>> {
        Box::pin(fetch(url, ca.map(str::to_owned)))
    }
}

async fn fetch(url: &Url, ca: Option<String>) -> Result<Vec<u8>, String> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let name = ServerName::try_from(host.to_owned()).map_err(|_| "TLS cannot name that host")?;
    let connector = off_thread(move || connector(ca.as_deref())).await;
    let connector = connector.map_err(|error| error.to_string())?;
    let socket = TcpStream::connect((host, url.port().unwrap_or(443))).await;
    let socket = socket.map_err(|error| format!("cannot connect: {error}"))?;
    let stream = connector.connect(name, socket).await;
    let stream =
        stream.map_err(|error| format!("TLS failed ({error}); check the rule's --issuer-ca"))?;
    let answer = get(stream, url, MAX_BODY_BYTES).await;
    let answer =
        answer.map_err(|(Failed(cause) | Unreachable(cause))| format!("the host {cause}"))?;
    match answer.status {
        200 => Ok(answer.body),
        status => Err(format!("the host gave the status {status}")),
    }
}

/// Trusts the certificates of `ca`, or else the system's. It blocks.
fn connector(ca: Option<&str>) -> TlsConnector {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match ca {
        Some(pem) => CertificateDer::pem_slice_iter(pem.as_bytes())
            .flatten()
            .collect(),
        None => rustls_native_certs::load_native_certs().certs,
    });
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("the default provider has them")
        .with_root_certificates(roots)
        .with_no_client_auth();
    Arc::new(config).into()
}
