//! Backups. `docs/formats.md` describes the format.

mod format;
mod read;
mod write;

pub use format::Header;
pub use read::{DecryptedBackup, EncryptedBackup};
pub use write::Backup;
