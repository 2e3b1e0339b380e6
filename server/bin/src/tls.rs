//! The settings of TLS, from files that are read again when they change. gRPC has mutual TLS 1.3.
//! HTTPS has the same certificate, and also TLS 1.2, which is all that some ACME clients speak.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use jiff::Timestamp;
use picnic_store::directory::{self, Directory};
use picnic_x509::Certificate;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;
use zeroize::Zeroizing;

use crate::config::TlsOptions;
use crate::tls_files::{certificates, private_key};

#[derive(PartialEq)]
struct Contents {
    /// Of the certificate, its key, and the clients' CAs.
    files: [Zeroizing<Vec<u8>>; 3],
    /// Its first line is their password.
    password_file: Zeroizing<String>,
}

pub struct Tls {
    paths: [PathBuf; 3],
    password_path: Option<PathBuf>,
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
        let password_path = options.tls_password_file.clone();
        let current = Mutex::new(Loaded::new(
            &paths,
            read(&paths, password_path.as_deref())?,
        )?);
        Ok(Self {
            paths,
            password_path,
            current,
        })
    }

    /// Returns whether the files had changed. On failure, the old ones stay in use. Blocks.
    pub fn reload(&self) -> Result<bool> {
        let contents = read(&self.paths, self.password_path.as_deref())?;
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

fn read([certificate, key, clients]: &[PathBuf; 3], password: Option<&Path>) -> Result<Contents> {
    Ok(Contents {
        files: [
            directory::read(certificate)?,
            directory::read(key)?,
            directory::read(clients)?,
        ],
        password_file: password
            .map(directory::read_text)
            .transpose()?
            .unwrap_or_default(),
    })
}

impl Loaded {
    fn new(paths: &[PathBuf; 3], contents: Contents) -> Result<Self> {
        let [certificate_name, key_name, clients_name] =
            paths.each_ref().map(|path| path.display());
        let [certificate, key, clients] = &contents.files;
        let password = contents.password_file.lines().next().unwrap_or_default();
        let chain = certificates(certificate, password)
            .with_context(|| format!("cannot use {certificate_name}"))?;
        let expires = Certificate::from_der(chain[0].to_vec())
            .with_context(|| format!("{certificate_name} is not a certificate"))?
            .not_after;
        let key = private_key(key, password).with_context(|| format!("cannot use {key_name}"))?;
        let mut roots = RootCertStore::empty();
        (certificates(clients, password)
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
