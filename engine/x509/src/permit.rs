//! The names that a caller is allowed to ask for.

use crate::constraints::hosts_in;
use crate::dn::{COMMON_NAME, EMAIL, ORGANIZATION};
use crate::error::{invalid, not_allowed, quoted};
use crate::syntax::is_label;
use crate::{Constraints, Error, Fields, Name, Purpose, Result, Subtree};

/// A list of subtrees. Unlike name constraints, it refuses a kind of name that it does not list.
#[derive(Clone, Debug)]
pub struct PermittedNames(Constraints);

impl PermittedNames {
    /// Reads subtrees, which are written as name constraints are.
    ///
    /// # Errors
    /// Fails if there is none, or one is malformed.
    pub fn parse(subtrees: &[String]) -> Result<Self> {
        if subtrees.is_empty() {
            return Err(invalid!("no name is permitted; list at least one"));
        }
        Constraints::parse(subtrees, &[]).map(Self)
    }

    /// Returns its subtrees.
    pub fn subtrees(&self) -> &[Subtree] {
        &self.0.permitted
    }

    /// Checks a name. `whose` names the holder of the list in the error.
    ///
    /// # Errors
    /// Fails unless all that the name stands for is in one of the subtrees.
    pub fn check(&self, name: &Name, whose: &str) -> Result<()> {
        if !self
            .subtrees()
            .iter()
            .any(|one| one.family() == name.family())
        {
            return Err(not_allowed!(
                "{whose} does not permit the name {}, nor any of its kind",
                quoted(&name.to_string())
            ));
        }
        self.0
            .check(std::slice::from_ref(name), whose)
            .map_err(Error::into_refusal)
    }

    /// Returns whether it has a `dn:` subtree, and so allows more in a subject than names.
    pub fn lists_subjects(&self) -> bool {
        (self.subtrees().iter()).any(|one| matches!(one, Subtree::Directory(_)))
    }

    /// Checks every name of a certificate: its alternative names, and those in its subject.
    ///
    /// Inside a `dn:` subtree, a common name may be any text that no client takes for a host or a
    /// mailbox. Any other subject may have only common names and mailboxes, which are all checked.
    ///
    /// # Errors
    /// Fails if a name is not permitted.
    pub fn check_certificate(&self, certificate: &Fields, whose: &str) -> Result<()> {
        let Fields {
            subject,
            extensions,
            ..
        } = certificate;
        let names = &extensions.names;
        let is_listed = match self.check(&Name::Directory(subject.clone()), whose) {
            Ok(()) => true,
            Err(refusal) if subject.with_only_names() != *subject => return Err(refusal),
            Err(_) => false,
        };
        // Software that reads a user and its groups from a subject takes the last name, and every group.
        let repeats = |oid| subject.lossy_values(oid).count() > 1;
        if is_listed && (repeats(COMMON_NAME) || repeats(ORGANIZATION)) {
            return Err(not_allowed!(
                "{whose} allows only one CN and one O in a subject"
            ));
        }
        // A server without a host name is known by its common name, even one with no dot.
        let is_host = Purpose::SERVER.is_within(extensions.purposes.as_deref())
            && !names.iter().any(|name| matches!(name, Name::Dns(_)));
        let is_free = |name: &Name| matches!(name, Name::Dns(text) if is_listed && !(is_host && is_label(text)));
        let common_names =
            (subject.lossy_values(COMMON_NAME).map(read_common_name)).filter(|name| !is_free(name));
        (names.iter().cloned())
            .chain(common_names)
            .chain(hosts_in(subject).filter(|host| !is_address(host)))
            .chain(subject.lossy_values(EMAIL).map(Name::Email))
            .try_for_each(|name| self.check(&name, whose))
    }
}

fn read_common_name(text: String) -> Name {
    match text.parse() {
        Ok(address) => Name::Ip(address),
        Err(_) if text.contains("://") => Name::Uri(text),
        Err(_) if text.contains('@') => Name::Email(text),
        Err(_) => Name::Dns(text),
    }
}

fn is_address(host: &Name) -> bool {
    matches!(host, Name::Dns(text) if text.parse::<std::net::IpAddr>().is_ok())
}
