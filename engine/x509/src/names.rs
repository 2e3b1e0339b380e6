//! Subject alternative names.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use der::asn1::Any;
use der::{Decode, Encode, Tag, TagNumber, Tagged};
use idna::AsciiDenyList;
use url::{Host, Url};

use crate::error::{invalid, quoted};
use crate::{Dn, Error, Result};

const MAX_URI_BYTES: usize = 2048;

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
            Some(Form::Directory) => Self::Directory(Dn::new(Decode::from_der(any.value())?)),
            None => Self::Other(any),
        })
    }

    pub(crate) fn write(&self) -> Result<Any> {
        let bytes = match self {
            Self::Dns(text) | Self::Uri(text) | Self::Email(text) => text.as_bytes().to_vec(),
            Self::Ip(address) => octets(*address),
            Self::Directory(name) => name.0.to_der()?,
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
            Self::Directory(name) => name.check().map(|()| self.clone()),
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

/// In lower case and A-labels, with no final dot. Underscores are let in, as private networks use them.
pub(crate) fn host_name(text: &str) -> Option<String> {
    let text = Some(text.strip_suffix('.').unwrap_or(text)).filter(|text| text.len() < 1024)?;
    let host = idna::domain_to_ascii_cow(text.as_bytes(), AsciiDenyList::URL).ok()?;
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
            && label.trim_matches('-') == label
    };
    let is_address = host
        .rsplit('.')
        .next()?
        .bytes()
        .all(|byte| byte.is_ascii_digit());
    (host.len() <= 253 && host.split('.').all(is_label) && !is_address).then(|| host.into_owned())
}

pub(crate) fn mailbox(text: &str) -> Option<String> {
    let (user, host) = text.split_once('@')?;
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && !b"\"(),:;<>[\\]".contains(&byte);
    ((1..=64).contains(&user.len()) && user.bytes().all(is_allowed))
        .then_some(format!("{user}@{}", host_name(host)?))
}

/// ASCII is kept as it is, since URIs are compared as text.
fn uri(text: &str) -> Option<String> {
    let is_bad = |c: char| c.is_control() || c.is_whitespace() || "\"<>\\^`{|}".contains(c);
    let url = Url::parse(
        Some(text).filter(|text| text.len() <= MAX_URI_BYTES && !text.contains(is_bad))?,
    )
    .ok()?;
    let has_rest = text
        .split_once(':')
        .is_some_and(|(_, rest)| !rest.is_empty());
    has_rest.then(|| {
        if text.is_ascii() {
            text.to_owned()
        } else {
            url.into()
        }
    })
}

/// The host that name constraints apply to: a name, written plainly, that every parser would find.
pub(crate) fn uri_host(text: &str) -> Option<String> {
    let Some(Host::Domain(host)) = Url::parse(text).ok()?.host().map(|host| host.to_owned()) else {
        return None;
    };
    let host = host_name(&host)?;
    let (_, rest) = text.split_once("://")?;
    let written = rest.split(['/', '?', '#']).next()?;
    let (written, port) = written.split_once(':').unwrap_or((written, "0"));
    (written.eq_ignore_ascii_case(&host) && port.parse::<u16>().is_ok()).then_some(host)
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
