//! The whole log, in a folder or in the replicas' database. Everything here blocks.

use std::collections::VecDeque;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use picnic_store::database::Database;

use super::record::MAX_LINE_BYTES;
use super::{files, table};

#[derive(Clone)]
pub enum Log {
    Folder(PathBuf),
    Table(Database),
}

/// A segment, or any file of records.
#[derive(Clone)]
pub enum Part {
    File(PathBuf),
    Rows(table::Rows),
}

pub struct Listed {
    pub chain: String,
    /// The number of its first record, unless a file is misnamed.
    pub first: Option<u64>,
    pub part: Part,
}

impl Log {
    /// Chain by chain, oldest first.
    pub fn segments(&self) -> io::Result<Vec<Listed>> {
        match self {
            Self::Folder(folder) => {
                Ok(files::all_segments(folder)?.into_iter().map(files::listed).collect())
            }
            Self::Table(database) => table::segments(database),
        }
    }

    pub fn lines(&self) -> io::Result<Lines> {
        Ok(Lines::of(self.segments()?.into_iter().map(|listed| listed.part)))
    }
}

impl Part {
    pub fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::File(path) => Box::new(File::open(path)?),
            Self::Rows(rows) => Box::new(rows.reader()),
        })
    }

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

/// The lines of several parts, in constant memory.
pub struct Lines {
    waiting: VecDeque<Part>,
    reader: Option<BufReader<Box<dyn Read + Send>>>,
    name: String,
    number: u64,
    line: Vec<u8>,
}

impl Lines {
    pub fn of(parts: impl IntoIterator<Item = Part>) -> Self {
        Self {
            waiting: parts.into_iter().collect(),
            reader: None,
            name: String::new(),
            number: 0,
            line: Vec::new(),
        }
    }

    pub fn of_file(path: impl Into<PathBuf>) -> Self {
        Self::of([Part::File(path.into())])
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
            let Some(part) = self.waiting.pop_front() else { return Ok(false) };
            (self.name, self.number) = (part.to_string(), 0);
            let opened = part.open().map_err(|error| self.failed(error))?;
            self.reader = Some(BufReader::with_capacity(64 << 10, opened));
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
        format!("{}, line {}", self.name, self.number)
    }

    fn failed(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot read {}: {error}", self.name))
    }
}
