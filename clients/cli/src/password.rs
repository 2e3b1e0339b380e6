//! Opening files that are under a password. It goes nowhere but into their decryption.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use picnic_algorithms::decode_text;
use picnic_formats::encrypted::{Contents, Encrypted, Error, Wanted};
use zeroize::Zeroizing;

use crate::failure::Failure;
use crate::files::Input;

const MAX_FILE_BYTES: usize = 4096;
/// How often a person is asked for one file's password.
const TRIES: usize = 3;

type Password = Zeroizing<Vec<u8>>;

/// Where passwords come from.
pub enum Source {
    File(PathBuf),
    Terminal,
    Nowhere,
}

/// Any command may meet an encrypted file wherever it reads one, so this is set once for all.
static SOURCE: OnceLock<Source> = OnceLock::new();
/// The password that was read or typed last. A pipe cannot be read twice, and nobody should have
/// to type one again for the same file.
static LAST: Mutex<Option<Password>> = Mutex::new(None);

/// While it lives, encrypted files can be opened. Dropping it wipes the password.
pub struct Passwords(());

impl Passwords {
    pub fn new(source: Source) -> Self {
        SOURCE.get_or_init(|| source);
        Self(())
    }
}

impl Drop for Passwords {
    fn drop(&mut self) {
        *LAST.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// The file of `--password-file`.
pub fn file() -> Option<&'static Path> {
    match SOURCE.get()? {
        Source::File(path) => Some(path),
        Source::Terminal | Source::Nowhere => None,
    }
}

/// Returns what the file `name` holds under a password, or `None` if nothing that is wanted is.
pub fn open(name: &str, file: &[u8], wanted: Wanted) -> Result<Option<Contents>, Failure> {
    let failed =
        |cause: &dyn std::fmt::Display| Failure::bad_input(format!("cannot open {name}: {cause}"));
    let Some(encrypted) = Encrypted::find(file, wanted).map_err(|error| failed(&error))? else {
        return Ok(None);
    };
    let attempt = |password: &[u8]| match encrypted.open(password, wanted) {
        Err(Error::WrongPassword) => Ok(None),
        outcome => outcome.map(Some).map_err(|error| failed(&error)),
    };
    let source = SOURCE.get().unwrap_or(&Source::Nowhere);
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    if let (Source::File(path), None) = (source, &*last) {
        *last = Some(read(path, name)?);
    }
    // Many files have an empty password, of which their owners do not know.
    for password in last.iter().map(|known| &known[..]).chain([&[][..]]) {
        if let Some(contents) = attempt(password)? {
            return Ok(Some(contents));
        }
    }
    match source {
        Source::Nowhere => {
            let cause = "it is encrypted; pass its password with --password-file FILE";
            return Err(failed(&cause).because("PASSWORD_REQUIRED"));
        }
        Source::File(_) => (),
        Source::Terminal => {
            for number in 0..TRIES {
                let typed = last.insert(ask(name, number > 0)?);
                if let Some(contents) = attempt(typed)? {
                    return Ok(Some(contents));
                }
            }
        }
    }
    let cause = match last.as_deref() {
        Some(password) if password.is_empty() => "wrong password; the one that was given is empty",
        Some(password) if password.trim_ascii() != &password[..] => {
            "wrong password; the space at its start or end counts as a part of it"
        }
        _ => "wrong password; if you are sure of it, the file is damaged",
    };
    Err(failed(&cause).because("WRONG_PASSWORD"))
}

/// The password is the first line, as it is for OpenSSL.
fn read(path: &Path, encrypted_name: &str) -> Result<Password, Failure> {
    let mut file = Input::open(path)?;
    let name = file.name.clone();
    if name == encrypted_name {
        return Err(Failure::bad_input(format!(
            "{name} cannot be both the encrypted file and its password; name another --password-file"
        )));
    }
    let bytes = file.read_past(MAX_FILE_BYTES)?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Failure::bad_input(format!(
            "{name} is over {MAX_FILE_BYTES} bytes; put only the password in the --password-file"
        )));
    }
    // Without a byte order mark, the bytes may be in any encoding, and stay as they are.
    let text = decode_text(bytes);
    let bytes = match bytes {
        [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => text.as_bytes(),
        _ => bytes,
    };
    let line = bytes.split(|byte| b"\r\n".contains(byte)).next();
    Ok(line.unwrap_or_default().to_vec().into())
}

fn ask(name: &str, was_wrong: bool) -> Result<Password, Failure> {
    let start = if was_wrong { "Wrong password. " } else { "" };
    let typed = rpassword::prompt_password(format!("{start}Password for {name}: "));
    typed.map(|text| text.into_bytes().into()).map_err(|error| {
        Failure::bad_input(format!(
            "cannot ask for the password of {name}: {error}; pass --password-file FILE"
        ))
    })
}
