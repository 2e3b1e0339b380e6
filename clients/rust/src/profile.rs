//! The file that says where a server is, and who a client is.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use picnic_formats::ClientProfileFile;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};
use zeroize::Zeroizing;

use crate::{Error, ErrorKind};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// A server's address and CA, with a client's certificate and private key.
#[derive(Clone)]
pub struct Profile {
    server: String,
    ca: String,
    certificate: String,
    key: Zeroizing<String>,
    /// The file that it came from, unless that was a pipe.
    path: Option<PathBuf>,
}

impl Profile {
    /// Builds a client profile from an `https://` address and three PEM texts.
    pub fn new(server: impl Into<String>, ca: String, certificate: String, key: String) -> Self {
        Self {
            server: server.into(),
            ca,
            certificate,
            key: Zeroizing::new(key),
            path: None,
        }
    }

    /// Reads a profile, and any files that it names, which are relative to its folder.
    ///
    /// # Errors
    /// Fails if a file cannot be read or is malformed.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if path.to_string_lossy().contains("-----BEGIN") {
            let message = "a profile's contents were given as its path; put them in a file";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        read(path)
            .and_then(|text| Self::parse(&text, path))
            .map(|profile| Self {
                path: std::path::absolute(path).ok().filter(|path| path.is_file()),
                ..profile
            })
            .map_err(|problem| {
                Error::new(
                    ErrorKind::InvalidInput,
                    format!("cannot use the profile {}: {problem}", path.display()),
                )
            })
    }

    /// The same client, for a server at another address.
    #[must_use]
    pub fn with_server(self, server: impl Into<String>) -> Self {
        Self {
            server: server.into(),
            ..self
        }
    }

    /// The server's address.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The whole profile as a file's text. It holds the private key.
    pub fn to_toml(&self) -> String {
        ClientProfileFile::inline(&self.server, &self.ca, &self.certificate, &self.key)
    }

    /// Returns what its file has now, if that is another credential.
    pub(crate) fn replacement(&self) -> Option<Self> {
        let new = Self::load(self.path.as_ref().filter(|path| path.is_file())?).ok()?;
        let is_same =
            (&new.ca, &new.certificate, &new.key) == (&self.ca, &self.certificate, &self.key);
        (!is_same).then_some(new)
    }

    pub(crate) fn ca_pem(&self) -> &str {
        &self.ca
    }

    pub(crate) fn secure(&self, endpoint: Endpoint) -> Result<Endpoint, Error> {
        let host = endpoint
            .uri()
            .host()
            .unwrap_or_default()
            .trim_matches(['[', ']'])
            .to_owned();
        let config = ClientTlsConfig::new()
            .domain_name(host)
            .ca_certificate(Certificate::from_pem(&self.ca));
        endpoint
            .tls_config(config.identity(Identity::from_pem(&self.certificate, &*self.key)))
            .map_err(|error| {
                let cause = std::error::Error::source(&error)
                    .map_or_else(|| error.to_string(), ToString::to_string);
                Error::new(
                    ErrorKind::InvalidInput,
                    format!(
                        "the profile's certificate, key and address do not go together ({cause}); \
                         get a new profile"
                    ),
                )
            })
    }

    fn parse(text: &str, path: &Path) -> Result<Self, String> {
        // The parser's own display would quote the file, which holds a key.
        let describe = |error: toml::de::Error| {
            let line = text
                .bytes()
                .take(error.span().map_or(0, |span| span.start))
                .filter(|&byte| byte == b'\n')
                .count()
                + 1;
            let problem = error
                .message()
                .split('"')
                .next()
                .unwrap_or_default()
                .trim_end();
            format!("near line {line}: {problem}; correct it, or get a new profile")
        };
        let table: toml::Table = toml::from_str(text).map_err(describe)?;
        if let Some(format) = table
            .get("format")
            .and_then(toml::Value::as_integer)
            .filter(|&format| format > ClientProfileFile::FORMAT.into())
        {
            return Err(format!(
                "it has format {format}, from a later release; upgrade this client"
            ));
        }
        let settings: ClientProfileFile = toml::from_str(text).map_err(describe)?;
        let pem = |name: &str,
                   inline: Option<Zeroizing<String>>,
                   file: Option<PathBuf>,
                   is_valid: fn(&[u8]) -> bool| {
            let text = match (inline, file.map(|file| path.with_file_name("").join(file))) {
                (Some(text), None) => text,
                (None, Some(file)) => {
                    read(&file).map_err(|problem| format!("its `{name}_file`: {problem}"))?
                }
                _ => return Err(format!("it must have one of `{name}` and `{name}_file`")),
            };
            // Editors indent what is inside quotes.
            let text = text
                .lines()
                .flat_map(|line| [line.trim(), "\n"])
                .collect::<String>();
            is_valid(text.as_bytes()).then_some(text).ok_or_else(|| {
                format!(
                    "its `{name}` has no whole, unencrypted PEM block of that kind; get a new \
                     profile"
                )
            })
        };
        let is_certificate = |pem: &[u8]| CertificateDer::from_pem_slice(pem).is_ok();
        Ok(Self::new(
            settings.server,
            pem("ca", settings.ca, settings.ca_file, is_certificate)?,
            pem(
                "certificate",
                settings.certificate,
                settings.certificate_file,
                is_certificate,
            )?,
            pem("key", settings.key, settings.key_file, |pem| {
                PrivateKeyDer::from_pem_slice(pem).is_ok()
            })?,
        ))
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profile")
            .field("server", &self.server)
            .finish_non_exhaustive()
    }
}

fn read(path: &Path) -> Result<Zeroizing<String>, String> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(16 << 10));
    let len =
        File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if len.map_err(|error| error.to_string())? as u64 > MAX_FILE_BYTES {
        return Err(format!(
            "it is over {MAX_FILE_BYTES} bytes; check that it is the right file"
        ));
    }
    let text = str::from_utf8(&bytes).map_err(|_| "it is not UTF-8 text; save it as UTF-8")?;
    Ok(Zeroizing::new(
        text.trim_start_matches('\u{feff}').to_owned(),
    ))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_profile_never_has_its_key_quoted(place: prop::sample::Index, cut in 0..40usize, typed in "[\"'=\n#a-z\\[]{0,3}") {
            let block = |label: &str, body: &str| format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
            let key = block("PRIVATE KEY", "c2VjcmV0c2VjcmV0");
            let mut text = Profile::new("https://a:1", block("CERTIFICATE", "AAAA"), block("CERTIFICATE", "BBBB"), key.clone()).to_toml();
            prop_assert_eq!(&*Profile::parse(&text.replace('\n', "\r\n  "), Path::new("p")).unwrap().key, &format!("{key}\n"));
            let start = place.index(text.len());
            text.replace_range(start..text.len().min(start + cut), &typed);
            prop_assert!(!Profile::parse(&text, Path::new("p")).is_err_and(|problem| problem.contains("c2VjcmV0")));
        }
    }
}
