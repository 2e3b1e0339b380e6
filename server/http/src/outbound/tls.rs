//! TLS to a host that has no trusted certificate yet, which is why it asks for one.

use std::net::SocketAddr;
use std::sync::Arc;

use picnic_core::acme::NetworkError::{self, Failed};
use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

/// Offers only `protocol`, and sends `server_name` if there is one.
pub async fn connect(
    socket: TcpStream,
    to: SocketAddr,
    server_name: Option<&str>,
    protocol: &[u8],
) -> Result<TlsStream<TcpStream>, NetworkError> {
    let name = match server_name {
        Some(name) => ServerName::try_from(name.to_owned())
            .map_err(|_| Failed("has a name that TLS cannot send".to_owned()))?,
        None => to.ip().into(),
    };
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut config = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .expect("the default provider has them")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(AnyCertificate(provider)))
        .with_no_client_auth();
    config.alpn_protocols = vec![protocol.to_vec()];
    config.resumption = Resumption::disabled();
    let connected = TlsConnector::from(Arc::new(config))
        .connect(name, socket)
        .await;
    let protocol = String::from_utf8_lossy(protocol);
    connected.map_err(|_| {
        Failed(format!(
            "failed the handshake of TLS 1.2 or 1.3 for {protocol}"
        ))
    })
}

/// What proves control is what this address serves, whatever its key. So the handshake's signature
/// shows nothing, and the library could not check it either: it refuses a certificate that has
/// `acmeIdentifier`, as an unknown critical extension.
#[derive(Debug)]
struct AnyCertificate(Arc<CryptoProvider>);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
