//! The syntax of host names, mailboxes and URIs.

use idna::AsciiDenyList;
use url::{Host, Url};

const MAX_URI_BYTES: usize = 2048;

/// In lower case and A-labels, with no final dot. Underscores are let in, as private networks use them.
pub(crate) fn host_name(text: &str) -> Option<String> {
    let text = Some(text.strip_suffix('.').unwrap_or(text)).filter(|text| text.len() < 1024)?;
    let host = idna::domain_to_ascii_cow(text.as_bytes(), AsciiDenyList::URL).ok()?;
    let is_address = host
        .rsplit('.')
        .next()?
        .bytes()
        .all(|byte| byte.is_ascii_digit());
    (host.len() <= 253 && host.split('.').all(is_label) && !is_address).then(|| host.into_owned())
}

pub(crate) fn is_label(label: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..64).contains(&label.len())
        && label.bytes().all(is_allowed)
        && label.trim_matches('-') == label
}

/// Whether it can go into a certificate as it is.
pub(crate) fn is_mailbox(text: &str) -> bool {
    mailbox(text).is_some_and(|normal| normal.eq_ignore_ascii_case(text))
}

pub(crate) fn mailbox(text: &str) -> Option<String> {
    let (user, host) = text.split_once('@')?;
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && !b"\"(),:;<>[\\]".contains(&byte);
    ((1..=64).contains(&user.len()) && user.bytes().all(is_allowed))
        .then_some(format!("{user}@{}", host_name(host)?))
}

/// ASCII is kept as it is, since URIs are compared as text.
pub(crate) fn uri(text: &str) -> Option<String> {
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
