//! A TLS connection of our own, for sqlx to use.
//!
//! sqlx always trusts the system's CAs, so without a check of the host's name it would accept
//! anyone's public certificate. It takes neither a TLS configuration nor an open stream. So this
//! makes the connection, and relays it to an abstract Unix socket that serves only this process.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, split};
use tokio::net::{TcpStream, UnixListener};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

/// The protocol's SSLRequest message: its length, and then the code 80877103.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

/// A connection to the server that waits for sqlx to take it.
pub struct Relay {
    server: TlsStream<TcpStream>,
    listener: UnixListener,
}

impl Relay {
    /// Connects to the server, and returns the options with which sqlx reaches the relay.
    pub async fn open(
        options: PgConnectOptions,
        host_address: Option<IpAddr>,
        config: Arc<ClientConfig>,
    ) -> io::Result<(Self, PgConnectOptions)> {
        let host = options.get_host().trim_matches(['[', ']']).to_owned();
        let port = options.get_port();
        let mut stream = match host_address {
            Some(address) => TcpStream::connect((address, port)).await?,
            None => TcpStream::connect((&*host, port)).await?,
        };
        stream.set_nodelay(true)?;
        stream.write_all(&SSL_REQUEST).await?;
        if stream.read_u8().await? != b'S' {
            return Err(io::Error::other("the server does not support TLS"));
        }
        // The name is only sent, not verified.
        let name = ServerName::try_from(host).unwrap_or(stream.peer_addr()?.ip().into());
        let server = TlsConnector::from(config).connect(name, stream).await?;

        let folder = format!(
            "\0picnicd-{:016x}",
            getrandom::u64().map_err(io::Error::other)?
        );
        let listener = UnixListener::bind(format!("{folder}/.s.PGSQL.{port}"))?;
        let options = options.socket(folder).ssl_mode(PgSslMode::Disable);
        Ok((Self { server, listener }, options))
    }

    /// Runs `connecting`, and relays its connection for as long as that stays open.
    pub async fn serve<T>(self, connecting: impl Future<Output = T>) -> io::Result<T> {
        let Self { server, listener } = self;
        let accept = async {
            let own = rustix::process::getpid().as_raw_pid();
            let mut client = loop {
                let (client, _) = listener.accept().await?;
                if client.peer_cred()?.pid() == Some(own) {
                    break client;
                }
            };
            tokio::spawn(async move {
                let (mut from_client, mut to_client) = client.split();
                let (mut from_server, mut to_server) = split(server);
                // A dead link must not keep this task once sqlx has hung up.
                tokio::select! {
                    _ = copy(&mut from_client, &mut to_server) => (),
                    _ = copy(&mut from_server, &mut to_client) => (),
                }
            });
            std::future::pending().await
        };
        tokio::select! {
            connected = connecting => Ok(connected),
            failed = accept => failed,
        }
    }
}
