//! Reading the log line by line.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use crate::part::Part;
use crate::record::MAX_LINE_BYTES;

/// The lines of several parts, in constant memory.
pub struct Lines {
    waiting: VecDeque<Part>,
    reader: Option<BufReader<Box<dyn Read + Send>>>,
    name: String,
    number: u64,
    line: Vec<u8>,
}

impl Lines {
    /// Reads these parts, in order.
    pub fn of(parts: impl IntoIterator<Item = Part>) -> Self {
        Self {
            waiting: parts.into_iter().collect(),
            reader: None,
            name: String::new(),
            number: 0,
            line: Vec::new(),
        }
    }

    /// Reads one file.
    pub fn of_file(path: impl Into<PathBuf>) -> Self {
        Self::of([Part::File(path.into())])
    }

    /// Moves to the next line, and returns whether there is one. An overlong line comes in pieces.
    ///
    /// # Errors
    /// Fails if a part cannot be read.
    pub fn advance(&mut self) -> io::Result<bool> {
        self.line.clear();
        loop {
            if let Some(reader) = &mut self.reader {
                let read = reader
                    .take(MAX_LINE_BYTES)
                    .read_until(b'\n', &mut self.line);
                if read.map_err(|error| self.failed(error))? > 0 {
                    self.number += 1;
                    return Ok(true);
                }
            }
            let Some(part) = self.waiting.pop_front() else {
                return Ok(false);
            };
            self.name = part.to_string();
            self.number = 0;
            let opened = part.open().map_err(|error| self.failed(error))?;
            self.reader = Some(BufReader::with_capacity(64 << 10, opened));
        }
    }

    /// Returns the current line, with its line end if it has one.
    pub fn line(&self) -> &[u8] {
        &self.line
    }

    /// Whether the file stops in the middle of this line, as after a crash or during a write.
    pub fn is_unfinished(&self) -> bool {
        !self.line.ends_with(b"\n") && (self.line.len() as u64) < MAX_LINE_BYTES
    }

    /// Returns the part's name and the line's number, for a message.
    pub fn position(&self) -> String {
        format!("{}, line {}", self.name, self.number)
    }

    fn failed(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot read {}: {error}", self.name))
    }
}
