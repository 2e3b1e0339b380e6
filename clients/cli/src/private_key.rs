//! The file of a private key that is to be imported.

use std::path::Path;

use picnic_algorithms::{
    Algorithm, Error, MAX_KEY_FILE_BYTES, Prehash, PrivateKey, PrivateKeyError, UnwrappingKey,
};
use picnic_formats::encrypted::{self, Wanted};
use picnic_x509::Kind;

use crate::failure::{Failure, Status};
use crate::files::{self, Input};
use crate::password;

pub struct PrivateKeyFile {
    pub name: String,
    pub key: FileKey,
    /// The DER of the certificates beside the key.
    pub certificates: Vec<Vec<u8>>,
}

pub enum FileKey {
    /// With the prehash that was given, or that the file notes.
    Clear(PrivateKey, Option<Prehash>),
    /// Only the block, in case the file has a key in the clear beside it.
    Wrapped(Vec<u8>),
}

impl PrivateKeyFile {
    /// A `prehash` that names no hash means the usual one.
    pub fn read(
        path: &Path,
        algorithm: Option<Algorithm>,
        prehash: Option<Option<Prehash>>,
    ) -> Result<Self, Failure> {
        let mut input = Input::open(path)?;
        let name = input.name.clone();
        let file = input.read_past(MAX_KEY_FILE_BYTES)?;
        let mut certificates = Kind::Certificate.read(file).unwrap_or_default();
        let key = if UnwrappingKey::is_wrapped(file) {
            let flag = (prehash.map(|_| "prehash")).or(algorithm.map(|_| "algorithm"));
            if let Some(flag) = flag {
                return Err(Failure::bad_input(format!(
                    "a wrapped key brings its own {flag}; leave --{flag} out"
                )));
            }
            FileKey::Wrapped(wrapped_block(&name, file)?)
        } else {
            let key = match password::open(&name, file, Wanted::All)? {
                Some(contents) => {
                    certificates.extend(contents.certificates);
                    match &contents.keys[..] {
                        [der] => decode(&name, der)?,
                        [] => {
                            return Err(refusal(
                                &name,
                                "it holds no private key; export it again, with the key",
                            ));
                        }
                        _ => return Err(refusal(&name, encrypted::Error::SeveralKeys)),
                    }
                }
                None => decode(&name, file)?,
            };
            let key = as_algorithm(&name, key, algorithm)?;
            let usual = prehash.map(|_| Prehash::usual_for(key.algorithm()));
            let prehash = files::prehash(prehash.flatten(), file, &name)?.or(usual);
            FileKey::Clear(key, prehash)
        };
        Ok(Self {
            name,
            key,
            certificates,
        })
    }

    /// Gives an RSA key the padding of `algorithm`, if it has that size.
    pub fn adopt_padding(&mut self, algorithm: Algorithm) -> Result<(), Failure> {
        if let FileKey::Clear(key, _) = &mut self.key
            && key.algorithm().has_keys_of(algorithm)
        {
            *key = as_algorithm(&self.name, key.clone(), Some(algorithm))?;
        }
        Ok(())
    }
}

fn refusal(name: &str, cause: impl std::fmt::Display) -> Failure {
    Failure::bad_input(format!("cannot import {name}: {cause}"))
}

fn decode(name: &str, bytes: &[u8]) -> Result<PrivateKey, Failure> {
    PrivateKey::decode(bytes).map_err(|error| match error {
        PrivateKeyError::Key(Error::LeaksKey(_)) => Failure {
            status: Status::Refused,
            ..refusal(name, error).because("INSECURE_ALGORITHM")
        },
        _ => refusal(name, error),
    })
}

fn as_algorithm(
    name: &str,
    key: PrivateKey,
    wanted: Option<Algorithm>,
) -> Result<PrivateKey, Failure> {
    let found = key.algorithm();
    match wanted.filter(|&wanted| wanted != found) {
        None => Ok(key),
        Some(wanted) if found.has_keys_of(wanted) => {
            PrivateKey::from_raw(wanted, &key.to_raw()).map_err(|error| refusal(name, error))
        }
        Some(wanted) => Err(refusal(
            name,
            format!("it is a key of {found}, not of {wanted}; change --algorithm, or leave it out"),
        )),
    }
}

fn wrapped_block(name: &str, file: &[u8]) -> Result<Vec<u8>, Failure> {
    let block = picnic_algorithms::pem_contents(file, "PICNIC WRAPPED KEY").map_err(|problem| {
        refusal(name, format!("{problem}; export the key again")).because("INVALID_WRAPPED_KEY")
    })?;
    Ok(block.to_vec())
}
