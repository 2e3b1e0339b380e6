//! The log on disk: a folder for each chain, and in it segments named for their first records.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::part::{Part, SegmentInfo};

const EXTENSION: &str = "jsonl";

/// Returns the path of the segment that starts at record `first`, in a chain's folder.
pub fn segment_path(chain: &Path, first: u64) -> PathBuf {
    chain.join(format!("{first:020}.{EXTENSION}"))
}

/// The segments of one chain, oldest first.
pub(crate) fn segments(chain: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = entries(chain)?;
    paths.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == EXTENSION)
    });
    Ok(paths)
}

fn chains(log: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = entries(log)?;
    paths.retain(|path| path.is_dir());
    Ok(paths)
}

/// Every segment of a log, or of one chain, or the one file that `path` is.
pub(crate) fn all_segments(path: &Path) -> io::Result<Vec<PathBuf>> {
    if path.exists() && !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut paths = segments(path)?;
    for chain in chains(path)? {
        paths.extend(segments(&chain)?);
    }
    Ok(paths)
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries?
            .map(|entry| Ok(entry?.path()))
            .collect::<io::Result<_>>()?,
    };
    paths.sort();
    Ok(paths)
}

pub(crate) fn segment_info(path: PathBuf) -> SegmentInfo {
    let chain = path
        .parent()
        .and_then(Path::file_name)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let first = path
        .file_stem()
        .and_then(|stem| stem.to_str()?.parse().ok());
    SegmentInfo {
        chain,
        first,
        part: Part::File(path),
    }
}
