//! The settings of TLS, from files that are read again when they change. gRPC has mutual TLS 1.3.
//! HTTPS has the same certificate, and also TLS 1.2, which is all that some ACME clients speak.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use picnic_store::directory::{self, Directory};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;
use x509_cert::Certificate;
use x509_cert::der::Decode;
use zeroize::Zeroizing;

use crate::config::TlsOptions;

/// Of the certificate, its key, and the clients' CAs.
type Contents = [Zeroizing<String>; 3];

pub struct Tls {
    paths: [PathBuf; 3],
    current: Mutex<Loaded>,
}

struct Loaded {
    contents: Contents,
    acceptor: TlsAcceptor,
    https_acceptor: TlsAcceptor,
    expires: Timestamp,
}

impl Tls {
    pub fn load(options: &TlsOptions, directory: &Directory) -> Result<Self> {
        let certificate = options
            .tls_certificate
            .clone()
            .unwrap_or_else(|| directory.server_certificate());
        let key = options
            .tls_key
            .clone()
            .unwrap_or_else(|| certificate.clone());
        let paths = [
            certificate,
            key,
            options
                .tls_client_ca
                .clone()
                .unwrap_or_else(|| directory.authority_certificate()),
        ];
        let current = Mutex::new(Loaded::new(&paths, read(&paths)?)?);
        Ok(Self { paths, current })
    }

    /// Returns whether the files had changed. On failure, the old ones stay in use. Blocks.
    pub fn reload(&self) -> Result<bool> {
        let contents = read(&self.paths)?;
        if self.with(|current| current.contents == contents) {
            return Ok(false);
        }
        let loaded = Loaded::new(&self.paths, contents)?;
        self.with(|current| *current = loaded);
        Ok(true)
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.with(|current| current.acceptor.clone())
    }

    pub fn https_acceptor(&self) -> TlsAcceptor {
        self.with(|current| current.https_acceptor.clone())
    }

    pub fn expires(&self) -> Timestamp {
        self.with(|current| current.expires)
    }

    fn with<T>(&self, work: impl FnOnce(&mut Loaded) -> T) -> T {
        work(&mut self.current.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

fn read([certificate, key, clients]: &[PathBuf; 3]) -> Result<Contents> {
    Ok([
        directory::read_text(certificate)?,
        directory::read_text(key)?,
        directory::read_text(clients)?,
    ])
}

impl Loaded {
    fn new(paths: &[PathBuf; 3], contents: Contents) -> Result<Self> {
        let [certificate_name, key_name, clients_name] =
            paths.each_ref().map(|path| path.display());
        let chain =
            certificates(&contents[0]).with_context(|| format!("cannot use {certificate_name}"))?;
        let expires = expiry(
            &Certificate::from_der(&chain[0])
                .with_context(|| format!("{certificate_name} is not a certificate"))?,
        );
        let key = PrivateKeyDer::from_pem_slice(contents[1].as_bytes()).ok();
        let key = key.with_context(|| {
            format!("{key_name} holds no unencrypted private key in PEM form; check --tls-key")
        })?;
        let mut roots = RootCertStore::empty();
        (certificates(&contents[2])
            .and_then(|all| Ok(all.into_iter().try_for_each(|root| roots.add(root))?)))
        .with_context(|| format!("cannot use {clients_name}"))?;

        // This provider puts X25519MLKEM768 first.
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let clients =
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
        let mut config = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(clients)
            .with_single_cert(chain, key)
            .with_context(|| {
                format!(
                    "the key in {key_name} does not go with the certificate in {certificate_name}"
                )
            })?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        // Every connection shows its certificate again.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        let mut https = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(config.cert_resolver.clone());
        https.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Self {
            contents,
            https_acceptor: Arc::new(https).into(),
            acceptor: Arc::new(config).into(),
            expires,
        })
    }
}

fn certificates(text: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(all) if !all.is_empty() => Ok(all),
        _ => bail!("it holds no whole CERTIFICATE block in PEM form"),
    }
}

fn expiry(certificate: &Certificate) -> Timestamp {
    certificate
        .tbs_certificate()
        .validity()
        .not_after
        .to_system_time()
        .try_into()
        .unwrap_or(Timestamp::MAX)
}
