//! The whole log, in a folder or in the replicas' database. Everything here blocks.

use std::io;
use std::path::PathBuf;

use picnic_store::database::Database;

use super::{files, table};
use crate::lines::Lines;
use crate::part::SegmentInfo;

/// Where the chains are kept.
#[derive(Clone)]
pub enum Log {
    /// In a folder with a subfolder for each chain, or in one exported file.
    Folder(PathBuf),
    /// In the replicas' database.
    Table(Database),
}

impl Log {
    /// Lists the segments chain by chain, oldest first.
    ///
    /// # Errors
    /// Fails if the folder or the database cannot be read.
    pub fn segments(&self) -> io::Result<Vec<SegmentInfo>> {
        match self {
            Self::Folder(folder) => Ok(files::all_segments(folder)?
                .into_iter()
                .map(files::segment_info)
                .collect()),
            Self::Table(database) => table::segments(database),
        }
    }

    /// Starts to read every line.
    ///
    /// # Errors
    /// Fails if the folder or the database cannot be read.
    pub fn lines(&self) -> io::Result<Lines> {
        Ok(Lines::of(
            self.segments()?
                .into_iter()
                .map(|segment_info| segment_info.part),
        ))
    }
}
