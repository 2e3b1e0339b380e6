//! The arguments of `picnic cert`, and of `picnic key csr`.

use std::path::PathBuf;
use std::time::SystemTime;

use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use picnic_x509::{Dn, Name, Purpose};

use super::values;

#[derive(Subcommand)]
pub enum CertCommand {
    /// Describe the certificates, requests and CRLs of a file
    Show {
        /// In PEM or DER form, or - for standard input
        file: PathBuf,
    },
    /// Check a certificate's chain, dates, constraints, policies and revocation
    Verify(Box<CertVerifyArguments>),
}

#[derive(Args)]
pub struct CertVerifyArguments {
    /// The certificate, which intermediates may follow, or - for standard input
    pub file: PathBuf,
    /// The certificates to trust; repeat it for more files
    #[arg(long, value_name = "FILE", required = true)]
    pub ca: Vec<PathBuf>,
    #[command(flatten)]
    pub checks: PathChecks,
}

#[derive(Args)]
pub struct PathChecks {
    /// Intermediates and signers of CRLs, in any order; repeat it for more files
    #[arg(long, value_name = "FILE")]
    pub chain: Vec<PathBuf>,
    /// CRLs, of which one must cover the certificate; repeat it for more files
    #[arg(long, value_name = "FILE")]
    pub crl: Vec<PathBuf>,
    /// Require a CRL for each intermediate too
    #[arg(long, requires = "crl")]
    pub all_crls: bool,
    /// An alternative name that it must have, or its whole subject as dn:CN=Name
    #[arg(long, value_name = "NAME")]
    pub name: Option<Name>,
    /// What it must be good for, such as server-auth, client-auth or code-signing
    #[arg(long, value_name = "PURPOSE")]
    pub purpose: Option<Purpose>,
    /// When it must be valid [default: now]
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    pub at: Option<SystemTime>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("who").required(true).multiple(true))]
pub struct CsrArguments {
    /// The key's name
    pub name: String,
    /// The version of the key [default: the primary]
    #[arg(long, value_name = "N")]
    pub key_version: Option<u32>,
    /// Such as "CN=builder, O=Example"
    #[arg(long, value_name = "DN", group = "who")]
    pub subject: Option<Dn>,
    /// A host, an IP address, a URI, a mailbox, or upn:USER@DOMAIN; repeat it for more
    #[arg(long, value_name = "NAME", group = "who")]
    pub san: Vec<Name>,
    #[command(flatten)]
    pub destination: Destination,
}

/// Where a certificate, a request or a CRL goes.
#[derive(Args)]
pub struct Destination {
    /// Where to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// The form to write
    #[arg(long, value_enum, ignore_case = true, default_value = "pem")]
    pub format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Text
    Pem,
    /// Binary
    Der,
}
