//! ACME, over the network. Every name leads to a mock on loopback.

mod dns;
mod protocol;
mod stock_clients;

use std::fs;

use dns::Dns;
pub use protocol::register_account;

use crate::node::Node;
use crate::ports::{ReservedAddress, reserve_address};

/// A server whose CA `web` serves ACME for `example.com` and 127.0.0.1. Its root is `root.pem`.
struct Site {
    node: Node,
    /// Where `http-01` and `tls-alpn-01` go.
    http: ReservedAddress,
    tls: ReservedAddress,
    /// What the server was started with.
    flags: String,
    dns: Dns,
}

impl Site {
    fn start(mut node: Node, algorithm: &str, enable_flags: &str) -> Self {
        fs::create_dir(node.path("txt")).unwrap();
        let dns = Dns::start(node.path("txt"));
        let (http, tls) = (reserve_address(), reserve_address());
        let flags = format!(
            "--https-listen 127.0.0.1:0 --acme-allow 127.0.0.1 --acme-resolver {} --acme-http-port {} --acme-tls-port {}",
            dns.address,
            http.port(),
            tls.port()
        );
        node.picnicd("init", 0);
        node.start(&flags);
        for line in [
            format!("ca init root --algorithm {algorithm} --subject CN=Root --out root.pem"),
            format!("ca init web --parent root --algorithm {algorithm} --subject CN=Web"),
            format!(
                "acme enable web --profile-name server --permit example.com --permit 127.0.0.1 {enable_flags}"
            ),
        ] {
            node.picnic(&line, 0);
        }
        Self {
            node,
            http,
            tls,
            flags,
            dns,
        }
    }
}
