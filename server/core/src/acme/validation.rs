//! Checking that a client controls a name. The rules are here, and a [`Network`] carries them out.
//!
//! No error repeats what was fetched: a client could otherwise read hosts that only we can reach.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use picnic_x509::{Certificate, PermittedNames};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use strum::{Display, EnumString, IntoStaticStr};
use url::{Host, Url};

use super::addresses::AddressFilter;
use super::identifier::Identifier;
use super::jws::to_base64;
use super::problem::Problem;
use super::problem::ProblemType::{Connection, Dns, IncorrectResponse, Tls, Unauthorized};

/// Clients wait 30 seconds or more for a reply.
const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 10;
/// Of each family, so that a host whose IPv6 addresses are all dead is still reached.
const ADDRESSES_TRIED: usize = 2;
const ACME_IDENTIFIER: &str = "1.3.6.1.5.5.7.1.31";

/// A way to prove control of a name.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr,
)]
pub enum ChallengeType {
    /// A file on its web server.
    #[serde(rename = "http-01")]
    #[strum(serialize = "http-01")]
    Http,
    /// A TXT record under it.
    #[serde(rename = "dns-01")]
    #[strum(serialize = "dns-01")]
    Dns,
    /// A certificate that its TLS server shows.
    #[serde(rename = "tls-alpn-01")]
    #[strum(serialize = "tls-alpn-01")]
    TlsAlpn,
}

impl ChallengeType {
    /// Every type.
    pub const ALL: [Self; 3] = [Self::Http, Self::Dns, Self::TlsAlpn];

    /// Returns the challenges that can prove an identifier.
    pub fn suited_to(identifier: &Identifier) -> &'static [Self] {
        match identifier {
            _ if identifier.wildcard_domain().is_some() => &[Self::Dns],
            Identifier::Dns(_) => &Self::ALL,
            Identifier::Ip(_) => &[Self::Http, Self::TlsAlpn],
        }
    }
}

/// What a web server answered.
pub struct HttpAnswer {
    /// Its status.
    pub status: u16,
    /// Its `Location` header.
    pub location: Option<String>,
    /// Its body, if the status is 200.
    pub body: Vec<u8>,
}

/// Why a host gave no answer. The text is our own, with nothing that the host sent.
pub enum NetworkError {
    /// No connection was made, so another of its addresses may work.
    Unreachable(String),
    /// It took the connection, and then broke the protocol or a limit.
    Failed(String),
}

/// The outside world. An implementation connects only to the address that it is given, follows no
/// redirect, keeps no answer, and bounds what it reads.
pub trait Network: Send + Sync {
    /// Returns the addresses of a host, or else why the lookup failed.
    fn addresses<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Result<Vec<IpAddr>, String>>;

    /// Returns the TXT records of a name, or else why the lookup failed.
    fn texts<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Vec<Vec<u8>>, String>>;

    /// Sends a GET for `url` to `to`. For `https`, any certificate will do.
    fn get<'a>(
        &'a self,
        to: SocketAddr,
        url: &'a Url,
    ) -> BoxFuture<'a, Result<HttpAnswer, NetworkError>>;

    /// Returns the certificate that `to` shows for `server_name` and the protocol `acme-tls/1`.
    fn challenge_certificate<'a>(
        &'a self,
        to: SocketAddr,
        server_name: &'a str,
    ) -> BoxFuture<'a, Result<Vec<u8>, NetworkError>>;
}

/// One challenge to check.
pub struct Validation<'a> {
    /// Its type, which must suit the identifier.
    pub kind: ChallengeType,
    /// The name to prove.
    pub identifier: &'a Identifier,
    /// The challenge's token.
    pub token: &'a str,
    /// The token, a dot, and the thumbprint of the account's key.
    pub key_authorization: &'a str,
    /// The names to which a redirect may lead.
    pub permitted: &'a PermittedNames,
}

/// Checks challenges.
pub struct Validator {
    /// How it reaches hosts.
    pub network: Arc<dyn Network>,
    /// Which hosts it may reach.
    pub filter: AddressFilter,
    /// The port of `http-01`, normally 80.
    pub http_port: u16,
    /// The port of `tls-alpn-01`, normally 443.
    pub tls_port: u16,
}

impl Validator {
    /// Checks a challenge, and returns the address that answered it, unless that was DNS.
    ///
    /// # Errors
    /// Fails if the name cannot be reached in time, or gives another answer.
    pub async fn validate(
        &self,
        validation: &Validation<'_>,
    ) -> Result<Option<SocketAddr>, Problem> {
        let check = async {
            match validation.kind {
                ChallengeType::Http => self.http(validation).await.map(Some),
                ChallengeType::Dns => self.dns(validation).await.map(|()| None),
                ChallengeType::TlsAlpn => self.tls_alpn(validation).await.map(Some),
            }
        };
        tokio::time::timeout(TIMEOUT, check)
            .await
            .unwrap_or_else(|_| {
                let (name, seconds) = (validation.identifier, TIMEOUT.as_secs());
                Err(Connection.because(format!("{name} gave no whole answer in {seconds} seconds")))
            })
    }

    /// RFC 8555, section 8.3.
    async fn http(&self, validation: &Validation<'_>) -> Result<SocketAddr, Problem> {
        let mut host = validation.identifier.clone();
        let first = self.challenge_url(&host, validation.token)?;
        let mut url = first.clone();
        for hop in 0..=MAX_REDIRECTS {
            let port = url.port_or_known_default().unwrap_or(self.http_port);
            let fetch = |to| self.network.get(to, &url);
            let redirected = (hop > 0).then(|| format!("the host to which {first} redirects"));
            let (answer, address) = self.reach(&host, port, redirected, fetch).await?;
            let location = match (answer.status, answer.location) {
                (200, _)
                    if answer.body.trim_ascii_end() == validation.key_authorization.as_bytes() =>
                {
                    return Ok(address);
                }
                (200, _) => {
                    return Err(IncorrectResponse.because(format!(
                        "{first} has something other than the key authorization"
                    )));
                }
                (301..=303 | 307 | 308, Some(location)) => location,
                (status, _) => {
                    return Err(Unauthorized.because(format!(
                        "{first} gave the status {status}; have the web server serve that file"
                    )));
                }
            };
            (url, host) =
                (self.redirect(&url, &location, validation.permitted)).ok_or_else(|| {
                    Connection.because(format!(
                    "{first} redirects elsewhere than to a permitted name, by http or https, on a \
                     web port"
                ))
                })?;
        }
        Err(Connection.because(format!("{first} redirects over {MAX_REDIRECTS} times")))
    }

    fn challenge_url(&self, identifier: &Identifier, token: &str) -> Result<Url, Problem> {
        let authority = match identifier {
            Identifier::Dns(host) => format!("{host}:{}", self.http_port),
            Identifier::Ip(address) => SocketAddr::new(*address, self.http_port).to_string(),
        };
        let url = Url::parse(&format!(
            "http://{authority}/.well-known/acme-challenge/{token}"
        ));
        // A URL takes a name such as 0x7f000001 for an address.
        url.ok()
            .filter(|url| host_of(url).as_ref() == Some(identifier))
            .ok_or_else(|| Connection.because(format!("no URL can name {identifier}; use dns-01")))
    }

    /// Returns where a redirect leads, if it may be followed.
    fn redirect(
        &self,
        from: &Url,
        location: &str,
        permitted: &PermittedNames,
    ) -> Option<(Url, Identifier)> {
        let url = from.join(location).ok()?;
        let host = host_of(&url)?;
        let is_web = ["http", "https"].contains(&url.scheme())
            && [80, 443, self.http_port, self.tls_port].contains(&url.port_or_known_default()?);
        let has_user = !url.username().is_empty() || url.password().is_some();
        let is_permitted =
            host.wildcard_domain().is_none() && permitted.check(&host.name(), "ACME").is_ok();
        (is_web && !has_user && is_permitted).then_some((url, host))
    }

    /// RFC 8555, section 8.4.
    async fn dns(&self, validation: &Validation<'_>) -> Result<(), Problem> {
        let host = validation.identifier.to_string();
        let domain = validation.identifier.wildcard_domain().unwrap_or(&host);
        let name = format!("_acme-challenge.{domain}");
        let texts = (self.network.texts(&name).await).map_err(|cause| {
            Dns.because(format!("cannot look up the TXT records of {name}: {cause}"))
        })?;
        let expected = to_base64(&Sha256::digest(validation.key_authorization));
        if texts.is_empty() {
            Err(Dns.because(format!(
                "{name} has no TXT record; add it, and wait until it is served"
            )))
        } else if texts.iter().any(|text| text == expected.as_bytes()) {
            Ok(())
        } else {
            Err(IncorrectResponse.because(format!(
                "no TXT record of {name} is the one for this challenge"
            )))
        }
    }

    /// RFC 8737, section 3, and for an address, RFC 8738, section 6.
    async fn tls_alpn(&self, validation: &Validation<'_>) -> Result<SocketAddr, Problem> {
        let identifier = validation.identifier;
        let server_name = match identifier {
            Identifier::Dns(host) => host.clone(),
            Identifier::Ip(address) => reverse_name(*address),
        };
        let fetch = |to| self.network.challenge_certificate(to, &server_name);
        let (der, address) = self.reach(identifier, self.tls_port, None, fetch).await?;
        let wrong = |problem| format!("the challenge certificate of {identifier} {problem}");
        let certificate =
            Certificate::from_der(der).map_err(|_| Tls.because(wrong("is malformed")))?;
        let names: Vec<_> = certificate
            .extensions
            .names
            .iter()
            .map(Identifier::of)
            .collect();
        // An OCTET STRING of 32 bytes.
        let expected = [&[4, 32], &Sha256::digest(validation.key_authorization)[..]].concat();
        if names != [Some(identifier.clone())] {
            Err(IncorrectResponse.because(wrong("must have that name and no other")))
        } else if certificate.extensions.critical_value(ACME_IDENTIFIER) != Some(&expected[..]) {
            Err(IncorrectResponse.because(wrong(
                "lacks the critical acmeIdentifier for this challenge",
            )))
        } else {
            Ok(address)
        }
    }

    /// Resolves a host once, and tries those of its addresses that the filter allows. A host whose
    /// name was fetched has an `alias`, which errors give in place of its name and its addresses.
    async fn reach<'a, T>(
        &self,
        host: &Identifier,
        port: u16,
        alias: Option<String>,
        attempt: impl Fn(SocketAddr) -> BoxFuture<'a, Result<T, NetworkError>>,
    ) -> Result<(T, SocketAddr), Problem> {
        let shown = alias.clone().unwrap_or_else(|| host.to_string());
        let shown_at = |address| {
            alias
                .clone()
                .unwrap_or_else(|| format!("{host} at {address}"))
        };
        let all = match host {
            Identifier::Ip(address) => vec![*address],
            Identifier::Dns(name) => (self.network.addresses(name).await)
                .map_err(|cause| Dns.because(format!("cannot look up {shown}: {cause}")))?,
        };
        if all.is_empty() {
            return Err(Dns.because(format!("{shown} has no A or AAAA record")));
        }
        let allowed =
            (all.iter().map(IpAddr::to_canonical)).filter(|&address| self.filter.allows(address));
        let (v6, v4): (Vec<_>, Vec<_>) = allowed.partition(IpAddr::is_ipv6);
        let mut problem = format!(
            "validation may not connect to any address of {shown}; the server's --acme-allow says \
             which it may"
        );
        for &address in v6
            .iter()
            .take(ADDRESSES_TRIED)
            .chain(v4.iter().take(ADDRESSES_TRIED))
        {
            let address = SocketAddr::new(address, port);
            match attempt(address).await {
                Ok(answer) => return Ok((answer, address)),
                Err(NetworkError::Unreachable(cause)) => {
                    problem = format!("cannot connect to {}: {cause}", shown_at(address));
                }
                Err(NetworkError::Failed(cause)) => {
                    return Err(Connection.because(format!("{} {cause}", shown_at(address))));
                }
            }
        }
        Err(Connection.because(problem))
    }
}

fn host_of(url: &Url) -> Option<Identifier> {
    Some(match url.host()? {
        Host::Domain(name) => Identifier::Dns(name.strip_suffix('.').unwrap_or(name).to_owned()),
        Host::Ipv4(address) => Identifier::Ip(address.into()),
        Host::Ipv6(address) => Identifier::Ip(address.into()),
    })
}

fn reverse_name(address: IpAddr) -> String {
    let (labels, zone): (Vec<_>, _) = match address {
        IpAddr::V4(address) => (
            address.octets().map(|byte| byte.to_string()).into(),
            "in-addr",
        ),
        IpAddr::V6(address) => (
            hex::encode(address.octets())
                .chars()
                .map(String::from)
                .collect(),
            "ip6",
        ),
    };
    let labels: Vec<_> = labels.into_iter().rev().collect();
    format!("{}.{zone}.arpa", labels.join("."))
}
