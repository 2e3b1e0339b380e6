//! Files, where `-` is standard input or output.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use picnic_client::Client;

use crate::failure::Failure;

/// Up to this size a message is sent without asking for the server's limit first.
const SMALL_MESSAGE: usize = 1 << 20;

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub struct Input {
    pub name: String,
    source: Box<dyn Read>,
    bytes: Vec<u8>,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let (name, source): (_, Box<dyn Read>) = if is_standard_stream(path) {
            ("standard input".to_owned(), Box::new(io::stdin()))
        } else {
            let name = path.display().to_string();
            let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
            (name, Box::new(file))
        };
        Ok(Self { name, source, bytes: Vec::new() })
    }

    /// The contents, cut one byte past `limit`, so that the caller sees when there is too much.
    pub fn read_past(&mut self, limit: usize) -> Result<&[u8], Failure> {
        let wanted = (limit + 1).saturating_sub(self.bytes.len());
        let read = self.source.by_ref().take(wanted as u64).read_to_end(&mut self.bytes);
        read.map_err(|error| unreadable(&self.name, &error))?;
        Ok(&self.bytes)
    }

    /// The whole contents, as a message of at most `limit` bytes.
    pub fn into_message(mut self, limit: usize, way_out: &str) -> Result<Vec<u8>, Failure> {
        if self.read_past(limit)?.len() > limit {
            let message = format!(
                "{} is too large, over the limit of {limit} bytes for a message; {way_out}",
                self.name
            );
            return Err(Failure::bad_input(message).because("MESSAGE_TOO_LARGE"));
        }
        Ok(self.bytes)
    }

    /// The whole contents, reading no more of a large file than the server would take.
    pub async fn into_message_for(mut self, client: &Client) -> Result<Vec<u8>, Failure> {
        if self.read_past(SMALL_MESSAGE)?.len() <= SMALL_MESSAGE {
            return Ok(self.bytes);
        }
        let limit = client.capabilities().await?.max_message_bytes;
        self.into_message(limit, "sign its digest, or raise the server's --max-message-bytes")
    }
}

fn unreadable(name: &str, error: &io::Error) -> Failure {
    Failure::bad_input(format!("cannot read {name}: {error}"))
}

/// Whether writing `output` would destroy `input`, under any of its names.
pub fn would_overwrite(input: &Path, output: &Path) -> bool {
    let input = if is_standard_stream(input) { Path::new("/dev/stdin") } else { input };
    let identity = |path| {
        fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| (file.dev(), file.ino()))
    };
    !is_standard_stream(output)
        && identity(input).is_some_and(|input| Some(input) == identity(output))
}
