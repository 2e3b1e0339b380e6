//! Whether names are within name constraints.

use std::borrow::Cow;

use super::{Constraints, Subtree};
use crate::error::{Doubt, not_allowed, quoted, unsupported};
use crate::folding::fold;
use crate::names::{Family, Form};
use crate::syntax::{
    host_name, host_or_wildcard, is_plain_user, lower_case, mailbox, mapped_host_name, uri_host,
    written_uri_host,
};
use crate::{Name, Result};

impl Constraints {
    /// `whose` names the holder of the constraints in the error. That is `Unsupported` if no name
    /// is certainly refused, but one cannot be checked.
    pub(crate) fn check(&self, names: &[Name], whose: &str) -> Result<()> {
        let permitted: Vec<_> = self.permitted.iter().map(Bound::permitting).collect();
        let excluded: Vec<_> = self.excluded.iter().map(Bound::excluding).collect();
        let mut doubt = Doubt::default();
        for name in names.iter().filter(|_| !self.is_empty()) {
            // RFC 9598, section 6.
            let as_mailbox = name.is_utf8_mailbox().then(|| Form::Email.family());
            for family in as_mailbox.into_iter().chain([name.family()]) {
                let is_of_it = |bound: &&Bound| bound.written.family() == family;
                let bounds = Bounds {
                    family,
                    permitted: permitted.iter().filter(is_of_it).collect(),
                    excluded: excluded.iter().filter(is_of_it).collect(),
                };
                doubt.hold(bounds.check(name, whose))?;
            }
        }
        doubt.release()
    }
}

/// A subtree, ready for comparing.
struct Bound<'a> {
    written: &'a Subtree,
    /// With its host in A-labels, as that of a name is.
    normal: Cow<'a, Subtree>,
}

impl<'a> Bound<'a> {
    fn permitting(written: &'a Subtree) -> Self {
        let normal = match written {
            Subtree::Dns(text) => Cow::Owned(Subtree::Dns(with_a_labels(text))),
            Subtree::Uri(text) => Cow::Owned(Subtree::Uri(with_a_labels(text))),
            Subtree::Email(text) => Cow::Owned(Subtree::Email(with_a_labels(text))),
            Subtree::Upn(text) => Cow::Owned(Subtree::Upn(with_a_labels(text))),
            _ => Cow::Borrowed(written),
        };
        Self { written, normal }
    }

    fn excluding(written: &'a Subtree) -> Self {
        let mut bound = Self::permitting(written);
        if let Subtree::Upn(text) = &*bound.normal {
            bound.normal = Cow::Owned(Subtree::Upn(with_folded_user(text)));
        }
        bound
    }

    fn shown(&self) -> String {
        quoted(&self.written.to_string())
    }
}

/// The subtrees of one family.
struct Bounds<'b, 'a> {
    family: Family,
    permitted: Vec<&'b Bound<'a>>,
    excluded: Vec<&'b Bound<'a>>,
}

impl Bounds<'_, '_> {
    fn check(&self, name: &Name, whose: &str) -> Result<()> {
        if self.permitted.is_empty() && self.excluded.is_empty() {
            return Ok(());
        }
        let mailbox = name.utf8_mailbox().map(Name::Email);
        let shown = quoted(&mailbox.as_ref().unwrap_or(name).to_string());
        if matches!(name, Name::Other(_)) && self.family != Form::Email.family() {
            return Err(unsupported!(
                "the name constraints of {whose} on names such as {shown} are not supported"
            ));
        } else if matches!(name, Name::Uri(uri) if written_uri_host(uri).is_none()) {
            // RFC 5280, section 4.2.1.10, has this refused.
            return Err(not_allowed!(
                "the name {shown} has no host name, which the name constraints of {whose} need"
            ));
        }
        let undecided = || {
            unsupported!(
                "the name {shown} cannot be checked against the name constraints of {whose}"
            )
        };
        let exact = exact_reading(name);
        let is_exact = exact.is_some();
        let plain = exact
            .or_else(|| rough_reading(mailbox.as_ref().unwrap_or(name)))
            .ok_or_else(undecided)?;

        // Whatever spelling someone could take for an excluded account is excluded too.
        let broad = match &plain {
            Name::Upn(upn) => Cow::Owned(Name::Upn(with_folded_user(upn))),
            _ => Cow::Borrowed(&plain),
        };
        let excludes = |bound: &Bound| match is_exact {
            true => bound.normal.touches(&broad),
            false => bound.normal.holds(&broad),
        };
        let permits = |bound: &Bound| match is_exact {
            true => bound.normal.holds(&plain),
            false => bound.normal.may_hold(&plain),
        };
        if let Some(bound) = self.excluded.iter().find(|bound| excludes(bound)) {
            Err(not_allowed!(
                "the name {shown} is in {}, which the name constraints of {whose} exclude",
                bound.shown()
            ))
        } else if !self.permitted.is_empty() && !self.permitted.iter().any(|bound| permits(bound)) {
            let some: Vec<_> = self
                .permitted
                .iter()
                .take(5)
                .map(|bound| bound.shown())
                .collect();
            Err(not_allowed!(
                "the name {shown} is outside the name constraints of {whose}, which permit {}",
                some.join(", ")
            ))
        } else {
            is_exact.then_some(()).ok_or_else(undecided)
        }
    }
}

/// In normal form, and for a URI only its host, if all software would read it so.
fn exact_reading(name: &Name) -> Option<Name> {
    match name {
        Name::Uri(uri) => uri_host(uri).map(Name::Uri),
        Name::Dns(host) => host_or_wildcard(host, mapped_host_name).map(Name::Dns),
        Name::Email(text) => mailbox(text, mapped_host_name).map(Name::Email),
        Name::Upn(text) => {
            let (user, domain) = text.split_once('@')?;
            Some(Name::Upn(format!("{user}@{}", host_name(domain)?)))
        }
        Name::Ip(_) | Name::Directory(_) => Some(name.clone()),
        Name::Other(_) => {
            let text = name.utf8_mailbox()?;
            let (user, host) = text
                .split_once('@')
                .filter(|(user, _)| is_plain_user(user))?;
            Some(Name::Email(format!("{user}@{}", mapped_host_name(host)?)))
        }
    }
}

/// The likeliest reading of an odd name. It is enough to refuse the name, but not to accept it.
fn rough_reading(name: &Name) -> Option<Name> {
    let account = |text: &str| {
        let (user, host) = text.rsplit_once('@')?;
        Some(format!("{user}@{}", mapped_host_name(host)?))
    };
    match name {
        Name::Uri(uri) => mapped_host_name(written_uri_host(uri)?).map(Name::Uri),
        Name::Dns(host) => {
            let (_odd_label, domain) = host.split_once('.')?;
            Some(Name::Dns(format!("*.{}", mapped_host_name(domain)?)))
        }
        Name::Email(text) => account(text).map(Name::Email),
        Name::Upn(text) => account(text).map(Name::Upn),
        _ => None,
    }
}

/// Splits a mailbox, a UPN or a subtree of either into its user, which may be empty, and its host.
fn user_and_host(text: &str) -> (&str, &str) {
    text.rsplit_once('@').unwrap_or(("", text))
}

/// Keeps any user and leading dot. A host that IDNA refuses stays, and matches no name.
fn with_a_labels(base: &str) -> String {
    let (_, host) = user_and_host(base);
    let domain = host.strip_prefix('.').unwrap_or(host);
    let mapped = (!domain.is_ascii()).then(|| mapped_host_name(domain));
    let start = &base[..base.len() - domain.len()];
    [start, mapped.flatten().as_deref().unwrap_or(domain)].concat()
}

fn with_folded_user(upn: &str) -> String {
    let (user, domain) = user_and_host(upn);
    format!("{}@{domain}", fold(user))
}

impl Subtree {
    /// Whether all that a name in normal form stands for is inside.
    fn holds(&self, name: &Name) -> bool {
        match (self, name) {
            (Self::Dns(base), Name::Dns(host)) => {
                base.is_empty() || is_host_in(host, base) || is_host_in(host, &format!(".{base}"))
            }
            (Self::Uri(base), Name::Uri(host)) => base.is_empty() || is_host_in(host, base),
            (Self::Email(base), Name::Email(mailbox)) => {
                is_account_in(mailbox, base, |one, other| one == other)
            }
            // Windows ignores letter case in an account's name.
            (Self::Upn(base), Name::Upn(upn)) => is_account_in(upn, base, |one, other| {
                one.chars()
                    .map(lower_case)
                    .eq(other.chars().map(lower_case))
            }),
            (Self::Ip(network), Name::Ip(address)) => network.contains(address),
            (Self::Directory(base), Name::Directory(name)) => name.is_within(base),
            _ => false,
        }
    }

    /// Whether a [`rough_reading`] could be inside: in quotes, a user has many spellings.
    fn may_hold(&self, name: &Name) -> bool {
        match (self, name) {
            (Self::Email(base), Name::Email(mailbox)) => is_account_in(mailbox, base, |_, _| true),
            _ => self.holds(name),
        }
    }

    /// Whether anything that it stands for is inside: `*.a.org` stands for `b.a.org`, and to some
    /// clients `::ffff:10.0.0.1` stands for `10.0.0.1`.
    fn touches(&self, name: &Name) -> bool {
        self.holds(name)
            || matches!(name, Name::Ip(address) if self.holds(&Name::Ip(address.to_canonical())))
            || matches!(self, Self::Dns(base) if !base.starts_with('.') && name.covers(&Name::Dns(base.clone())))
    }
}

/// A `base` with no user, with or without its `@`, is for every user.
fn is_account_in(account: &str, base: &str, is_same_user: fn(&str, &str) -> bool) -> bool {
    let (user, host) = user_and_host(account);
    let (base_user, base) = user_and_host(base);
    (base.is_empty() || is_host_in(host, base))
        && (base_user.is_empty() || is_same_user(base_user, user))
}

/// `base` is a host, or a dot and a domain above it.
fn is_host_in(host: &str, base: &str) -> bool {
    let base = base.strip_suffix('.').unwrap_or(base);
    let start = if base.starts_with('.') {
        host.len().saturating_sub(base.len())
    } else {
        0
    };
    host.as_bytes()[start..].eq_ignore_ascii_case(base.as_bytes())
}
