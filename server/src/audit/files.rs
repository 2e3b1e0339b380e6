//! The log on disk: a folder for each chain, and in it segments named for their first records.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::record::MAX_LINE_BYTES;

const EXTENSION: &str = "jsonl";

pub fn segment_path(chain: &Path, first: u64) -> PathBuf {
    chain.join(format!("{first:020}.{EXTENSION}"))
}

/// The segments of one chain, oldest first.
pub fn segments(chain: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = entries(chain)?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    Ok(paths)
}

pub fn chains(log: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = entries(log)?;
    paths.retain(|path| path.is_dir());
    Ok(paths)
}

/// Every segment of a log, or of one chain, or the one file that `path` is.
pub fn all_segments(path: &Path) -> io::Result<Vec<PathBuf>> {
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
        entries => entries?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
    };
    paths.sort();
    Ok(paths)
}

/// The lines of several files, in constant memory.
pub struct Lines {
    waiting: VecDeque<PathBuf>,
    reader: Option<BufReader<File>>,
    path: PathBuf,
    number: u64,
    line: Vec<u8>,
}

impl Lines {
    pub fn new(paths: Vec<PathBuf>) -> Self {
        Self {
            waiting: paths.into(),
            reader: None,
            path: PathBuf::new(),
            number: 0,
            line: Vec::new(),
        }
    }

    /// Moves to the next line, if there is one. An overlong line comes in pieces.
    pub fn advance(&mut self) -> io::Result<bool> {
        self.line.clear();
        loop {
            if let Some(reader) = &mut self.reader {
                let read = reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line);
                if read.map_err(|error| self.failed(error))? > 0 {
                    self.number += 1;
                    return Ok(true);
                }
            }
            let Some(path) = self.waiting.pop_front() else { return Ok(false) };
            (self.path, self.number) = (path, 0);
            let file = File::open(&self.path).map_err(|error| self.failed(error))?;
            self.reader = Some(BufReader::with_capacity(64 << 10, file));
        }
    }

    /// With its line end, if it has one.
    pub fn line(&self) -> &[u8] {
        &self.line
    }

    /// Whether the file stops in the middle of this line, as after a crash or during a write.
    pub fn is_unfinished(&self) -> bool {
        !self.line.ends_with(b"\n") && (self.line.len() as u64) < MAX_LINE_BYTES
    }

    pub fn place(&self) -> String {
        format!("{}, line {}", self.path.display(), self.number)
    }

    fn failed(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot read {}: {error}", self.path.display()))
    }
}
