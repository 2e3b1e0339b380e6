//! Learning who is at the other end of a connection.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use jiff::Timestamp;
use picnic_core::Principal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use x509_cert::der::Decode;

use crate::cork::Corked;

pub async fn open(
    socket: TcpStream,
    address: SocketAddr,
    acceptor: Option<TlsAcceptor>,
) -> io::Result<(Corked, Principal)> {
    socket.set_nodelay(true)?;
    let Some(acceptor) = acceptor else {
        return Ok((Corked::new(socket), Principal::development(address.ip())));
    };
    match acceptor.accept(socket).into_fallible().await {
        Ok(stream) => {
            let certificate = stream
                .get_ref()
                .1
                .peer_certificates()
                .and_then(<[_]>::first);
            let principal = holder_of(
                certificate.ok_or(io::ErrorKind::PermissionDenied)?,
                address.ip(),
            );
            Ok((Corked::new(stream), principal))
        }
        Err((error, mut socket)) => {
            // Closing over unread bytes sends a reset, which can overtake the alert that says why.
            drop(socket.shutdown().await);
            drop(
                timeout(
                    Duration::from_secs(1),
                    tokio::io::copy(&mut socket.take(1 << 20), &mut tokio::io::sink()),
                )
                .await,
            );
            Err(error)
        }
    }
}

/// Returns who holds a certificate that the handshake has verified.
fn holder_of(der: &[u8], address: IpAddr) -> Principal {
    let named = || {
        let certificate = x509_cert::Certificate::from_der(der).ok()?;
        let fields = certificate.tbs_certificate();
        let name = fields.subject().common_name().ok()??;
        let serial = hex::encode(fields.serial_number().as_bytes());
        let expires = fields
            .validity()
            .not_after
            .to_system_time()
            .try_into()
            .unwrap_or(Timestamp::MAX);
        Some(Principal::of_certificate(&name.value(), &serial, expires, address).holding(der))
    };
    named().unwrap_or_else(|| Principal::nameless(address))
}
