//! The command line.

mod acme;
mod admin;
mod approval;
mod ca;
mod cert;
mod examples;
mod key;
mod login;
mod proof;
mod values;

use std::path::PathBuf;

use clap::{
    ArgGroup, Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum, value_parser,
};
use picnic_algorithms::{Algorithm, Prehash};

pub use acme::{AcmeCommand, AcmeKeyCommand};
pub use admin::{
    AuditCommand, AuditSelection, GrantArguments, IdentityCommand, IssuerLimits, LifeArguments,
};
pub use approval::ApprovalCommand;
pub use ca::{CaCommand, ImportArguments, InitArguments, IssueArguments, ProfileCommand, State};
pub use cert::{CertCommand, CertVerifyArguments, CsrArguments, Destination, Format, PathChecks};
pub use key::{KeyCommand, KeyFormat, KeySettings, Target};
pub use login::{LoginArguments, TrustArguments, TrustCommand};
pub use proof::{ProofCommand, ProofCreateArguments, ProofVerifyArguments, indexed};

/// The heading that keeps these flags apart from each command's own.
const GLOBAL_OPTIONS: &str = "Global options";

/// Sign and verify with a picnicd server.
#[derive(Parser)]
#[command(name = "picnic", version)]
pub struct Arguments {
    /// The server's address [default: the profile's, or http://127.0.0.1:50051]
    #[arg(long, global = true, help_heading = GLOBAL_OPTIONS, env = "PICNIC_SERVER", value_name = "URL")]
    pub server: Option<String>,

    /// The file with your certificate and key, such as admin.toml; `picnicd dev` needs none
    #[arg(
        long,
        global = true,
        help_heading = GLOBAL_OPTIONS,
        env = "PICNIC_PROFILE",
        hide_env_values = true,
        value_name = "FILE"
    )]
    pub profile: Option<PathBuf>,

    /// How long to wait for each call
    #[arg(long, global = true, help_heading = GLOBAL_OPTIONS, value_name = "SECONDS", default_value_t = 30, value_parser = value_parser!(u32).range(1..))]
    pub timeout: u32,

    /// How long to go on retrying a call that the server is too busy for, or that is safe to repeat
    #[arg(
        long,
        global = true,
        help_heading = GLOBAL_OPTIONS,
        env = "PICNIC_RETRY",
        value_name = "SECONDS",
        default_value_t = 0
    )]
    pub retry: u32,

    /// If a call needs approval, wait for the answer
    #[arg(long, global = true, help_heading = GLOBAL_OPTIONS)]
    pub wait: bool,

    /// Print results and errors as JSON
    #[arg(long, global = true, help_heading = GLOBAL_OPTIONS)]
    pub json: bool,

    /// The file whose first line is the password of an encrypted key or a PKCS#12 file, or - for standard input [default: ask on a terminal]
    #[arg(long, global = true, help_heading = GLOBAL_OPTIONS, value_name = "FILE")]
    pub password_file: Option<PathBuf>,

    #[command(subcommand)]
    pub command: Command,
}

impl Arguments {
    pub fn described() -> clap::Command {
        examples::add(Self::command())
    }

    /// Exits with status 2 on bad usage.
    pub fn read() -> Self {
        Self::from_arg_matches(&Self::described().get_matches())
            .unwrap_or_else(|error| error.exit())
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Manage keys
    #[command(subcommand)]
    Key(KeyCommand),
    /// Sign files
    Sign(SignArguments),
    /// Check a file's signature, on the server or offline
    Verify(VerifyArguments),
    /// Run certificate authorities
    #[command(subcommand)]
    Ca(CaCommand),
    /// Let a CA issue and renew certificates through ACME
    #[command(subcommand)]
    Acme(AcmeCommand),
    /// Show and verify certificates, offline
    #[command(subcommand)]
    Cert(CertCommand),
    /// Make and check zero-knowledge proofs about Boolean circuits, offline
    #[command(subcommand)]
    Proof(ProofCommand),
    /// List the server's algorithms
    Algorithms,
    /// Inspect the server's FPGA cards
    #[command(subcommand)]
    Device(DeviceCommand),
    /// Manage callers and what they may do
    #[command(subcommand)]
    Identity(IdentityCommand),
    /// Trade a build job's OIDC token for a profile that lasts minutes
    Login(LoginArguments),
    /// Require approvals for a key or a CA, and vote on requests
    #[command(subcommand)]
    Approval(ApprovalCommand),
    /// Read the audit log
    #[command(subcommand)]
    Audit(AuditCommand),
    /// Show the server's state, and who it takes you for
    Status,
    /// Have the server wipe its keys from memory, until it is unsealed
    Seal,
    /// Open a sealed server, with shares or with its own key file or token
    Unseal {
        /// A file of shares, or - to type or pipe one; shares add up over calls
        #[arg(long, value_name = "FILE")]
        shares: Vec<PathBuf>,
    },
    /// Save an encrypted copy of the store, for `picnicd restore`
    Backup {
        /// A new file
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Print a script that completes this command in a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
pub enum DeviceCommand {
    /// Show each card's state, jobs, cycles and faults
    List,
}

#[derive(Args)]
pub struct SignArguments {
    /// The file to sign, or - for standard input. Each of several gets FILE.sig beside it
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// The key to sign with
    #[arg(long, value_name = "NAME")]
    pub key: String,
    /// The version of the key [default: the primary]
    #[arg(long, value_name = "N")]
    pub key_version: Option<u32>,
    /// The form of the signature
    #[arg(long, value_enum, ignore_case = true, default_value = "raw")]
    pub format: SignatureFormat,
    /// The key's certificate and its issuers, to put in the signature; repeat it for more files [default: for cms, as `key cert` finds them]
    #[arg(long, value_name = "FILE")]
    pub cert: Vec<PathBuf>,
    /// Where to write the signature of one file [default: standard output]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["suffix", "out_dir"])]
    pub out: Option<PathBuf>,

    /// Name each signature for its file with this added, even if there is only one. For cms and jws, the default is .p7s and .jws [default: .sig]
    #[arg(long, value_name = "TEXT")]
    pub suffix: Option<String>,

    /// Put the signatures in this folder, which is created if missing
    #[arg(long, value_name = "DIR")]
    pub out_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SignatureFormat {
    /// The bare signature
    Raw,
    /// Detached CMS (PKCS#7) in DER, with the key's certificates
    Cms,
    /// A compact JWS, which holds the file
    Jws,
}

#[derive(Args)]
#[command(group = ArgGroup::new("signer").required(true))]
pub struct VerifyArguments {
    /// The file that was signed, or - for standard input
    pub file: PathBuf,
    /// The signature, which is bare, CMS or JWS, or - for standard input. A bare one of ECDSA is DER or the two numbers r and s
    #[arg(long, value_name = "FILE")]
    pub signature: PathBuf,
    /// Verify on the server, with this key
    #[arg(
        long,
        value_name = "NAME",
        group = "signer",
        conflicts_with = "PathChecks"
    )]
    pub key: Option<String>,
    /// The version of the key [default: the primary, then the other enabled ones]
    #[arg(long, value_name = "N", conflicts_with = "public_key")]
    pub key_version: Option<u32>,
    /// Verify offline, with this public key in PEM, DER, raw or SSH form, with any key of this JWK set, or with the key of this certificate or request
    #[arg(
        long,
        value_name = "FILE",
        group = "signer",
        conflicts_with = "PathChecks"
    )]
    pub public_key: Option<PathBuf>,
    /// Offline: the hash whose digests the key signs [default: as its PEM file says]
    #[arg(long, value_name = "HASH", conflicts_with = "key")]
    pub prehash: Option<Prehash>,
    /// The algorithm that the key must have [default: any, and for an RSA key either padding]
    #[arg(long, value_name = "ALG")]
    pub algorithm: Option<Algorithm>,
    /// Accept an algorithm under which anyone who has seen one signature can forge
    #[arg(long)]
    pub allow_insecure: bool,
    /// Verify offline, with the certificates in the signature, which must lead to one of these; repeat it for more files
    #[arg(long, value_name = "FILE", group = "signer", conflicts_with_all = ["key_version", "prehash", "algorithm", "allow_insecure"])]
    pub ca: Vec<PathBuf>,
    #[command(
        flatten,
        next_help_heading = "Checks of the signer's certificate, with --ca"
    )]
    pub checks: PathChecks,
}
