//! The arguments of `picnic key`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand, ValueEnum, value_parser};
use picnic_algorithms::{Algorithm, Prehash};

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Have the server generate a key
    Create {
        /// Up to 128 letters, digits, ".", "_" and "-"
        name: String,
        /// One from `picnic algorithms`, such as picnic3-l1-ds
        #[arg(long, value_name = "ALG")]
        algorithm: String,
        #[command(flatten)]
        settings: KeySettings,
    },
    /// List the keys
    List {
        /// Only those whose names start with this
        #[arg(
            long,
            value_name = "TEXT",
            default_value = "",
            hide_default_value = true
        )]
        prefix: String,
        /// Only those with this label; repeat it for more
        #[arg(long = "label", value_name = "NAME=VALUE", value_parser = label)]
        labels: Vec<(String, String)>,
    },
    /// Describe a key and its versions
    Show {
        /// The key's name
        name: String,
    },
    /// Write a key's public half
    Public {
        /// The key's name
        name: String,
        /// The version of the key [default: the primary]
        #[arg(long, value_name = "N")]
        key_version: Option<u32>,
        /// The form to write
        #[arg(long, value_enum, ignore_case = true, default_value = "pem")]
        format: KeyFormat,
        /// Where to write [default: standard output]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Write a certificate request that a key has signed
    Csr(super::CsrArguments),
    /// Write the newest valid certificate that the server's CAs have issued for a key, with its chain
    Cert {
        /// The key's name
        name: String,
        /// The version of the key [default: the primary]
        #[arg(long, value_name = "N")]
        key_version: Option<u32>,
        /// The CA that issued it [default: any, if it was asked for by you, or by a signer or manager of the key]
        #[arg(long, value_name = "NAME")]
        ca: Option<String>,
        /// Where to write [default: standard output]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Set and remove labels
    #[command(group = ArgGroup::new("change").required(true).multiple(true))]
    Label {
        /// The key's name
        name: String,
        /// The labels to set
        #[arg(value_name = "NAME=VALUE", value_parser = label, group = "change")]
        labels: Vec<(String, String)>,
        /// A label to remove; repeat it for more
        #[arg(long, value_name = "NAME", group = "change")]
        remove: Vec<String>,
    },
    /// Generate a new primary version; the older ones still verify, and a CA keeps its own
    Rotate {
        /// The key's name
        name: String,
        /// Leave the primary as it is, until `picnic key set-primary`
        #[arg(long)]
        keep_primary: bool,
    },
    /// Choose the version that signs
    SetPrimary {
        /// The key's name
        name: String,
        /// The new primary
        #[arg(long, value_name = "N")]
        key_version: u32,
    },
    /// Let a disabled key or version be used again
    Enable(Target),
    /// Stop a key or a version from being used
    Disable(Target),
    /// Disable a key or a version now, and destroy it later
    Destroy {
        #[command(flatten)]
        target: Target,
        /// The delay, such as 7d or 36h [default: 30d]
        #[arg(long, value_name = "TIME", value_parser = super::values::duration)]
        after: Option<Duration>,
    },
    /// Stop a destruction; the key or version stays disabled
    CancelDestroy(Target),
    /// Write the public key to which another server exports keys for this one
    WrappingKey {
        /// Where to write [default: standard output]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Store a private key, which is wrapped here first, or one that was exported wrapped
    Import {
        /// The name to give it
        name: String,
        /// The key in PKCS#8, PKCS#1, SEC 1 or PKCS#12 form, or - for standard input
        file: PathBuf,
        /// The key's algorithm, which chooses an RSA key's padding [default: as the file says, or else rsa-pkcs1]
        #[arg(long, value_name = "ALG")]
        algorithm: Option<Algorithm>,
        /// Add it to the key of this name as another version
        #[arg(long, conflicts_with_all = ["exportable", "labels"])]
        add_version: bool,
        #[command(flatten)]
        settings: KeySettings,
    },
    /// Write the private half of a key that was created exportable
    #[command(group = ArgGroup::new("form").required(true))]
    Export {
        /// The key's name
        name: String,
        /// The version of the key [default: the primary]
        #[arg(long, value_name = "N")]
        key_version: Option<u32>,
        /// Wrap it to this key, from the other server's `picnic key wrapping-key`
        #[arg(long, value_name = "FILE", group = "form")]
        wrapping_key: Option<PathBuf>,
        /// Let the other server import it as an exportable key
        #[arg(long, conflicts_with = "unencrypted")]
        exportable: bool,
        /// Unwrap it here, and write it as PKCS#8 in the clear
        #[arg(long, group = "form")]
        unencrypted: bool,
        /// A new file
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
}

#[derive(Args)]
pub struct KeySettings {
    /// Sign digests, so files of any size: --prehash for the algorithm's usual hash, or =sha256, =sha384 or =sha512.
    /// Except with ECDSA and RSA, the digest is signed as a plain message, which is not HashML-DSA, HashSLH-DSA or Ed25519ph.
    /// To verify it elsewhere, pass the output of `openssl dgst -binary` to `openssl pkeyutl -verify -rawin`
    #[arg(long, value_name = "HASH", num_args = 0..=1, require_equals = true)]
    pub prehash: Option<Option<Prehash>>,
    /// Allow `picnic key export`; this never changes
    #[arg(long)]
    pub exportable: bool,
    /// A label; repeat it for more
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = label)]
    pub labels: Vec<(String, String)>,
}

#[derive(Args)]
pub struct Target {
    /// The key's name
    pub name: String,
    /// One version [default: the whole key]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub key_version: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum KeyFormat {
    /// DER in a PUBLIC KEY block
    Pem,
    /// An X.509 SubjectPublicKeyInfo
    Der,
    /// The algorithm's own encoding
    Raw,
    /// A JWK set, with every enabled version unless one is named
    Jwks,
    /// A line for OpenSSH's authorized_keys
    Ssh,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("expected NAME=VALUE")
}
