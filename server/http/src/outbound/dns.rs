//! Looking up the names that ACME validates.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use hickory_resolver::TokioResolver;
use hickory_resolver::config::{LookupIpStrategy, NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::NetError;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::{Name, RData};
use picnic_core::off_thread;

const TIMEOUT: Duration = Duration::from_secs(3);

pub async fn addresses(server: Option<SocketAddr>, host: &str) -> Result<Vec<IpAddr>, String> {
    let found = resolver(server).await?.lookup_ip(absolute(host)?).await;
    found
        .map(|found| found.iter().collect())
        .or_else(none_or_cause)
}

pub async fn texts(server: Option<SocketAddr>, name: &str) -> Result<Vec<Vec<u8>>, String> {
    let found = match resolver(server).await?.txt_lookup(absolute(name)?).await {
        Ok(found) => found,
        Err(error) => return none_or_cause(error),
    };
    let texts = found
        .answers()
        .iter()
        .filter_map(|record| match &record.data {
            RData::TXT(text) => Some(text.txt_data.concat()),
            _ => None,
        });
    Ok(texts.collect())
}

/// Each lookup has a new one. A client sets its record just before it asks, so no earlier answer may
/// stand in for it, and the host's DNS settings may have changed too.
async fn resolver(server: Option<SocketAddr>) -> Result<TokioResolver, String> {
    let build = move || {
        let mut builder = match server {
            None => TokioResolver::builder_tokio()?,
            Some(address) => {
                let mut server = NameServerConfig::udp_and_tcp(address.ip());
                for connection in &mut server.connections {
                    connection.port = address.port();
                }
                let config = ResolverConfig::from_name_servers(vec![server]);
                let mut builder =
                    TokioResolver::builder_with_config(config, TokioRuntimeProvider::default());
                builder.options_mut().use_hosts_file = ResolveHosts::Never;
                builder
            }
        };
        let options = builder.options_mut();
        options.timeout = TIMEOUT;
        options.attempts = 1;
        options.ip_strategy = LookupIpStrategy::Ipv4AndIpv6;
        options.cache_size = 0;
        builder.build()
    };
    let built = off_thread(build).await.ok().and_then(Result::ok);
    built.ok_or_else(|| {
        "the server cannot read its host's DNS settings; give it --acme-resolver".to_owned()
    })
}

/// With a final dot, so that no search domain is added.
fn absolute(name: &str) -> Result<Name, String> {
    Name::from_ascii(format!("{name}.")).map_err(|_| "DNS cannot hold that name".to_owned())
}

/// The library's own text can have parts of the answer.
fn none_or_cause<T>(error: NetError) -> Result<Vec<T>, String> {
    match error {
        _ if error.is_no_records_found() => Ok(Vec::new()),
        NetError::Timeout => Err("the DNS server gave no answer".to_owned()),
        _ => Err("the DNS server failed, refused, or cannot be reached".to_owned()),
    }
}
