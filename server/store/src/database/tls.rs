//! What libpq's TLS settings mean. sqlx reads the same settings, but verifies less.

use std::path::Path;
use std::sync::{Arc, Once};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sqlx::postgres::PgSslMode;
use zeroize::Zeroizing;

/// rustls has no public type for these two errors, only their names.
pub const CA_AS_SERVER: &str = "CaUsedAsEndEntity";
pub const OLD_VERSION: &str = "UnsupportedCertVersion";

const SYSTEM_ROOTS: &str = "system";
/// libpq's other ways to demand more of a connection.
const UNSUPPORTED: [&str; 8] = [
    "PGCHANNELBINDING",
    "PGGSSENCMODE",
    "PGREQUIREAUTH",
    "PGREQUIRESSL",
    "PGSERVICE",
    "PGSSLCRL",
    "PGSSLCRLDIR",
    "PGSSLMINPROTOCOLVERSION",
];

/// The settings of the URL, or else of the environment. Each file may also be given as its PEM.
pub struct TlsSettings {
    mode: PgSslMode,
    roots: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

/// One way to try a connection.
pub enum Protection {
    /// What sqlx does in a mode that verifies nothing.
    Unverified(PgSslMode),
    /// The certificate must be from these roots, whatever names it has.
    Issuer(Arc<ClientConfig>),
    /// The certificate must name the host, and be from the system's roots or these, in PEM.
    IssuerAndName(Vec<u8>),
}

impl TlsSettings {
    /// `parameter` looks up a parameter of the URL.
    pub fn new(parameter: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let setting = |name: &str| {
            parameter(name).or_else(|| {
                let value = std::env::var_os(format!("PG{}", name.to_uppercase()))?;
                Some(value.to_string_lossy().into_owned())
            })
        };
        let file = |name| setting(name).filter(|value| !value.is_empty());
        let roots = file("sslrootcert");
        let has_system_roots = roots.as_deref() == Some(SYSTEM_ROOTS);
        let mode = match setting("sslmode") {
            Some(mode) => mode.parse().map_err(|_| {
                "the sslmode in --database-url or PGSSLMODE is unknown; use verify-full, \
                 verify-ca, require, prefer, allow or disable"
            })?,
            None if has_system_roots => PgSslMode::VerifyFull,
            None => PgSslMode::Prefer,
        };
        if has_system_roots && !matches!(mode, PgSslMode::VerifyFull) {
            return Err(
                "sslrootcert=system needs sslmode=verify-full, since anyone can get a certificate \
                 from the system's CAs; change or remove the sslmode"
                    .to_owned(),
            );
        }
        Ok(Self {
            mode,
            roots,
            certificate: file("sslcert"),
            key: file("sslkey"),
        })
    }

    /// Reads the files as they are now, and returns what to try, in order.
    pub fn protections(&self) -> Result<Vec<Protection>, String> {
        use PgSslMode::{Allow, Disable, Prefer, Require, VerifyCa, VerifyFull};
        self.warn_of_ignored_settings();
        Ok(match self.mode {
            Disable | Prefer => vec![Protection::Unverified(self.mode)],
            Allow => [Disable, Require].map(Protection::Unverified).into(),
            Require if self.is_root_file_missing() => vec![Protection::Unverified(Require)],
            Require | VerifyCa => match self.read_roots()? {
                Some(roots) => vec![Protection::Issuer(self.client_config(roots)?)],
                None if matches!(self.mode, Require) => vec![Protection::Unverified(Require)],
                None => {
                    return Err(
                        "sslmode=verify-ca needs the CA's certificate; name it with \
                         sslrootcert=FILE, or use sslmode=verify-full for the system's CAs"
                            .to_owned(),
                    );
                }
            },
            VerifyFull => {
                let roots = self.read_roots()?.unwrap_or_default().into_iter();
                let blocks: Vec<_> = roots
                    .map(|root| pem::Pem::new("CERTIFICATE", root.to_vec()))
                    .collect();
                vec![Protection::IssuerAndName(pem::encode_many(&blocks).into())]
            }
        })
    }

    fn warn_of_ignored_settings(&self) {
        static WARNED: Once = Once::new();
        WARNED.call_once(|| {
            for name in UNSUPPORTED {
                if std::env::var_os(name).is_some() {
                    tracing::warn!("{name} is set, but picnicd does not support it");
                }
            }
            if matches!(self.mode, PgSslMode::Require) && self.is_root_file_missing() {
                tracing::warn!(
                    "the sslrootcert file is missing, so the database's certificate is not \
                     verified; use sslmode=verify-full to make that an error"
                );
            }
        });
    }

    fn is_root_file_missing(&self) -> bool {
        self.roots.as_ref().is_some_and(|roots| {
            !is_pem(roots) && matches!(Path::new(roots).try_exists(), Ok(false))
        })
    }

    fn read_roots(&self) -> Result<Option<Vec<CertificateDer<'static>>>, String> {
        let default = || {
            let path = std::env::home_dir()?.join(".postgresql/root.crt");
            path.exists().then(|| path.to_string_lossy().into_owned())
        };
        let source = self.roots.clone().or_else(default);
        source
            .filter(|source| source != SYSTEM_ROOTS)
            .map(|source| read_certificates("sslrootcert", &source))
            .transpose()
    }

    fn client_config(
        &self,
        roots: Vec<CertificateDer<'static>>,
    ) -> Result<Arc<ClientConfig>, String> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let mut anchors = RootCertStore::empty();
        for root in &roots {
            anchors
                .add(root.clone())
                .map_err(|error| format!("cannot use sslrootcert: {error}"))?;
        }
        let verifier = IssuerVerifier {
            roots,
            anchors,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let key = PrivateKeyDer::from_pem_slice(&read("sslkey", key)?)
                    .map_err(|_| "sslkey has no unencrypted private key in PEM")?;
                builder
                    .with_client_auth_cert(read_certificates("sslcert", certificate)?, key)
                    .map_err(|error| format!("cannot use sslcert and sslkey: {error}"))?
            }
            _ => return Err("give both sslcert and sslkey, or neither".to_owned()),
        };
        Ok(Arc::new(config))
    }
}

fn is_pem(source: &str) -> bool {
    source.trim_start().starts_with("-----BEGIN")
}

fn read(setting: &str, source: &str) -> Result<Zeroizing<Vec<u8>>, String> {
    const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
    if is_pem(source) {
        return Ok(source.as_bytes().to_vec().into());
    }
    let mut bytes = std::fs::read(source)
        .map_err(|error| format!("cannot read the {setting} file {source:?}: {error}"))?;
    if bytes.starts_with(BYTE_ORDER_MARK) {
        bytes.drain(..BYTE_ORDER_MARK.len());
    }
    Ok(bytes.into())
}

fn read_certificates(setting: &str, source: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    const DER_SEQUENCE: u8 = 0x30;
    let bytes = read(setting, source)?;
    match CertificateDer::pem_slice_iter(&bytes).collect::<Result<Vec<_>, _>>() {
        Ok(all) if !all.is_empty() => Ok(all),
        Ok(_) if bytes.first() == Some(&DER_SEQUENCE) => Ok(vec![bytes.to_vec().into()]),
        _ => Err(format!(
            "{setting} has no certificate in PEM or DER; check that it is the right file"
        )),
    }
}

/// libpq's `verify-ca`.
#[derive(Debug)]
struct IssuerVerifier {
    roots: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for IssuerVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verified = verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(certificate)?,
            &self.anchors,
            intermediates,
            now,
            self.algorithms.all,
        );
        // `openssl req -x509` marks a self-signed certificate as a CA's. Its dates are checked first.
        let is_its_own_root = |error: &rustls::Error| {
            error.to_string().contains(CA_AS_SERVER) && self.roots.contains(certificate)
        };
        match verified {
            Err(error) if !is_its_own_root(&error) => Err(error),
            _ => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
