//! The address of each of ACME's resources.

use axum::extract::Request;
use axum::http::header::HOST;
use picnic_core::KeyName;
use picnic_core::acme::{ACCOUNT_PATH, ChallengeType, Problem, ProblemType};
use url::Url;

/// Room for an order of 100 of the longest names.
const MAX_BODY_BYTES: usize = 64 << 10;
/// Room for a request or a certificate with the largest Picnic signature, in base64 twice.
const MAX_X509_BODY_BYTES: usize = 512 << 10;

/// An order's address has its account, so that another account is told whose fault it is.
#[derive(Clone, Debug, PartialEq)]
pub struct OrderId {
    pub account: String,
    pub order: String,
}

#[derive(Debug, PartialEq)]
pub enum Resource {
    Directory,
    NewNonce,
    NewAccount,
    Account(String),
    KeyChange,
    Orders {
        account: String,
        after: Option<String>,
    },
    NewOrder,
    Order(OrderId),
    Finalize(OrderId),
    /// With its place in the order.
    Authorization(OrderId, usize),
    Challenge(OrderId, usize, ChallengeType),
    /// By its serial number.
    Certificate(String),
    RevokeCertificate,
    /// By a certificate's ID. With an empty one, this is what the directory names.
    RenewalInfo(String),
}

/// The addresses of one CA, under the host name by which the client has reached it.
pub struct Urls {
    pub ca: String,
    pub requested: Url,
}

impl Resource {
    pub fn of(request: &Request) -> Result<(Urls, Self), Problem> {
        let path = request.uri().path();
        let found = path.strip_prefix("/acme/").and_then(|rest| {
            let (ca, rest) = rest.split_once('/')?;
            Some((KeyName::new(ca).ok()?, Self::parse(rest)?))
        });
        let (ca, resource) = found.ok_or_else(|| {
            Problem::not_found("nothing is here; a CA's ACME directory is at /acme/CA/directory")
        })?;
        let requested = requested_url(request).ok_or_else(|| {
            ProblemType::Malformed.because("the Host header must be a host, with or without a port")
        })?;
        let ca = ca.to_string();
        Ok((Urls { ca, requested }, resource))
    }

    fn parse(path: &str) -> Option<Self> {
        let id = |account: &str, order: &str| OrderId {
            account: account.to_owned(),
            order: order.to_owned(),
        };
        Some(match path.splitn(6, '/').collect::<Vec<_>>()[..] {
            ["directory"] => Self::Directory,
            ["new-nonce"] => Self::NewNonce,
            ["new-account"] => Self::NewAccount,
            ["account", id] => Self::Account(id.to_owned()),
            ["key-change"] => Self::KeyChange,
            ["orders", account, ref after @ ..] if after.len() <= 1 => Self::Orders {
                account: account.to_owned(),
                after: after.first().map(|&id| id.to_owned()),
            },
            ["new-order"] => Self::NewOrder,
            ["order", account, order] => Self::Order(id(account, order)),
            ["finalize", account, order] => Self::Finalize(id(account, order)),
            ["authz", account, order, index] => {
                Self::Authorization(id(account, order), index.parse().ok()?)
            }
            ["challenge", account, order, index, kind] => {
                Self::Challenge(id(account, order), index.parse().ok()?, kind.parse().ok()?)
            }
            ["cert", serial] => Self::Certificate(serial.to_owned()),
            ["revoke-cert"] => Self::RevokeCertificate,
            ["renewal-info", id] => Self::RenewalInfo(id.to_owned()),
            _ => return None,
        })
    }

    /// What follows the CA's name.
    fn path(&self) -> String {
        match self {
            Self::Directory => "/directory".to_owned(),
            Self::NewNonce => "/new-nonce".to_owned(),
            Self::NewAccount => "/new-account".to_owned(),
            Self::Account(id) => format!("{ACCOUNT_PATH}{id}"),
            Self::KeyChange => "/key-change".to_owned(),
            Self::Orders {
                account,
                after: None,
            } => format!("/orders/{account}"),
            Self::Orders {
                account,
                after: Some(after),
            } => format!("/orders/{account}/{after}"),
            Self::NewOrder => "/new-order".to_owned(),
            Self::Order(OrderId { account, order }) => format!("/order/{account}/{order}"),
            Self::Finalize(OrderId { account, order }) => format!("/finalize/{account}/{order}"),
            Self::Authorization(OrderId { account, order }, index) => {
                format!("/authz/{account}/{order}/{index}")
            }
            Self::Challenge(OrderId { account, order }, index, kind) => {
                format!("/challenge/{account}/{order}/{index}/{kind}")
            }
            Self::Certificate(serial) => format!("/cert/{serial}"),
            Self::RevokeCertificate => "/revoke-cert".to_owned(),
            Self::RenewalInfo(id) if id.is_empty() => "/renewal-info".to_owned(),
            Self::RenewalInfo(id) => format!("/renewal-info/{id}"),
        }
    }

    /// The request's name in the audit log.
    pub fn action(&self) -> &'static str {
        match self {
            Self::NewAccount => "AcmeNewAccount",
            Self::Account(_) => "AcmeUpdateAccount",
            Self::KeyChange => "AcmeChangeKey",
            Self::NewOrder => "AcmeNewOrder",
            Self::Finalize(_) => "AcmeFinalize",
            Self::Challenge(..) => "AcmeChallenge",
            Self::RevokeCertificate => "AcmeRevoke",
            _ => "AcmeRead",
        }
    }

    /// As an `Allow` header.
    pub fn methods(&self) -> &'static str {
        match self {
            Self::Directory | Self::NewNonce | Self::RenewalInfo(_) => "GET, HEAD, POST",
            _ => "POST",
        }
    }

    pub fn max_body_bytes(&self) -> usize {
        match self {
            Self::Finalize(_) | Self::RevokeCertificate => MAX_X509_BODY_BYTES,
            _ => MAX_BODY_BYTES,
        }
    }
}

impl Urls {
    pub fn of(&self, resource: &Resource) -> String {
        let origin = self.requested.origin().ascii_serialization();
        format!("{origin}/acme/{}{}", self.ca, resource.path())
    }
}

fn requested_url(request: &Request) -> Option<Url> {
    let host = request.headers().get(HOST)?.to_str().ok()?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._:[]".contains(c);
    (!host.is_empty() && host.chars().all(is_plain)).then_some(())?;
    Url::parse(&format!(
        "https://{host}{}",
        request.uri().path_and_query()?
    ))
    .ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            cases: 2000,
            ..Config::default()
        })]

        #[test]
        fn a_path_that_is_read_is_written_as_the_same_resource(
            path in "(account|orders?|finalize|authz|challenge|cert|renewal-info|new-order)\
                     (/([0-9a.%]{1,2}|dns-01|tls-alpn-01)){0,5}"
        ) {
            if let Some(resource) = Resource::parse(&path) {
                prop_assert_eq!(Resource::parse(&resource.path()[1..]), Some(resource));
            }
        }
    }
}
