//! Subject alternative names.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use der::asn1::Any;
use der::{Decode, Encode, Tag, TagNumber, Tagged};

use crate::error::{invalid, quoted};
use crate::syntax::{host_name, mailbox, uri};
use crate::{Dn, Error, Result};

/// The choices of `GeneralName` that this crate understands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Form {
    Email = 1,
    Dns = 2,
    #[serde(skip)]
    Directory = 4,
    Uri = 6,
    Ip = 7,
}

impl Form {
    const ALL: [Self; 5] = [Self::Email, Self::Dns, Self::Directory, Self::Uri, Self::Ip];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Email => "email",
            Self::Dns => "dns",
            Self::Directory => "dn",
            Self::Uri => "uri",
            Self::Ip => "ip",
        }
    }

    pub(crate) fn tag(self) -> Tag {
        Tag::ContextSpecific {
            constructed: self == Self::Directory,
            number: TagNumber(self as u32),
        }
    }

    /// Returns `None` for a kind of name that is copied without being read.
    pub(crate) fn of(any: &Any) -> Result<Option<Self>> {
        let tag = any.tag();
        match Self::ALL
            .into_iter()
            .find(|form| form.tag().number() == tag.number())
        {
            Some(form) if form.tag() == tag => Ok(Some(form)),
            None if tag.is_context_specific() => Ok(None),
            _ => Err(invalid!("it has a malformed name")),
        }
    }

    /// Splits off a prefix such as `dns:`. Without one, the form is what the text looks like.
    pub(crate) fn split(text: &str) -> (Self, &str) {
        let text = text.trim();
        let (prefix, rest) = text.split_once(':').unwrap_or_default();
        if let Some(form) = Self::ALL
            .into_iter()
            .find(|form| form.name().eq_ignore_ascii_case(prefix))
        {
            (form, rest.trim_start())
        } else if text
            .split('/')
            .next()
            .is_some_and(|address| address.parse::<IpAddr>().is_ok())
        {
            (Self::Ip, text)
        } else if !prefix.is_empty() && rest.parse::<u16>().is_err() {
            (Self::Uri, text)
        } else if text.contains('@') {
            (Self::Email, text)
        } else {
            (Self::Dns, text)
        }
    }
}

/// Shown, and parsed, as `dns:example.com`, `ip:10.0.0.1`, `uri:spiffe://a/b` or `email:a@b.org`.
#[derive(Clone, Debug, PartialEq)]
pub enum Name {
    /// A host name, or a wildcard.
    Dns(String),
    /// An address.
    Ip(IpAddr),
    /// An absolute URI.
    Uri(String),
    /// A mailbox.
    Email(String),
    /// A distinguished name.
    Directory(Dn),
    /// Any other choice of `GeneralName`.
    Other(Any),
}

impl Name {
    pub(crate) fn read(any: Any) -> Result<Self> {
        // OpenSSL lets UTF-8 into these, though they are ASCII by type.
        let text = || {
            String::from_utf8(any.value().to_vec())
                .map_err(|_| invalid!("it has a name that is not text"))
        };
        Ok(match Form::of(&any)? {
            Some(Form::Dns) => Self::Dns(text()?),
            Some(Form::Uri) => Self::Uri(text()?),
            Some(Form::Email) => Self::Email(text()?),
            Some(Form::Ip) => Self::Ip(address(any.value())?),
            Some(Form::Directory) => Self::Directory(Dn::from_der(any.value())?),
            None => Self::Other(any),
        })
    }

    pub(crate) fn write(&self) -> Result<Any> {
        let bytes = match self {
            Self::Dns(text) | Self::Uri(text) | Self::Email(text) => text.as_bytes().to_vec(),
            Self::Ip(address) => octets(*address),
            Self::Directory(name) => name.to_der()?,
            Self::Other(any) => return Ok(any.clone()),
        };
        Ok(Any::new(self.tag(), bytes)?)
    }

    pub(crate) fn tag(&self) -> Tag {
        match self {
            Self::Dns(_) => Form::Dns.tag(),
            Self::Ip(_) => Form::Ip.tag(),
            Self::Uri(_) => Form::Uri.tag(),
            Self::Email(_) => Form::Email.tag(),
            Self::Directory(_) => Form::Directory.tag(),
            Self::Other(any) => any.tag(),
        }
    }

    /// The name as RFC 5280 wants it in a new certificate: in ASCII, and well formed.
    pub(crate) fn normalized(&self) -> Result<Self> {
        let bad = |advice| {
            invalid!(
                "{} is not a valid name; write {advice}",
                quoted(&self.to_string())
            )
        };
        match self {
            Self::Dns(text) => {
                let rest = text.strip_prefix("*.");
                let host = host_name(rest.unwrap_or(text));
                let name = match rest {
                    Some(_) => host
                        .filter(|host| host.contains('.'))
                        .map(|host| format!("*.{host}")),
                    None => host,
                };
                name.map(Self::Dns).ok_or_else(|| {
                    bad(
                        "a host name such as www.example.com or *.example.com, and an address as \
                         ip:ADDRESS",
                    )
                })
            }
            Self::Email(text) => mailbox(text)
                .map(Self::Email)
                .ok_or_else(|| bad("a mailbox such as a@example.com")),
            Self::Uri(text) => uri(text)
                .map(Self::Uri)
                .ok_or_else(|| bad("an absolute URI")),
            Self::Ip(address) => Ok(Self::Ip(address.to_canonical())),
            Self::Directory(name) => name.check_legible().map(|()| self.clone()),
            Self::Other(_) => Ok(self.clone()),
        }
    }

    /// Whether a certificate with this name is good for `wanted` (RFC 9525, section 6.3).
    pub(crate) fn covers(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (Self::Dns(own), Self::Dns(wanted)) => {
                let parent = wanted.split_once('.').map(|(_, parent)| parent);
                own.eq_ignore_ascii_case(wanted)
                    || (own.strip_prefix("*.").zip(parent))
                        .is_some_and(|(own, parent)| own.eq_ignore_ascii_case(parent))
            }
            _ => self == wanted,
        }
    }
}

pub(crate) fn address(bytes: &[u8]) -> Result<IpAddr> {
    (<[u8; 4]>::try_from(bytes).map(IpAddr::from))
        .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
        .map_err(|_| invalid!("it has an IP address of {} bytes", bytes.len()))
}

pub(crate) fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dns(text) => write!(f, "dns:{}", printable(text)),
            Self::Ip(address) => write!(f, "ip:{address}"),
            Self::Uri(text) => write!(f, "uri:{}", printable(text)),
            Self::Email(text) => write!(f, "email:{}", printable(text)),
            Self::Directory(name) => write!(f, "dn:{name}"),
            Self::Other(any) => {
                write!(
                    f,
                    "other[{}]:{}",
                    any.tag().number(),
                    hex::encode(any.value())
                )
            }
        }
    }
}

pub(crate) fn printable(text: &str) -> String {
    let escape = |c: char| {
        if c == '\'' {
            c.to_string()
        } else {
            c.escape_debug().to_string()
        }
    };
    text.chars().map(escape).collect()
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Form::split(text) {
            (Form::Dns, rest) => Self::Dns(rest.to_owned()),
            (Form::Uri, rest) => Self::Uri(rest.to_owned()),
            (Form::Email, rest) => Self::Email(rest.to_owned()),
            (Form::Directory, rest) => Self::Directory(rest.parse()?),
            (Form::Ip, rest) => Self::Ip(
                rest.parse()
                    .map_err(|_| invalid!("{} is not an IP address", quoted(rest)))?,
            ),
        }
        .normalized()
    }
}
