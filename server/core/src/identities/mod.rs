//! Identities, their grants, and their certificates.

mod manage;

pub use manage::*;
