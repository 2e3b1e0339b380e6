//! What `picnic-proof` shares with the signature scheme. Internal: no stable API.

pub use crate::check::difference;
pub use crate::executor::split;
pub use crate::instance::{SALT, Salt};
pub use crate::trees::{MerkleTree, SeedTree, Tree, TreeHash};
