//! What commands on the server's host do to a store.
//!
//! These take a draft and no proof: whoever can unseal the store has every power over it. Front
//! ends do not depend on `picnic-store`, and so cannot call them.

mod merge;
mod recovery;
mod set_up;

pub use merge::{Merged, fill_from_backup, merge_backup};
pub use recovery::remove_approval_rule;
pub use set_up::{
    NewAdministrator, ServerCertificate, create_administrator, create_demo_key, fill_new_store,
    issue_server_certificate,
};

pub use crate::backups::start_backup;
