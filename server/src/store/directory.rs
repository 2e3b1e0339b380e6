//! The data directory, locked for one server.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::StoreError;

/// The kernel releases the lock when the process ends, however it ends.
pub struct Directory {
    path: PathBuf,
    handle: File,
}

impl Directory {
    pub fn lock(path: &Path) -> Result<Self, StoreError> {
        // SQLite would read a relative path that starts with "file:" as a URI.
        let path = std::path::absolute(path).map_err(failed("find", path))?;
        let created: Vec<_> = path.ancestors().take_while(|folder| !folder.exists()).collect();
        let create = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            created
                .iter()
                .filter_map(|folder| folder.parent())
                .try_for_each(|parent| File::open(parent)?.sync_all())
        };
        create().map_err(failed("create the data directory", &path))?;
        let handle = File::open(&path).map_err(failed("open", &path))?;
        match handle.try_lock() {
            Ok(()) => Ok(Self { path, handle }),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse(path)),
            Err(TryLockError::Error(cause)) => Err(failed("lock", &path)(cause)),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Counts a link to nowhere, such as to a volume that is not mounted, as present.
    pub fn has(&self, name: &str) -> Result<bool, StoreError> {
        let path = self.path(name);
        match fs::symlink_metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            found => found.map(|_| true).map_err(failed("read", &path)),
        }
    }

    /// Writes a file durably, for its owner alone, in place of any other of that name.
    pub fn write(&self, name: &str, contents: &[u8]) -> Result<(), StoreError> {
        let path = self.path(name);
        let write = || {
            let mut file = OpenOptions::new()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(0o600)
                .open(&path)?;
            file.write_all(contents)?;
            file.sync_all()?;
            self.handle.sync_all()
        };
        write().map_err(failed("write", &path))
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<(), StoreError> {
        let to = self.path(to);
        fs::rename(self.path(from), &to)
            .and_then(|()| self.handle.sync_all())
            .map_err(failed("create", &to))
    }
}

pub fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StoreError + use<> {
    let path = path.to_owned();
    move |cause| StoreError::Io { action, path, cause }
}
