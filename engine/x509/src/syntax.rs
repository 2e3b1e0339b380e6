//! The syntax of host names, mailboxes and URIs.

use std::net::{IpAddr, Ipv6Addr};

use idna::AsciiDenyList;
use url::{Host, Url};

const MAX_URI_BYTES: usize = 2048;
const MAX_UPN_BYTES: usize = 1024;

/// How a host name is read: [`host_name`] or [`mapped_host_name`].
pub(crate) type HostReader = fn(&str) -> Option<String>;

/// Does as [`mapped_host_name`] does, but only if the result spells the same name. IDNA would turn
/// `ｅ` into `e` and `ﬁ` into `fi`, and drop a soft hyphen.
pub(crate) fn host_name(text: &str) -> Option<String> {
    let host = mapped_host_name(text)?;
    let is_kept = |(written, label): (&str, &str)| match label.strip_prefix("xn--") {
        Some(encoded) if !written.is_ascii() => idna::punycode::decode(encoded)
            .is_some_and(|decoded| written.chars().map(lower_case).eq(decoded)),
        _ => written.eq_ignore_ascii_case(label),
    };
    (text.is_ascii() || text.split('.').zip(host.split('.')).all(is_kept)).then_some(host)
}

/// Leaves alone a character that is not the capital of its lower case, such as the Kelvin sign.
pub(crate) fn lower_case(c: char) -> char {
    let lower = c.to_lowercase().next();
    (lower.filter(|lower| lower.to_uppercase().eq([c]))).unwrap_or(c)
}

/// The host that a browser would go to: in lower case and A-labels, with no final dot.
pub(crate) fn mapped_host_name(text: &str) -> Option<String> {
    let text = Some(text.strip_suffix('.').unwrap_or(text)).filter(|text| text.len() < 1024)?;
    let host = idna::domain_to_ascii_cow(text.as_bytes(), AsciiDenyList::URL).ok()?;
    let is_address = host
        .rsplit('.')
        .next()?
        .bytes()
        .all(|byte| byte.is_ascii_digit());
    (host.len() <= 253 && host.split('.').all(is_label) && !is_address).then(|| host.into_owned())
}

/// Underscores are let in, as private networks use them.
pub(crate) fn is_label(label: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..64).contains(&label.len())
        && label.bytes().all(is_allowed)
        && label.trim_matches('-') == label
}

/// A host name, or `*.` and a domain of at least two labels.
pub(crate) fn host_or_wildcard(text: &str, read_host: HostReader) -> Option<String> {
    let Some(domain) = text.strip_prefix("*.") else {
        return read_host(text);
    };
    let name = format!("*.{}", read_host(domain).filter(|host| host.contains('.'))?);
    (name.len() <= 253).then_some(name)
}

/// With its host in normal form.
pub(crate) fn mailbox(text: &str, read_host: HostReader) -> Option<String> {
    let (user, host) = text.split_once('@')?;
    (user.is_ascii() && is_plain_user(user)).then_some(format!("{user}@{}", read_host(host)?))
}

/// Whether the part of a mailbox before its `@` needs no quotes (RFC 6531, section 3.3).
pub(crate) fn is_plain_user(user: &str) -> bool {
    let is_allowed = |c: char| !c.is_control() && !" \"(),:;<>@[\\]".contains(c);
    (1..=64).contains(&user.len()) && user.chars().all(is_allowed)
}

/// Whether it can go into a certificate as it is (RFC 5321, section 4.1.2, without quotes).
pub(crate) fn is_mailbox(text: &str) -> bool {
    let (user, _) = text.split_once('@').unwrap_or_default();
    !user.split('.').any(str::is_empty)
        && mailbox(text, host_name).is_some_and(|normal| normal.eq_ignore_ascii_case(text))
}

/// Whether it is a user principal name: an account, which need not be ASCII, `@` and a domain.
pub(crate) fn is_upn(text: &str) -> bool {
    let (user, domain) = text.split_once('@').unwrap_or_default();
    text.len() <= MAX_UPN_BYTES
        && !user.is_empty()
        && user.trim() == user
        && !user.contains(char::is_control)
        && host_name(domain).is_some()
}

/// Whether it is an absolute URI as it stands (RFC 3986), whose authority, if it has one, names a
/// host (RFC 5280, section 4.2.1.6). URIs are compared as text, so none is ever rewritten.
pub(crate) fn is_uri(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && !b"\"<>\\^`{|}".contains(&byte);
    let is_escape = |after: &str| after.get(..2).is_some_and(|two| hex::decode(two).is_ok());
    let (_scheme, rest) = text.split_once(':').unwrap_or_default();
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => {
            let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
            (Some(authority), path)
        }
        None => (None, rest),
    };
    text.len() <= MAX_URI_BYTES
        && text.bytes().all(is_allowed)
        && text.split('%').skip(1).all(is_escape)
        && !rest.is_empty()
        && authority.is_none_or(is_authority)
        && !path.contains(['[', ']'])
        && path.matches('#').count() <= 1
        && Url::parse(text).is_ok()
}

fn is_authority(text: &str) -> bool {
    let (user, rest) = text.split_once('@').unwrap_or(("", text));
    let is_host = match rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, _port)) => address.parse::<Ipv6Addr>().is_ok(),
        None => {
            let (host, _port) = rest.split_once(':').unwrap_or((rest, ""));
            host.parse::<IpAddr>().is_ok() || host_name(host).is_some()
        }
    };
    is_host && !user.contains(['[', ']']) && !rest.contains('@')
}

/// The host as RFC 3986 finds it, unless there is none or it is an address.
pub(crate) fn written_uri_host(text: &str) -> Option<&str> {
    let (_scheme, rest) = text.split_once(':')?;
    let authority = rest.strip_prefix("//")?.split(['/', '?', '#']).next()?;
    let host = authority.rsplit('@').next()?.split(':').next()?;
    (!host.is_empty() && !host.starts_with('[') && host.parse::<IpAddr>().is_err()).then_some(host)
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
