//! The arguments of `picnic identity` and `picnic audit`.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use clap::{ArgGroup, Args, Subcommand, value_parser};

use super::login::TrustCommand;

const ROLES: &str = "On keys: signer, verifier, key-manager or exporter. On CAs: issuer, \
                     tbs-signer or ca-manager. On either: approver. On the server: admin, operator or auditor";

#[derive(Subcommand)]
pub enum IdentityCommand {
    /// Add a caller, and write its profile
    #[command(group = ArgGroup::new("certificate").required(true))]
    Create {
        /// Up to 64 letters, digits, ".", "_", "-" and "@"
        name: String,
        /// A new file for the profile, which holds a private key
        #[arg(long, value_name = "FILE", group = "certificate")]
        out: Option<PathBuf>,
        /// Write no profile: its certificates come from your own PKI, or from `picnic login`
        #[arg(long, group = "certificate", conflicts_with_all = ["valid_for", "renewable_for"])]
        external: bool,
        #[arg(long, value_name = "ROLE", help = ROLES)]
        role: Option<String>,
        /// For a role on keys or CAs: a name, a prefix and *, or * alone
        #[arg(long, value_name = "KEYS", requires = "role")]
        keys: Option<String>,
        #[command(flatten)]
        limits: IssuerLimits,
        #[command(flatten)]
        life: LifeArguments,
    },
    /// List the callers
    List,
    /// Describe a caller
    Show {
        /// The identity's name
        name: String,
    },
    /// Give a caller a role
    Grant(GrantArguments),
    /// Take back a grant, exactly as it was given
    Ungrant(GrantArguments),
    /// Limit how fast a caller may call
    #[command(group = ArgGroup::new("limit").required(true))]
    Limit {
        /// The identity's name
        name: String,
        /// Calls and batch items each second
        #[arg(long, value_name = "N", group = "limit")]
        per_second: Option<u32>,
        /// How many may come at once [default: a second's worth]
        #[arg(long, value_name = "N", conflicts_with = "default")]
        burst: Option<u32>,
        /// Return to the server's default
        #[arg(long, group = "limit")]
        default: bool,
    },
    /// Write a caller another profile; its earlier ones last until they expire
    Renew {
        /// The identity's name
        #[arg(required_unless_present = "own")]
        name: Option<String>,
        /// Renew your own profile, with a new key, for as long again
        #[arg(long = "self", conflicts_with_all = ["name", "days", "valid_for", "renewable_for"])]
        own: bool,
        /// A new file for the profile, or with --self, the file that is in use
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        #[command(flatten)]
        life: LifeArguments,
    },
    /// Shut a caller out for good, on its open connections too
    Revoke {
        /// The identity's name
        name: String,
    },
    /// Manage the rules by which build jobs log in with OIDC tokens
    #[command(subcommand)]
    Trust(TrustCommand),
}

#[derive(Args)]
pub struct LifeArguments {
    /// The certificate's life
    #[arg(long, value_name = "N", default_value_t = 365, value_parser = value_parser!(u32).range(1..))]
    pub days: u32,
    /// In place of --days: the certificate's life, such as 15m or 12h
    #[arg(long, value_name = "DURATION", value_parser = super::values::duration, conflicts_with = "days")]
    pub valid_for: Option<Duration>,
    /// For how long `identity renew --self` can replace it, such as 90d [default: as before, or until it expires]
    #[arg(long, value_name = "DURATION", value_parser = super::values::duration)]
    pub renewable_for: Option<Duration>,
}

#[derive(Args)]
pub struct GrantArguments {
    /// The identity's name
    pub name: String,
    #[arg(long, value_name = "ROLE", help = ROLES)]
    pub role: String,
    /// For a role on keys or CAs: a name, a prefix and *, or * alone
    #[arg(long, value_name = "KEYS")]
    pub keys: Option<String>,
    #[command(flatten)]
    pub limits: IssuerLimits,
}

#[derive(Args)]
pub struct IssuerLimits {
    /// For an issuer: a certificate profile that it may use; repeat it for more [default: any that makes no CA]
    #[arg(long, value_name = "PROFILE", requires = "role")]
    pub profile_name: Vec<String>,
    /// For an issuer: a domain, a network or another subtree in which it may have names certified, such as example.com; repeat it for more [default: any name]
    #[arg(long, value_name = "NAME", requires = "role")]
    pub permit: Vec<String>,
}

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Write the log as JSON Lines, for `picnicd audit verify` or another system
    Export {
        #[command(flatten)]
        selection: AuditSelection,
        /// A new file [default: standard output]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Show who made a signature, or who signed a file
    #[command(group = ArgGroup::new("subject").required(true))]
    Find {
        /// The signature, bare or in base64 or hex, or - for standard input
        #[arg(long, value_name = "FILE", group = "subject")]
        signature: Option<PathBuf>,
        /// The signature's SHA-256
        #[arg(long, value_name = "HEX", group = "subject")]
        signature_sha256: Option<String>,
        /// A file that may have been signed, or - for standard input
        #[arg(long, value_name = "FILE", group = "subject")]
        message: Option<PathBuf>,
        /// The SHA-256 of what was signed
        #[arg(long, value_name = "HEX", group = "subject")]
        message_sha256: Option<String>,
        #[command(flatten)]
        selection: AuditSelection,
    },
    /// Print a signed checkpoint, to keep elsewhere
    Checkpoint,
}

#[derive(Args)]
pub struct AuditSelection {
    /// Only records of this key
    #[arg(long, value_name = "NAME")]
    pub key: Option<String>,
    /// Only records of this caller
    #[arg(long, value_name = "NAME")]
    pub identity: Option<String>,
    /// Only from this time, such as 2026-01-31T12:00:00Z, or this day in UTC
    #[arg(long, value_name = "TIME", value_parser = super::values::time)]
    pub since: Option<SystemTime>,
    /// Only before this time
    #[arg(long, value_name = "TIME", value_parser = super::values::time)]
    pub until: Option<SystemTime>,
}
