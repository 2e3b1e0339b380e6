//! What an action asks of its caller.

use super::roles::Role;
use crate::names::KeyName;

/// Something that a caller can be allowed to do. [`crate::actions`] lists them all.
pub trait Action: 'static {
    /// What it is done to: a [`KeyName`], or the [`Server`].
    type Resource: Resource;

    /// Who may do it.
    const RULE: Rule;
}

/// What an action is done to.
pub trait Resource: Clone + Send + Sync + 'static {
    /// Returns the name that a grant must cover, or `None` if a grant on any name will do.
    fn name(&self) -> Option<&KeyName>;
}

/// The resource of an action that names no key or CA.
#[derive(Clone)]
pub struct Server;

impl Resource for Server {
    fn name(&self) -> Option<&KeyName> {
        None
    }
}

impl Resource for KeyName {
    fn name(&self) -> Option<&KeyName> {
        Some(self)
    }
}

/// Who may do an action.
#[derive(Clone, Copy)]
pub struct Rule {
    /// The roles that allow it, or `None` if it needs no grant.
    pub(super) roles: Option<&'static [Role]>,
    /// Whether it works while the store is sealed, when identities are not authenticated.
    pub(super) while_sealed: bool,
    /// Whether it only reads. Reads have a rate allowance of their own.
    pub(super) is_read: bool,
    /// Whether a credential from a trust rule may do it.
    pub(super) after_login: bool,
}

impl Rule {
    pub(crate) const ANY_IDENTITY: Self = Self {
        roles: None,
        while_sealed: false,
        is_read: false,
        after_login: true,
    };

    pub(crate) const fn roles(roles: &'static [Role]) -> Self {
        Self {
            roles: Some(roles),
            ..Self::ANY_IDENTITY
        }
    }

    pub(crate) const fn only_reading(self) -> Self {
        Self {
            is_read: true,
            ..self
        }
    }

    /// For what would give a job a credential that outlasts its own.
    pub(crate) const fn not_after_login(self) -> Self {
        Self {
            after_login: false,
            ..self
        }
    }

    pub(crate) const fn even_while_sealed(self) -> Self {
        Self {
            while_sealed: true,
            ..self
        }
    }
}
