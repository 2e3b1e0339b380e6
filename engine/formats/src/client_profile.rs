//! The TOML file that says where a server is, and who a client is.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

/// The settings of a client profile. Each PEM text is either inline or in a file.
///
/// The certificate comes before the CA, so that a tool that wants PEM files can take this one.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClientProfileFile {
    /// The version of the format.
    pub format: Option<u32>,
    /// The server's address.
    pub server: String,
    /// The client's certificate.
    pub certificate: Option<Zeroizing<String>>,
    /// The client's private key.
    pub key: Option<Zeroizing<String>>,
    /// The CA of the server's certificate.
    pub ca: Option<Zeroizing<String>>,
    /// A file in place of `certificate`.
    pub certificate_file: Option<PathBuf>,
    /// A file in place of `key`.
    pub key_file: Option<PathBuf>,
    /// A file in place of `ca`.
    pub ca_file: Option<PathBuf>,
}

impl ClientProfileFile {
    /// The latest version of the format.
    pub const FORMAT: u32 = 1;

    /// Returns the text of a profile that has all three PEM texts inline.
    pub fn inline(server: &str, ca: &str, certificate: &str, key: &str) -> String {
        let inline = |pem: &str| Some(Zeroizing::new(pem.to_owned()));
        let file = Self {
            format: Some(Self::FORMAT),
            server: server.to_owned(),
            certificate: inline(certificate),
            key: inline(key),
            ca: inline(ca),
            ..Self::default()
        };
        toml::to_string(&file).expect("these are plain strings")
    }
}
