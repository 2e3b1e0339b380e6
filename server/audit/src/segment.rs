//! The file that is being written.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use picnic_store::directory;

pub struct Segment {
    file: File,
    path: PathBuf,
    /// Of the records that are durable.
    len: u64,
    /// Whether a write that failed may have left bytes past `len`.
    is_torn: bool,
}

/// What has been done to the file behind the writer's back.
#[derive(PartialEq, Eq)]
pub enum Tampering {
    /// Its name is gone, or is another file's. The records are still in the open file.
    Unlinked,
    /// It was cut short, or added to.
    Resized,
}

impl Segment {
    /// Whatever has the name already is kept under another.
    pub fn create(path: PathBuf) -> io::Result<Self> {
        directory::create_folders(path.parent().unwrap_or(&path))?;
        if fs::symlink_metadata(&path).is_ok_and(|found| found.len() > 0) {
            let aside = format!("found-{}", jiff::Timestamp::now().as_microsecond());
            fs::rename(&path, path.with_added_extension(aside))?;
        }
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(&path)?;
        directory::sync_parent(&path)?;
        Ok(Self {
            file,
            path,
            len: 0,
            is_torn: false,
        })
    }

    /// Goes on after the first `len` bytes, and drops the rest.
    pub fn resume(path: &Path, len: u64) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        Ok(Self {
            file,
            path: path.to_owned(),
            len,
            is_torn: true,
        })
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn tampering(&mut self) -> io::Result<Option<Tampering>> {
        self.truncate_torn_tail()?;
        let ours = self.file.metadata()?;
        let is_linked = fs::metadata(&self.path)
            .is_ok_and(|named| (named.dev(), named.ino()) == (ours.dev(), ours.ino()));
        Ok(if ours.len() != self.len {
            Some(Tampering::Resized)
        } else {
            (!is_linked).then_some(Tampering::Unlinked)
        })
    }

    /// Copies the records back under the segment's name.
    pub fn relink(&mut self) -> io::Result<()> {
        let mut copy = Self::create(self.path.clone())?;
        self.file.rewind()?;
        let copied = io::copy(&mut (&self.file).take(self.len), &mut copy.file);
        copy.len = copied
            .and_then(|len| copy.file.sync_data().map(|()| len))
            .inspect_err(|_| drop(copy.file.set_len(0)))?;
        *self = copy;
        Ok(())
    }

    /// Returns once `bytes` are durable, under the segment's name. On failure, none of them count.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let before = self.len;
        let mut write = || {
            self.file.write_all_at(bytes, before)?;
            self.file.sync_data()?;
            self.len += bytes.len() as u64;
            self.tampering()?.map_or(Ok(()), |_| {
                Err(io::Error::other("the file was removed or changed"))
            })
        };
        write().inspect_err(|_| {
            self.len = before;
            self.is_torn = true;
            drop(self.truncate_torn_tail());
        })
    }

    fn truncate_torn_tail(&mut self) -> io::Result<()> {
        if self.is_torn && self.file.metadata()?.len() > self.len {
            self.file.set_len(self.len)?;
            self.file.sync_data()?;
        }
        self.is_torn = false;
        Ok(())
    }
}
