//! Files, where `-` is standard input or output.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use picnic_algorithms::Prehash;
use picnic_client::Client;
use picnic_x509::Digest;
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

use crate::failure::Failure;

/// Up to this size a message is sent without asking for the server's limit first.
const SMALL_MESSAGE: usize = 1 << 20;

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn require_one_standard_input<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Failure> {
    let standard = inputs.into_iter().filter(|path| is_standard_stream(path));
    match standard.count() {
        0 | 1 => Ok(()),
        _ => Err(Failure::bad_input(
            "only one input can be standard input; name files for the others",
        )),
    }
}

pub struct Input {
    pub name: String,
    source: Box<dyn Read + Send>,
    len: Option<u64>,
    shows_progress: bool,
    bytes: Zeroizing<Vec<u8>>,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let (name, source): (_, Box<dyn Read + Send>) = if is_standard_stream(path) {
            ("standard input".to_owned(), Box::new(io::stdin()))
        } else {
            let name = path.display().to_string();
            let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
            (name, Box::new(file))
        };
        let file = fs::metadata(path)
            .ok()
            .filter(|file| file.is_file() && !is_standard_stream(path));
        // Room for a private key, so that growing leaves no copy of one.
        Ok(Self {
            name,
            source,
            len: file.map(|file| file.len()),
            shows_progress: true,
            bytes: Vec::with_capacity(8 << 10).into(),
        })
    }

    pub fn without_progress(self) -> Self {
        Self {
            shows_progress: false,
            ..self
        }
    }

    /// The contents, cut one byte past `limit`, so that the caller sees when there is too much.
    pub fn read_past(&mut self, limit: usize) -> Result<&[u8], Failure> {
        let wanted = (limit + 1).saturating_sub(self.bytes.len());
        // Growing would leave copies of what may be a secret.
        let expected = self.len.map_or(0, |len| len.min(limit as u64) as usize + 1);
        let missing = expected.saturating_sub(self.bytes.len());
        self.bytes.reserve_exact(missing);
        let read = self
            .source
            .by_ref()
            .take(wanted as u64)
            .read_to_end(&mut self.bytes);
        read.map_err(|error| unreadable(&self.name, &error))?;
        Ok(&self.bytes)
    }

    /// The whole contents, or `None` if they are over `limit`. A file that says so is not read.
    pub fn read_within(&mut self, limit: usize) -> Result<Option<&[u8]>, Failure> {
        if self.len.is_some_and(|len| len > limit as u64) {
            return Ok(None);
        }
        Ok(Some(self.read_past(limit)?).filter(|bytes| bytes.len() <= limit))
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
        Ok(std::mem::take(&mut self.bytes))
    }

    /// The whole contents as text, in whichever encoding its byte order mark names, without the
    /// space around it. `what` says what it should be.
    pub fn into_text(mut self, limit: usize, what: &str) -> Result<Zeroizing<String>, Failure> {
        let name = self.name.clone();
        // A pipe has no length to reserve by.
        self.bytes.reserve_exact(limit + 1);
        let bytes = self.read_past(limit)?;
        let text = Zeroizing::new(encoding_rs::UTF_8.decode(bytes).0.into_owned());
        let problem = match text.trim() {
            _ if bytes.len() > limit => format!("over {limit} bytes"),
            "" => "empty".to_owned(),
            trimmed => return Ok(trimmed.to_owned().into()),
        };
        Err(Failure::bad_input(format!(
            "{name} is {problem}; check that it has {what}"
        )))
    }

    /// The whole contents, reading no more of a large file than the server would take.
    async fn into_message_for(mut self, client: &Client) -> Result<Vec<u8>, Failure> {
        if self.read_past(SMALL_MESSAGE)?.len() <= SMALL_MESSAGE {
            return Ok(std::mem::take(&mut self.bytes));
        }
        let limit = client.capabilities().await?.max_message_bytes;
        self.into_message(
            limit,
            "use --format cms or a key created with --prehash, or raise the server's --max-message-bytes",
        )
    }

    /// The hash of the whole contents, in constant memory. A terminal shows its progress.
    pub fn into_digest(self, prehash: Prehash) -> Result<Vec<u8>, Failure> {
        self.into_digests([prehash]).map(|[digest]| digest)
    }

    /// Several hashes, from one reading.
    pub fn into_digests<const N: usize>(
        self,
        prehashes: [Prehash; N],
    ) -> Result<[Vec<u8>; N], Failure> {
        let mut hashers = prehashes.map(Prehash::hasher);
        self.for_each_block(|block| {
            hashers.iter_mut().for_each(|hasher| hasher.update(block));
            Ok(())
        })?;
        Ok(hashers.map(|hasher| hasher.finish()))
    }

    /// As [`Input::into_digest`], on a thread of its own.
    pub async fn into_digest_aside(self, digest: Digest) -> Result<Vec<u8>, Failure> {
        let hash = move || {
            let mut hasher = digest.hasher();
            self.for_each_block(|block| {
                hasher.update(block);
                Ok(())
            })?;
            Ok(hasher.finish())
        };
        // Hashing here would hold up other files' calls. Unlike the runtime's threads, this one does
        // not delay the exit.
        let (sender, result) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || drop(sender.send(hash())));
        result.await.expect("hashing does not panic")
    }

    /// Passes on the whole contents, in constant memory. A terminal shows the progress.
    pub fn for_each_block(
        self,
        mut take: impl FnMut(&[u8]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (bar, template) = match self.len {
            _ if !self.shows_progress => (ProgressBar::hidden(), ""),
            Some(len) => (
                ProgressBar::new(len),
                "hashing {wide_bar} {bytes}/{total_bytes} {eta}",
            ),
            None => (ProgressBar::no_length(), "hashing {bytes}"),
        };
        let bar = bar.with_style(ProgressStyle::with_template(template).expect("a valid template"));
        let mut source = bar
            .with_finish(ProgressFinish::AndClear)
            .wrap_read(self.source);
        let mut block = vec![0; 256 << 10];
        loop {
            match source.read(&mut block) {
                Ok(0) => return Ok(()),
                Ok(len) => take(&block[..len])?,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => (),
                Err(error) => return Err(unreadable(&self.name, &error)),
            }
        }
    }

    /// What a key with this prehash, or with none, signs of the contents.
    pub async fn into_input_for(
        self,
        client: &Client,
        prehash: Option<&str>,
    ) -> Result<Vec<u8>, Failure> {
        let Some(prehash) = prehash else {
            return self.into_message_for(client).await;
        };
        self.into_digest_aside(parse_prehash(prehash)?.into()).await
    }
}

/// A file for its owner alone, which appears whole or not at all. It replaces no other unless it is
/// made to.
pub struct NewFile {
    draft: NamedTempFile,
    path: PathBuf,
    replaces: bool,
}

impl NewFile {
    /// Call it before the work whose result it takes, so that a bad name wastes nothing.
    pub fn create(path: &Path) -> Result<Self, Failure> {
        if is_standard_stream(path) {
            return Err(Failure::bad_input(
                "this output goes only to a file; name one",
            ));
        } else if path.symlink_metadata().is_ok() {
            return Err(Failure::bad_input(format!(
                "{} exists, and is never overwritten; choose another name",
                path.display()
            )));
        }
        Self::beside(path, false)
    }

    /// Starts the successor of a file. It gets the same mode and owners, so that the programs which
    /// read the old one can read it too.
    pub fn replacing(path: &Path) -> Result<Self, Failure> {
        let failed = |error| unwritable(path, &error);
        let file = Self::beside(&path.canonicalize().map_err(failed)?, true)?;
        let (old, new) = (path.metadata().map_err(failed)?, file.draft.as_file());
        // Only root may give a file away, and it is still of use to whoever renews it.
        drop(fchown(new, None, Some(old.gid())));
        drop(fchown(new, Some(old.uid()), None));
        let is_same_group = new.metadata().map_err(failed)?.gid() == old.gid();
        let mode = old.mode() & if is_same_group { 0o777 } else { 0o700 };
        new.set_permissions(PermissionsExt::from_mode(mode))
            .map_err(failed)?;
        Ok(file)
    }

    fn beside(path: &Path, replaces: bool) -> Result<Self, Failure> {
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        Ok(Self {
            draft: NamedTempFile::new_in(folder)
                .map_err(|error| unwritable(path, &error.kind().into()))?,
            path: path.to_owned(),
            replaces,
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.draft
            .write_all(bytes)
            .map_err(|error| unwritable(&self.path, &error))
    }

    pub fn finish(self) -> Result<(), Failure> {
        let Self {
            draft,
            path,
            replaces,
        } = self;
        let folder = draft.path().with_file_name("");
        let keep = || {
            draft.as_file().sync_all()?;
            match replaces {
                true => draft.persist(&path)?,
                false => draft.persist_noclobber(&path)?,
            };
            File::open(folder)?.sync_all()
        };
        keep().map_err(|error| unwritable(&path, &error))
    }
}

/// Writes a public file. If that fails, an earlier one stays whole.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    let write = || -> io::Result<_> {
        let mut draft = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(path.with_file_name(""))?;
        draft.write_all(bytes)?;
        Ok(draft.persist(path)?)
    };
    write()
        .map(drop)
        .map_err(|error| unwritable(path, &error.kind().into()))
}

/// Fails early where [`replace`] would, since what is signed for `path` may use up an approval.
pub fn check_before_replacing(path: &Path) -> Result<(), Failure> {
    let tried = match path.symlink_metadata() {
        Ok(kind) if kind.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        _ => tempfile::tempfile_in(path.with_file_name(".")).map(drop),
    };
    tried.map_err(|error| unwritable(path, &error))
}

/// Reads the server's name for a key's prehash.
pub fn parse_prehash(name: &str) -> Result<Prehash, Failure> {
    name.parse()
        .map_err(|error| Failure::bad_input(format!("{error}, or upgrade picnic")))
}

/// The prehash that was `given`, or that the key file `name` notes.
pub fn prehash(
    given: Option<Prehash>,
    contents: &[u8],
    name: &str,
) -> Result<Option<Prehash>, Failure> {
    match Prehash::of_key_file(contents)
        .map_err(|error| Failure::bad_input(format!("{name} names an {error}")))?
    {
        Some(noted) if given.is_some_and(|given| given != noted) => Err(Failure::bad_input(
            format!("{name} says that the key's prehash is {noted}; leave --prehash out"),
        )),
        noted => Ok(noted.or(given)),
    }
}

pub fn unwritable(path: &Path, error: &io::Error) -> Failure {
    Failure::bad_input(format!("cannot write {}: {error}", path.display()))
}

fn unreadable(name: &str, error: &io::Error) -> Failure {
    Failure::bad_input(format!("cannot read {name}: {error}"))
}

/// Whether writing `output` would destroy `input`, under any of its names.
pub fn would_overwrite(input: &Path, output: &Path) -> bool {
    let input = if is_standard_stream(input) {
        Path::new("/dev/stdin")
    } else {
        input
    };
    let identity = |path| {
        fs::metadata(path)
            .ok()
            .filter(fs::Metadata::is_file)
            .map(|file| (file.dev(), file.ino()))
    };
    !is_standard_stream(output)
        && identity(input).is_some_and(|input| Some(input) == identity(output))
}
