//! Name constraints (RFC 5280, section 4.2.1.10).

mod matching;

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use der::asn1::Any;
use der::{Decode, Encode, Sequence};
use ipnet::IpNet;

use crate::dn::{COMMON_NAME, EMAIL};
use crate::error::{invalid, quoted};
use crate::names::{Family, Form, address, family_of, octets, printable, write_upn};
use crate::syntax::{host_name, is_upn, mailbox, mapped_host_name};
use crate::{Dn, Error, Name, Result};

/// In one extension. With the limit on names, it bounds the work of comparing each with each.
const MAX_SUBTREES: usize = 1000;

/// A set of names. Shown, and parsed, as `dns:example.com`, `ip:10.0.0.0/8`, `uri:.example.com`,
/// `email:example.com`, `upn:@example.com` or `dn:O=Example`.
#[derive(Clone, Debug, PartialEq)]
pub enum Subtree {
    /// A domain and all under it; with a leading dot, only what is under it.
    Dns(String),
    /// A network.
    Ip(IpNet),
    /// The URIs of a host; with a leading dot, of the hosts under a domain.
    Uri(String),
    /// One mailbox, or those of hosts as for URIs.
    Email(String),
    /// One UPN; with a leading `@`, those of a domain; with a leading dot, of the domains under it.
    Upn(String),
    /// The distinguished names that start with this one.
    Directory(Dn),
    /// Any other choice of `GeneralName`.
    Other(Any),
}

/// Which names may be used. A form of name that has no permitted subtree is not limited by them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Constraints {
    /// A name must be in one of those of its form.
    pub permitted: Vec<Subtree>,
    /// A name must be in none of these.
    pub excluded: Vec<Subtree>,
}

/// Where the text of a subtree comes from.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Typed,
    /// What any release has accepted must still be read.
    Stored,
}

#[derive(Sequence)]
struct Encoded {
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT", optional = "true")]
    permitted: Option<Vec<EncodedSubtree>>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    excluded: Option<Vec<EncodedSubtree>>,
}

/// RFC 5280 allows neither of the two distances that could follow.
#[derive(Sequence)]
struct EncodedSubtree {
    base: Any,
}

impl Constraints {
    /// Reads name constraints from the text of each subtree.
    ///
    /// # Errors
    /// Fails if a subtree is malformed.
    pub fn parse(permitted: &[String], excluded: &[String]) -> Result<Self> {
        Self::parse_with(permitted, excluded, Source::Typed)
    }

    pub(crate) fn parse_with(
        permitted: &[String],
        excluded: &[String],
        source: Source,
    ) -> Result<Self> {
        check_count(permitted.len() + excluded.len())?;
        let parse = |texts: &[String]| {
            texts
                .iter()
                .map(|text| Subtree::parse(text, source))
                .collect::<Result<_>>()
        };
        Ok(Self {
            permitted: parse(permitted)?,
            excluded: parse(excluded)?,
        })
    }

    /// Returns whether it has no subtree.
    pub fn is_empty(&self) -> bool {
        self.permitted.is_empty() && self.excluded.is_empty()
    }

    /// Fails unless each subtree can go into a new certificate as it is.
    pub(crate) fn check_form(&self) -> Result<()> {
        let mut all = self.permitted.iter().chain(&self.excluded);
        match all.find(|subtree| !subtree.is_well_formed()) {
            Some(subtree) => Err(invalid!(
                "the name constraint {} is malformed, or of a kind that cannot be checked; \
                 change it, or leave it out",
                quoted(&subtree.to_string())
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn read(der: &[u8]) -> Result<Self> {
        let Encoded {
            permitted,
            excluded,
        } = Encoded::from_der(der)?;
        let permitted = permitted.unwrap_or_default();
        let excluded = excluded.unwrap_or_default();
        check_count(permitted.len() + excluded.len())?;
        let read = |all: Vec<EncodedSubtree>| {
            all.into_iter()
                .map(|subtree| Subtree::read(subtree.base))
                .collect::<Result<_>>()
        };
        Ok(Self {
            permitted: read(permitted)?,
            excluded: read(excluded)?,
        })
    }

    pub(crate) fn write(&self) -> Result<Vec<u8>> {
        let write = |all: &[Subtree]| {
            let encoded = all.iter().map(|subtree| {
                Ok(EncodedSubtree {
                    base: subtree.write()?,
                })
            });
            (!all.is_empty())
                .then(|| encoded.collect::<Result<_>>())
                .transpose()
        };
        Ok(Encoded {
            permitted: write(&self.permitted)?,
            excluded: write(&self.excluded)?,
        }
        .to_der()?)
    }
}

/// Every name of a subject that constraints apply to. Some clients take a common name for a host
/// name, so one that looks like that is included if `has_host_in_subject`.
pub(crate) fn constrained_names(
    subject: &Dn,
    names: &[Name],
    has_host_in_subject: bool,
) -> Vec<Name> {
    (names.iter().cloned())
        .chain((!subject.is_empty()).then(|| Name::Directory(subject.clone())))
        .chain(subject.lossy_values(EMAIL).map(Name::Email))
        .chain(hosts_in(subject).filter(|_| has_host_in_subject))
        .collect()
}

/// The common names that a client could match against a host. Clients take wildcards that no
/// certificate should have, so any name with a star counts.
pub(crate) fn hosts_in(subject: &Dn) -> impl Iterator<Item = Name> {
    let is_host = |name: &String| {
        name.contains('.') && (name.contains('*') || mapped_host_name(name).is_some())
    };
    subject
        .lossy_values(COMMON_NAME)
        .filter(is_host)
        .map(Name::Dns)
}

fn check_count(count: usize) -> Result<()> {
    (count <= MAX_SUBTREES)
        .then_some(())
        .ok_or_else(|| invalid!("it has over {MAX_SUBTREES} name constraints"))
}

impl Subtree {
    fn read(any: Any) -> Result<Self> {
        if Form::of(&any)? == Some(Form::Ip) {
            let (base, mask) = any.value().split_at(any.value().len() / 2);
            let network = IpNet::with_netmask(address(base)?, address(mask)?);
            return network
                .map(Self::Ip)
                .map_err(|_| invalid!("it has a network mask with gaps"));
        }
        Ok(match Name::read(any.clone())? {
            Name::Dns(text) => Self::Dns(text),
            Name::Uri(text) => Self::Uri(text),
            Name::Email(text) => Self::Email(text),
            Name::Upn(text) => Self::Upn(text),
            Name::Directory(name) => Self::Directory(name),
            Name::Ip(_) | Name::Other(_) => Self::Other(any),
        })
    }

    fn write(&self) -> Result<Any> {
        let bytes = match self {
            Self::Dns(text) | Self::Uri(text) | Self::Email(text) => text.as_bytes().to_vec(),
            Self::Upn(text) => write_upn(text)?,
            Self::Ip(network) => [octets(network.network()), octets(network.netmask())].concat(),
            Self::Directory(name) => name.to_der()?,
            Self::Other(any) => return Ok(any.clone()),
        };
        Ok(Any::new(self.family().0, bytes)?)
    }

    pub(crate) fn family(&self) -> Family {
        match self {
            Self::Dns(_) => Form::Dns.family(),
            Self::Ip(_) => Form::Ip.family(),
            Self::Uri(_) => Form::Uri.family(),
            Self::Email(_) => Form::Email.family(),
            Self::Upn(_) => Form::Upn.family(),
            Self::Directory(_) => Form::Directory.family(),
            Self::Other(any) => family_of(any),
        }
    }

    fn is_well_formed(&self) -> bool {
        let shown = self.to_string();
        match self {
            // An empty one stands for all names of its form.
            Self::Dns(text) | Self::Upn(text) if text.is_empty() => true,
            Self::Directory(name) => name.check().is_ok(),
            Self::Other(_) => false,
            _ => Self::from_str(&shown)
                .is_ok_and(|read| read.to_string().eq_ignore_ascii_case(&shown)),
        }
    }
}

impl fmt::Display for Subtree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dns(text) => write!(f, "dns:{}", printable(text)),
            Self::Ip(network) => write!(f, "ip:{network}"),
            Self::Uri(text) => write!(f, "uri:{}", printable(text)),
            Self::Email(text) => write!(f, "email:{}", printable(text)),
            Self::Upn(text) => write!(f, "upn:{}", printable(text)),
            Self::Directory(name) => write!(f, "dn:{name}"),
            Self::Other(any) => Name::Other(any.clone()).fmt(f),
        }
    }
}

impl FromStr for Subtree {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, Source::Typed)
    }
}

impl Subtree {
    fn parse(text: &str, source: Source) -> Result<Self> {
        let read_host = match source {
            Source::Typed => host_name,
            Source::Stored => mapped_host_name,
        };
        let hosts = |text: &str| match text.strip_prefix('.') {
            Some(domain) => read_host(domain).map(|domain| format!(".{domain}")),
            None => read_host(text),
        };
        let subtree = match Form::split(text) {
            (Form::Dns, rest) => hosts(rest).map(Self::Dns),
            (Form::Uri, rest) => hosts(rest).map(Self::Uri),
            (Form::Email, rest) => mailbox(rest, read_host)
                // RFC 5280 writes the mailboxes of a host without the `@`.
                .or_else(|| {
                    rest.strip_prefix('@')
                        .map_or_else(|| hosts(rest), read_host)
                })
                .map(Self::Email),
            (Form::Upn, rest) if rest.starts_with('.') => hosts(rest).map(Self::Upn),
            (Form::Upn, rest) => {
                let (user, domain) = rest.split_once('@').unwrap_or(("", rest));
                let domain = read_host(domain).filter(|_| user.is_empty() || is_upn(rest));
                domain.map(|domain| Self::Upn(format!("{user}@{domain}")))
            }
            (Form::Directory, rest) => Some(Self::Directory(match source {
                Source::Typed => rest.parse()?,
                Source::Stored => Dn::from_stored(rest)?,
            })),
            (Form::Ip, rest) => (rest.parse().ok())
                .or_else(|| rest.parse::<IpAddr>().ok().map(IpNet::from))
                .map(|network: IpNet| Self::Ip(network.trunc())),
        };
        subtree.ok_or_else(|| {
            invalid!(
                "{} is not a name constraint; {}",
                quoted(text),
                advice_on(text)
            )
        })
    }
}

/// Says what to write for a text that is not a subtree.
fn advice_on(text: &str) -> String {
    let (form, rest) = Form::split(text);
    match (form, rest.strip_prefix("*.").and_then(host_name)) {
        _ if text.contains(',') => {
            "for several, repeat the flag, or make each an item of the list".to_owned()
        }
        (Form::Dns, Some(domain)) => {
            format!("write .{domain} for the names below it, or {domain} to include the domain")
        }
        (Form::Uri | Form::Email | Form::Upn, Some(domain)) => format!(
            "write {0}:.{domain} for the hosts below it, and {0}:{domain} for the domain itself",
            form.name()
        ),
        _ => "write it as dns:example.com, ip:10.0.0.0/8, uri:.example.com, email:example.com or \
              dn:O=Example"
            .to_owned(),
    }
}
