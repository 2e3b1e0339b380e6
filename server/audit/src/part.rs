//! One segment of a chain, wherever it is kept.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;

use crate::rows::Rows;

/// A segment, or any file of records.
#[derive(Clone)]
pub enum Part {
    /// A file.
    File(PathBuf),
    /// Rows of the replicas' database.
    Rows(Rows),
}

/// A segment, as a listing of the log finds it.
pub struct SegmentInfo {
    /// The name of its chain.
    pub chain: String,
    /// The number of its first record, unless a file is misnamed.
    pub first: Option<u64>,
    /// Where it is.
    pub part: Part,
}

impl Part {
    /// Opens it for reading.
    ///
    /// # Errors
    /// Fails if the file cannot be opened.
    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::File(path) => Box::new(File::open(path)?),
            Self::Rows(rows) => Box::new(rows.reader()),
        })
    }

    /// Removes it.
    ///
    /// # Errors
    /// Fails if the file system or the database refuses.
    pub fn remove(&self) -> io::Result<()> {
        match self {
            Self::File(path) => fs::remove_file(path),
            Self::Rows(rows) => rows.remove(),
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Rows(rows) => rows.fmt(f),
        }
    }
}
