//! The data directory, and files that are written durably.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

/// Far above any setting, certificate chain or set of shares.
const MAX_TEXT_BYTES: u64 = 4 << 20;

/// The data directory, which knows the names of its files.
#[derive(Clone)]
pub struct Directory(PathBuf);

/// A lock on the directory. The kernel releases it when the process ends, however it ends.
pub struct Lock {
    _handle: File,
}

impl Directory {
    /// Names a directory, which need not exist.
    ///
    /// # Errors
    /// Fails if the path cannot be made absolute.
    pub fn new(path: &Path) -> Result<Self> {
        // SQLite would read a relative path that starts with "file:" as a URI.
        let absolute = std::path::absolute(path);
        absolute
            .map(Self)
            .with_context(|| format!("cannot find the directory {path:?}"))
    }

    /// Creates the directory if it is missing, and keeps out a second server, `init` or `restore`.
    ///
    /// # Errors
    /// Fails if another process has the lock, or the directory cannot be created.
    pub fn lock(&self) -> Result<Lock> {
        let name = self.0.display();
        create_folders(&self.0)
            .with_context(|| format!("cannot create the data directory {name}"))?;
        let handle = File::open(&self.0).with_context(|| format!("cannot open {name}"))?;
        match handle.try_lock() {
            Ok(()) => Ok(Lock { _handle: handle }),
            Err(TryLockError::WouldBlock) => bail!(
                "another picnicd is already using {name} and holds its lock; stop it, or choose \
                 another --data-dir"
            ),
            Err(TryLockError::Error(cause)) => bail!("cannot lock {name}: {cause}"),
        }
    }

    /// Returns the directory's absolute path.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Returns the path of the SQLite store.
    pub fn database(&self) -> PathBuf {
        self.0.join("keys.db")
    }

    /// Returns the path of the SQLite ledger.
    pub fn ledger(&self) -> PathBuf {
        self.0.join("certificates.db")
    }

    /// Returns the path of the journal that SQLite keeps beside a ledger that it has written to.
    pub fn ledger_journal(&self) -> PathBuf {
        self.0.join("certificates.db-journal")
    }

    /// Returns the path of the store while it is being set up.
    pub fn database_draft(&self) -> PathBuf {
        self.0.join(".picnicd-first-start-database")
    }

    /// Returns the default path of the key file.
    pub fn key_file(&self) -> PathBuf {
        self.0.join("seal.key")
    }

    /// Returns the path of the first administrator's client profile.
    pub fn admin_profile(&self) -> PathBuf {
        self.0.join("admin.toml")
    }

    /// Returns the path of the TLS certificate and its key. They share a file, so that a renewal
    /// replaces both at once.
    pub fn server_certificate(&self) -> PathBuf {
        self.0.join("tls/server.pem")
    }

    /// Returns the path of the CA certificates that clients are checked against.
    pub fn authority_certificate(&self) -> PathBuf {
        self.0.join("tls/ca.pem")
    }

    /// Returns the path of the key that verifies audit checkpoints.
    pub fn audit_public_key(&self) -> PathBuf {
        self.0.join("audit.pem")
    }

    /// Returns the folder of the audit log.
    pub fn audit(&self) -> PathBuf {
        self.0.join("audit")
    }
}

/// Returns whether a path exists. A dangling link, such as to a volume that is not mounted, does.
///
/// # Errors
/// Fails if its folder cannot be read.
pub fn exists(path: &Path) -> Result<bool> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        found => found
            .map(|_| true)
            .with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Checks that a file can be written without replacing another.
///
/// # Errors
/// Fails if the path exists.
pub fn require_absent(path: &Path) -> Result<()> {
    if exists(path)? {
        bail!(
            "{} exists, and is never overwritten; choose another name",
            path.display()
        );
    }
    Ok(())
}

/// Creates a folder and its parents durably, for their owner alone.
///
/// # Errors
/// Fails if the file system refuses.
pub fn create_folders(path: &Path) -> io::Result<()> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
    let created: Vec<_> = path.ancestors().take_while(is_missing).collect();
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    created.into_iter().try_for_each(sync_parent)
}

/// Makes a file's name durable.
///
/// # Errors
/// Fails if its folder cannot be opened or flushed.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(parent(path))?.sync_all()
}

fn parent(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Writes a file whole or not at all, for its owner alone, in place of any other of that name.
///
/// # Errors
/// Fails if the file system refuses.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    write_with(path, |file| file.write_all(contents))
}

/// Does as [`write()`] does, with the contents that `fill` writes.
///
/// # Errors
/// Fails if `fill` does, or the file system refuses.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let write = || {
        let folder = parent(path);
        create_folders(folder)?;
        let mut draft = NamedTempFile::with_prefix_in(".picnicd-draft-", folder)?;
        fill(draft.as_file_mut())?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        sync_parent(path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Renames a file durably.
///
/// # Errors
/// Fails if the file system refuses.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    sync_parent(to)
}

/// Reads a small text file, which may hold a secret, without its byte order mark. `-` is standard
/// input.
///
/// # Errors
/// Fails if the file cannot be read, is over 4 MiB or is not UTF-8.
pub fn read_text(path: &Path) -> Result<Zeroizing<String>> {
    let (name, bytes) = (path.display(), read(path)?);
    let text = str::from_utf8(&bytes).ok();
    let text = text.with_context(|| {
        format!("{name} is not UTF-8 text; check that it is the right file, and save it as UTF-8")
    })?;
    Ok(Zeroizing::new(
        text.trim_start_matches('\u{feff}').to_owned(),
    ))
}

/// As [`read_text`], for a file that need not be text.
///
/// # Errors
/// Fails if the file cannot be read, or is over 4 MiB.
pub fn read(path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    let name = path.display();
    let mut bytes = Zeroizing::new(Vec::with_capacity(64 << 10));
    let mut read = || {
        let source: Box<dyn Read> = if path == "-" {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path)?)
        };
        source.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)
    };
    if read().with_context(|| format!("cannot read {name}"))? as u64 > MAX_TEXT_BYTES {
        bail!(
            "{name} is over {MAX_TEXT_BYTES} bytes, far too large; check that it is the right file"
        );
    }
    Ok(bytes)
}
