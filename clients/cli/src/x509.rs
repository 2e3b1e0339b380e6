//! Files of certificates, requests and CRLs.

use std::path::{Path, PathBuf};

use picnic_formats::encrypted::Wanted;
use picnic_x509::{Error, Kind};
use serde_json::Value;

use crate::arguments::{Destination, Format};
use crate::failure::{Failure, Status};
use crate::files::{Input, is_standard_stream, would_overwrite};
use crate::secrets::check_writable;
use crate::{Context, password};

/// Parses a file here, so that an error names it, and a private key beside the rest stays here.
pub fn read<T>(
    path: &Path,
    kind: Kind,
    parse: impl FnOnce(&[u8]) -> Result<T, Error>,
) -> Result<T, Failure> {
    let mut input = Input::open(path)?;
    let name = input.name.clone();
    let file = input.read_past(kind.max_file_bytes())?;
    let opened = match kind {
        Kind::Certificate | Kind::Crl => open_pkcs12(&name, file)?,
        Kind::Request => None,
    };
    parse(opened.as_deref().unwrap_or(file))
        .map_err(|error| failure(&format!("cannot read {name}"), error))
}

/// Returns the certificates and CRLs of a PKCS#12 file as PEM, or `None` for any other file.
pub fn open_pkcs12(name: &str, file: &[u8]) -> Result<Option<Vec<u8>>, Failure> {
    let Some(contents) = password::open(name, file, Wanted::Public)? else {
        return Ok(None);
    };
    let certificates = (contents.certificates.iter()).map(|der| Kind::Certificate.pem(der));
    let crls = contents.crls.iter().map(|der| Kind::Crl.pem(der));
    let pem: String = certificates.chain(crls).collect();
    if pem.is_empty() {
        let cause = Error::Invalid("it is a PKCS#12 file with no certificate or CRL".to_owned());
        return Err(failure(&format!("cannot read {name}"), cause));
    }
    Ok(Some(pem.into()))
}

pub fn read_all<T>(
    paths: &[PathBuf],
    kind: Kind,
    parse: impl Fn(&[u8]) -> Result<Vec<T>, Error>,
) -> Result<Vec<T>, Failure> {
    paths.iter().try_fold(Vec::new(), |mut all, path| {
        all.extend(read(path, kind, &parse)?);
        Ok(all)
    })
}

pub fn read_der(paths: &[PathBuf], kind: Kind) -> Result<Vec<Vec<u8>>, Failure> {
    read_all(paths, kind, |file| kind.read(file))
}

/// Returns all of one kind that a file has, in PEM with nothing around it.
pub fn read_pem(path: PathBuf, kind: Kind) -> Result<String, Failure> {
    Ok(read_der(&[path], kind)?
        .iter()
        .map(|der| kind.pem(der))
        .collect())
}

pub fn failure(what: &str, error: Error) -> Failure {
    let (status, reason) = match error {
        Error::Invalid(_) | Error::Unsupported(_) => (Status::BadInput, "INVALID_X509"),
        Error::Insecure(_) => (Status::Refused, "INSECURE_ALGORITHM"),
        Error::NotAllowed(_) => (Status::Refused, "NOT_ALLOWED"),
    };
    Failure::new(status, format!("{what}: {error}")).because(reason)
}

impl Destination {
    /// Call it before the work, so that nothing is issued that cannot be written.
    pub fn check(&self, context: &Context, input: Option<&Path>) -> Result<(), Failure> {
        if self.format == Format::Der {
            context
                .output
                .check_binary_destination(self.out.as_deref())?;
        }
        let Some(out) = self.out.as_deref().filter(|out| !is_standard_stream(out)) else {
            return Ok(());
        };
        let folder = out.parent().filter(|folder| !folder.as_os_str().is_empty());
        let problem = if input.is_some_and(|input| would_overwrite(input, out)) {
            "it is the input, which would be lost"
        } else if out.is_dir() {
            "it is a folder"
        } else if folder.is_some_and(|folder| !folder.is_dir()) {
            "its folder does not exist"
        } else {
            return check_writable(out);
        };
        Err(Failure::bad_input(format!(
            "cannot write {}: {problem}; choose another --out",
            out.display()
        )))
    }

    /// With `--json`, standard output gets `json`, and in it the PEM.
    pub fn write(
        &self,
        context: &Context,
        kind: Kind,
        all: &[Vec<u8>],
        mut json: Value,
    ) -> Result<(), Failure> {
        let pem = || all.iter().map(|der| kind.pem(der)).collect::<String>();
        if context.output.json {
            json["pem"] = pem().into();
        }
        let bytes = if self.format == Format::Der {
            all.concat()
        } else {
            pem().into_bytes()
        };
        context.output.artifact(&bytes, self.out.as_deref(), &json)
    }
}
