//! The file of `--public-key`.

use std::path::Path;

use picnic_algorithms::{Algorithm, MAX_KEY_FILE_BYTES, Prehash, PublicKey};
use picnic_formats::signed::jwks::KeyAndHash;
use picnic_formats::signed::{jwks, ssh};
use picnic_x509::{Certificate, Kind, Request, SubjectKey};

use crate::arguments::VerifyArguments;
use crate::failure::{Failure, Status};
use crate::files::{self, Input};
use crate::x509;

pub struct KeyFile {
    /// One, unless the file is a JWK set, or does not tell an RSA key's padding.
    pub keys: Vec<KeyAndHash>,
    pub prehash: Option<Prehash>,
}

impl KeyFile {
    pub fn read(path: &Path, arguments: &VerifyArguments) -> Result<Self, Failure> {
        let mut file = Input::open(path)?;
        let name = file.name.clone();
        let contents = file.read_past(MAX_KEY_FILE_BYTES)?;
        let opened = x509::open_pkcs12(&name, contents)?;
        let contents = opened.as_deref().unwrap_or(contents);
        let keys = read_keys(contents, arguments.algorithm).map_err(|error| {
            Failure::bad_input(format!("cannot read the public key in {name}: {error}"))
                .because("INVALID_PUBLIC_KEY")
        })?;
        for (key, _) in keys.iter().filter(|_| !arguments.allow_insecure) {
            key.algorithm().require_secure().map_err(|error| {
                Failure::new(Status::Refused, error.to_string()).because("INSECURE_ALGORITHM")
            })?;
        }
        let prehash = files::prehash(arguments.prehash, contents, &name)?;
        Ok(Self { keys, prehash })
    }
}

fn read_keys(
    file: &[u8],
    algorithm: Option<Algorithm>,
) -> Result<Vec<KeyAndHash>, Box<dyn std::error::Error>> {
    let not_a_key = match read_public_key(file, algorithm) {
        Ok((key, hash)) => {
            let twin = key.pss_twin().filter(|_| algorithm.is_none());
            return Ok([key]
                .into_iter()
                .chain(twin)
                .map(|key| (key, hash))
                .collect());
        }
        Err(error) if file.len() > MAX_KEY_FILE_BYTES => return Err(error),
        Err(error) => error,
    };
    let mut keys = match ssh::read(file)? {
        Some(key) => vec![(key, None)],
        None => jwks::read(file)?.ok_or(not_a_key)?,
    };
    if let Some(algorithm) = algorithm {
        keys.retain(|(key, _)| key.algorithm() == algorithm);
        if keys.is_empty() {
            return Err(format!("it has no key of {algorithm}").into());
        }
    }
    Ok(keys)
}

/// Reads a public key, or else takes it from a certificate or a request, whose own signature and
/// dates are not checked.
fn read_public_key(
    file: &[u8],
    algorithm: Option<Algorithm>,
) -> Result<KeyAndHash, Box<dyn std::error::Error>> {
    let not_a_key = match PublicKey::decode(file, algorithm) {
        Ok(key) => return Ok((key, None)),
        Err(error) => error,
    };
    let objects = Kind::read_any(file).unwrap_or_default();
    let has = |wanted| objects.iter().any(|(kind, _)| *kind == wanted);
    let key = if has(Kind::Certificate) {
        leaf_key(&Certificate::read(file)?)
            .ok_or("it holds certificates for several keys; keep only the signer's")?
    } else if has(Kind::Request) {
        Request::read(file)?.key.clone()
    } else {
        return Err(not_a_key.into());
    };
    Ok((PublicKey::decode(&key.der(), algorithm)?, key.only_hash()))
}

/// Returns the one key that has certified no other among these, so a chain can be in any order.
fn leaf_key(certificates: &[Certificate]) -> Option<SubjectKey> {
    let is_issuer = |issuer: &Certificate| {
        certificates
            .iter()
            .any(|other| other.key != issuer.key && other.names_as_issuer(issuer))
    };
    let mut leaves = certificates.iter().filter(|one| !is_issuer(one));
    let key = &leaves.next()?.key;
    leaves.all(|leaf| leaf.key == *key).then(|| key.clone())
}
