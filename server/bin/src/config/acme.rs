//! The settings of ACME's validation.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU32;

use clap::{Args, value_parser};
use ipnet::IpNet;

#[derive(Args)]
#[command(next_help_heading = "ACME")]
pub struct AcmeOptions {
    /// The DNS server that validation asks [default: the host's]
    #[arg(long, env = "PICNICD_ACME_RESOLVER", value_name = "ADDR", value_parser = resolver)]
    pub acme_resolver: Option<SocketAddr>,

    /// The port to which http-01 connects
    #[arg(long, env = "PICNICD_ACME_HTTP_PORT", value_name = "N", default_value_t = 80, value_parser = value_parser!(u16).range(1..))]
    pub acme_http_port: u16,

    /// The port to which tls-alpn-01 connects
    #[arg(long, env = "PICNICD_ACME_TLS_PORT", value_name = "N", default_value_t = 443, value_parser = value_parser!(u16).range(1..))]
    pub acme_tls_port: u16,

    /// A network that validation may reach; repeat it for more [default: all but loopback, link-local and metadata addresses]
    #[arg(long, env = "PICNICD_ACME_ALLOW", value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    pub acme_allow: Vec<IpNet>,

    /// Multiplies each of ACME's rate limits
    #[arg(
        long,
        env = "PICNICD_ACME_RATE_MULTIPLIER",
        value_name = "N",
        default_value = "1"
    )]
    pub acme_rate_multiplier: NonZeroU32,
}

fn resolver(text: &str) -> Result<SocketAddr, String> {
    (text
        .parse()
        .or_else(|_| text.parse::<IpAddr>().map(|address| (address, 53).into())))
    .map_err(|_| "expected an IP address, with or without a port, such as 10.0.0.2:53".to_owned())
}

fn network(text: &str) -> Result<IpNet, String> {
    let text = text.trim();
    (text
        .parse()
        .ok()
        .or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from)))
    .ok_or_else(|| "expected a network or an address, such as 10.0.0.0/8".to_owned())
}
