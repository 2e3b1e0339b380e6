//! Subject alternative names.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use const_oid::ObjectIdentifier;
use der::asn1::{Any, AnyRef, Utf8StringRef};
use der::{Decode, Encode, Sequence, Tag, TagNumber, Tagged};

use crate::error::{Audience, invalid, quoted};
use crate::syntax::{self, host_name};
use crate::{Dn, Error, Oid, Result};

/// Microsoft's user principal name.
const UPN: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.4.1.311.20.2.3");
/// `SmtpUTF8Mailbox`, for a mailbox that is not ASCII (RFC 9598).
const UTF8_MAILBOX: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.8.9");

/// The choice of `GeneralName` that anyone can extend.
#[derive(Sequence)]
struct OtherName {
    kind: Oid,
    /// `[0] EXPLICIT`
    value: Any,
}

impl OtherName {
    fn read(any: &Any) -> Option<Self> {
        (any.tag() == Form::Upn.tag()).then_some(())?;
        AnyRef::new(Tag::Sequence, any.value())
            .ok()?
            .decode_as()
            .ok()
    }

    /// Returns its value, if it is of this kind and holds a `UTF8String`.
    fn text(&self, kind: ObjectIdentifier) -> Option<String> {
        (self.kind.is(kind) && self.value.tag() == Form::Upn.tag()).then_some(())?;
        String::from_der(self.value.value()).ok()
    }
}

/// Returns the contents of the `otherName` of a UPN.
pub(crate) fn write_upn(text: &str) -> Result<Vec<u8>> {
    let value = Any::new(Form::Upn.tag(), Utf8StringRef::new(text)?.to_der()?)?;
    Ok([UPN.to_der()?, value.to_der()?].concat())
}

/// What a name and a constraint must share for the one to bind the other: the tag, and the type of
/// an `otherName`.
pub(crate) type Family = (Tag, Option<Oid>);

pub(crate) fn family_of(any: &Any) -> Family {
    (any.tag(), OtherName::read(any).map(|other| other.kind))
}

/// The choices of `GeneralName` that this crate understands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Form {
    /// One type of `otherName`.
    Upn = 0,
    Email = 1,
    Dns = 2,
    #[serde(skip)]
    Directory = 4,
    Uri = 6,
    Ip = 7,
}

impl Form {
    const ALL: [Self; 6] = [
        Self::Upn,
        Self::Email,
        Self::Dns,
        Self::Directory,
        Self::Uri,
        Self::Ip,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Upn => "upn",
            Self::Email => "email",
            Self::Dns => "dns",
            Self::Directory => "dn",
            Self::Uri => "uri",
            Self::Ip => "ip",
        }
    }

    pub(crate) fn tag(self) -> Tag {
        Tag::ContextSpecific {
            constructed: matches!(self, Self::Upn | Self::Directory),
            number: TagNumber(self as u32),
        }
    }

    pub(crate) fn family(self) -> Family {
        (
            self.tag(),
            (self == Self::Upn).then_some(const { Oid::of(UPN) }),
        )
    }

    /// Returns `None` for a kind of name that is copied without being read, and `Upn` for any
    /// `otherName`.
    pub(crate) fn of(any: &Any) -> Result<Option<Self>> {
        let tag = any.tag();
        match Self::ALL
            .into_iter()
            .find(|form| form.tag().number() == tag.number())
        {
            Some(Self::Upn) if tag.is_context_specific() => Ok(Some(Self::Upn)),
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

/// Shown, and parsed, as `dns:example.com`, `ip:10.0.0.1`, `uri:spiffe://a/b`, `email:a@b.org` or
/// `upn:a@b.org`.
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
    /// A user principal name, by which Windows finds an account.
    Upn(String),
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
            Some(Form::Upn) => {
                let upn = OtherName::read(&any).and_then(|other| other.text(UPN));
                upn.map_or(Self::Other(any), Self::Upn)
            }
            None => Self::Other(any),
        })
    }

    pub(crate) fn write(&self) -> Result<Any> {
        let bytes = match self {
            Self::Dns(text) | Self::Uri(text) | Self::Email(text) => text.as_bytes().to_vec(),
            Self::Upn(text) => write_upn(text)?,
            Self::Ip(address) => octets(*address),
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

    /// Whether it is an `SmtpUTF8Mailbox`, well formed or not.
    pub(crate) fn is_utf8_mailbox(&self) -> bool {
        self.family().1.is_some_and(|kind| kind.is(UTF8_MAILBOX))
    }

    pub(crate) fn utf8_mailbox(&self) -> Option<String> {
        match self {
            Self::Other(any) => OtherName::read(any)?.text(UTF8_MAILBOX),
            _ => None,
        }
    }

    /// The same name as RFC 5280 wants it in a new certificate. Only the spelling of a host can
    /// change: to lower case and A-labels, with no final dot.
    pub(crate) fn normalized(&self, audience: Audience) -> Result<Self> {
        let as_it_is = |is_valid: bool| is_valid.then(|| self.clone());
        let (name, advice) = match self {
            Self::Dns(text) => (
                syntax::host_or_wildcard(text, host_name).map(Self::Dns),
                "a host name such as www.example.com or *.example.com, with no character that \
                 IDNA would replace",
            ),
            Self::Email(text) => (
                (syntax::mailbox(text, host_name).filter(|text| syntax::is_mailbox(text)))
                    .map(Self::Email),
                "a mailbox such as a@example.com",
            ),
            Self::Upn(text) => (
                as_it_is(syntax::is_upn(text)),
                "a UPN such as upn:user@example.com",
            ),
            Self::Uri(text) => (
                as_it_is(syntax::is_uri(text)),
                "an absolute URI in ASCII, with A-labels in its host and %-escapes elsewhere",
            ),
            // Clients differ on whether such an address is the IPv4 one.
            Self::Ip(address) => (
                as_it_is(address.to_canonical() == *address),
                "the IPv4 address itself, and not its mapping into IPv6",
            ),
            Self::Directory(name) => return name.check_legible().map(|()| self.clone()),
            Self::Other(any) => (
                as_it_is(
                    any.tag().number() != Form::Upn.tag().number()
                        || OtherName::read(any).is_some_and(|other| !other.kind.is(UPN)),
                ),
                "an otherName as an OID and a value, and a UPN as a UTF8String",
            ),
        };
        name.ok_or_else(|| {
            let shown = quoted(&self.to_string());
            let hint = match self {
                Self::Dns(_) => audience.hint(", and an address as ip:ADDRESS"),
                _ => "",
            };
            invalid!("{shown} is not a valid name; write {advice}{hint}")
        })
    }

    /// Fails unless it can go into a certificate as it is, in whatever letter case.
    pub(crate) fn check(&self) -> Result<()> {
        let normal = self.normalized(Audience::Command)?.to_string();
        let shown = self.to_string();
        match normal.eq_ignore_ascii_case(&shown) {
            true => Ok(()),
            false => Err(invalid!(
                "{} is not a valid name; write {normal}",
                quoted(&shown)
            )),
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
            (Self::Upn(own), Self::Upn(wanted)) => own.eq_ignore_ascii_case(wanted),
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
            Self::Upn(text) => write!(f, "upn:{}", printable(text)),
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
            (Form::Upn, rest) => Self::Upn(rest.to_owned()),
            (Form::Directory, rest) => Self::Directory(rest.parse()?),
            (Form::Ip, rest) => Self::Ip(
                rest.parse()
                    .map_err(|_| invalid!("{} is not an IP address", quoted(rest)))?,
            ),
        }
        .normalized(Audience::Command)
    }
}
