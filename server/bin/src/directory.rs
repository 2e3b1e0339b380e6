//! The data directory, and files that are written durably.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use zeroize::Zeroizing;

/// Far above any setting, certificate chain or set of shares.
const MAX_TEXT_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub struct Directory(PathBuf);

/// The kernel releases it when the process ends, however it ends.
pub struct Lock {
    _handle: File,
}

impl Directory {
    pub fn new(path: &Path) -> Result<Self> {
        // SQLite would read a relative path that starts with "file:" as a URI.
        let absolute = std::path::absolute(path);
        absolute.map(Self).with_context(|| format!("cannot find the directory {path:?}"))
    }

    /// Creates the directory if it is missing, and keeps out a second server, `init` or `restore`.
    pub fn lock(&self) -> Result<Lock> {
        let name = self.0.display();
        create_folders(&self.0)
            .with_context(|| format!("cannot create the data directory {name}"))?;
        let handle = File::open(&self.0).with_context(|| format!("cannot open {name}"))?;
        match handle.try_lock() {
            Ok(()) => Ok(Lock { _handle: handle }),
            Err(TryLockError::WouldBlock) => bail!(
                "another picnicd is already using {name} and holds its lock; stop it, or choose another --data-dir"
            ),
            Err(TryLockError::Error(cause)) => bail!("cannot lock {name}: {cause}"),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("keys.db")
    }

    pub fn ledger(&self) -> PathBuf {
        self.0.join("certificates.db")
    }

    /// The database of a set-up that has not finished. Nobody would give a backup this name.
    pub fn database_draft(&self) -> PathBuf {
        self.0.join(".picnicd-first-start-database")
    }

    pub fn key_file(&self) -> PathBuf {
        self.0.join("seal.key")
    }

    pub fn admin_profile(&self) -> PathBuf {
        self.0.join("admin.toml")
    }

    /// The certificate and its key share a file, so that a renewal replaces both at once.
    pub fn server_certificate(&self) -> PathBuf {
        self.0.join("tls/server.pem")
    }

    pub fn authority_certificate(&self) -> PathBuf {
        self.0.join("tls/ca.pem")
    }

    pub fn audit_public_key(&self) -> PathBuf {
        self.0.join("audit.pem")
    }

    pub fn audit(&self) -> PathBuf {
        self.0.join("audit")
    }
}

/// Counts a link to nowhere, such as to a volume that is not mounted, as present.
pub fn exists(path: &Path) -> Result<bool> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        found => found.map(|_| true).with_context(|| format!("cannot read {}", path.display())),
    }
}

pub fn require_absent(path: &Path) -> Result<()> {
    if exists(path)? {
        bail!("{} exists, and is never overwritten; choose another name", path.display());
    }
    Ok(())
}

pub fn create_folders(path: &Path) -> io::Result<()> {
    let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
    let created: Vec<_> = path.ancestors().take_while(is_missing).collect();
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    created.into_iter().try_for_each(sync_parent)
}

pub fn sync_parent(path: &Path) -> io::Result<()> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    File::open(parent.unwrap_or(Path::new(".")))?.sync_all()
}

/// Writes a file whole or not at all, for its owner alone, in place of any other of that name.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    write_with(path, |file| file.write_all(contents))
}

pub fn write_with(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let draft = path.with_added_extension(format!("picnicd-draft-{}", std::process::id()));
    let write = || {
        create_folders(path.parent().unwrap_or(path))?;
        drop(fs::remove_file(&draft));
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
        fill(&mut file)?;
        file.sync_all()?;
        rename(&draft, path)
    };
    let written = write().inspect_err(|_| drop(fs::remove_file(&draft)));
    written.with_context(|| format!("cannot write {}", path.display()))
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    sync_parent(to)
}

/// Reads a small text file, which may hold a secret, without its byte order mark. `-` is standard
/// input.
pub fn read_text(path: &Path) -> Result<Zeroizing<String>> {
    let name = path.display();
    let mut bytes = Zeroizing::new(Vec::with_capacity(64 << 10));
    let mut read = || {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        source.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)
    };
    if read().with_context(|| format!("cannot read {name}"))? as u64 > MAX_TEXT_BYTES {
        bail!(
            "{name} is over {MAX_TEXT_BYTES} bytes, far too large; check that it is the right file"
        );
    }
    let text = str::from_utf8(&bytes).ok();
    let text = text.with_context(|| {
        format!("{name} is not UTF-8 text; check that it is the right file, and save it as UTF-8")
    })?;
    Ok(Zeroizing::new(text.trim_start_matches('\u{feff}').to_owned()))
}
