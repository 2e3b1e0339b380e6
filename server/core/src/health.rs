//! Whether the server can sign now.

use std::sync::Arc;

use crate::vault::Vault;

/// The state of the store and the log, which anyone may ask about.
#[derive(Clone)]
pub struct Health(Arc<Vault>);

impl Health {
    /// Watches this store and log.
    pub fn new(vault: Arc<Vault>) -> Self {
        Self(vault)
    }

    /// Returns whether the store is sealed.
    pub fn is_sealed(&self) -> bool {
        self.0.store.is_sealed()
    }

    /// Returns whether this replica has lost touch with the database.
    pub fn is_lease_lapsed(&self) -> bool {
        self.0.store.check_lease().is_err()
    }

    /// Returns why nothing can be signed now, or `None` if all is well.
    pub fn problem(&self) -> Option<&'static str> {
        if self.is_lease_lapsed() {
            Some("out of touch with the database")
        } else if self.is_sealed() {
            Some("sealed")
        } else if !self.0.audit.is_writable() {
            Some("the audit log cannot be written")
        } else {
            None
        }
    }
}
