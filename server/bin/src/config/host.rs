//! The commands that work on the data directory itself.

use std::path::PathBuf;

use clap::{Args, Subcommand, value_parser};
use picnic_core::{DEFAULT_TLS_DAYS, MAX_TLS_DAYS};

use super::store::{HostOptions, StoreOptions};

#[derive(Subcommand)]
pub enum HostCommand {
    /// Make a store, its key file, TLS certificates and DIR/admin.toml
    Init {
        /// A host name or IP address for the server's certificate, beside localhost and 127.0.0.1
        #[arg(long = "name", value_name = "NAME", value_parser = server_name)]
        names: Vec<String>,
        #[command(flatten)]
        address: ProfileAddress,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Make another administrator, with a profile
    AdminProfile {
        /// Where to write the profile
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// The new identity's name [default: the first that is free of admin, admin-2 and so on]
        #[arg(long, value_name = "NAME")]
        identity: Option<String>,
        #[command(flatten)]
        address: ProfileAddress,
        #[command(flatten)]
        host: HostOptions,
    },
    /// Renew or rename the server's certificate; a running server picks it up
    RenewCertificate {
        /// A name beside localhost and 127.0.0.1, in place of the earlier ones [default: keep them]
        #[arg(long = "name", value_name = "NAME", value_parser = server_name)]
        names: Vec<String>,
        /// The certificate's life
        #[arg(long, value_name = "N", default_value_t = DEFAULT_TLS_DAYS, value_parser = value_parser!(u32).range(1..=i64::from(MAX_TLS_DAYS)))]
        days: u32,
        #[command(flatten)]
        host: HostOptions,
    },
    /// Get back into a key or a CA whose approvers are lost
    #[command(subcommand)]
    Approval(ApprovalCommand),
    /// Manage the slots that open the master key
    #[command(subcommand)]
    Seal(SealCommand),
    /// Verify or archive the audit log
    #[command(subcommand)]
    Audit(AuditCommand),
    /// Write an encrypted copy of the store
    Backup {
        /// Where to write it
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        #[command(flatten)]
        host: HostOptions,
    },
    /// Move the store, the ledger and the log from DIR into the empty database of --database-url
    Migrate(HostOptions),
    /// Make a store from a backup, or add to a store what it lacks
    Restore {
        /// The backup
        file: PathBuf,
        #[command(flatten)]
        host: HostOptions,
    },
}

#[derive(Args)]
pub struct ProfileAddress {
    /// The server's address, as the profile gives it
    #[arg(long, value_name = "URL", default_value = "https://127.0.0.1:50051", value_parser = server_url)]
    pub server_url: String,
}

#[derive(Subcommand)]
pub enum ApprovalCommand {
    /// Lift an approval rule, without its approvers; the audit log records it
    Remove {
        /// The key or CA
        #[arg(value_name = "KEY_OR_CA")]
        name: String,
        #[command(flatten)]
        host: HostOptions,
    },
}

#[derive(Subcommand)]
pub enum SealCommand {
    /// List the slots
    List(StoreOptions),
    /// Add a slot that a key file opens
    AddKeyFile {
        /// The key file; created if missing
        file: PathBuf,
        #[command(flatten)]
        host: HostOptions,
    },
    /// Add a slot that Shamir shares open, and print the shares, one on each line
    AddShares {
        /// How many shares to make
        #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u8).range(2..))]
        count: u8,
        /// How many of them open the store
        #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u8).range(2..))]
        threshold: u8,
        #[command(flatten)]
        host: HostOptions,
    },
    /// Add a slot that the token of the --seal-token flags opens
    AddToken(HostOptions),
    /// Remove a slot, and rotate the master key; another slot must open the store
    Remove {
        /// The slot's ID, from `picnicd seal list`
        slot: String,
        #[command(flatten)]
        host: HostOptions,
    },
    /// Replace the master key; every slot still opens the store
    Rotate(HostOptions),
}

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Check the hashes and signatures of the log
    Verify(VerifyOptions),
    /// Move the closed segments elsewhere
    Archive {
        /// The archive; created if missing
        #[arg(long, value_name = "DIR")]
        to: PathBuf,
        /// Move them even if they do not verify; the log records what was wrong
        #[arg(long)]
        allow_damage: bool,
        #[command(flatten)]
        host: HostOptions,
    },
}

#[derive(Args)]
pub struct VerifyOptions {
    /// Exports, segments or folders of them, oldest first, to check without a store [default: the
    /// store's log]
    #[arg(value_name = "LOG", requires = "public_key")]
    pub logs: Vec<PathBuf>,

    /// The key of the checkpoints, as in DIR/audit.pem [default: the store's]
    #[arg(long, value_name = "FILE")]
    pub public_key: Option<PathBuf>,

    /// A file of checkpoints that were kept elsewhere, all of which the log must have
    #[arg(long = "checkpoint", value_name = "FILE")]
    pub checkpoints: Vec<PathBuf>,

    /// Accept a LOG that starts after its first record, or ends after its last checkpoint
    #[arg(long, requires = "logs")]
    pub partial: bool,

    #[command(flatten)]
    pub host: HostOptions,
}

impl HostCommand {
    pub(super) fn conflicts(&self) -> Vec<String> {
        let store = match self {
            Self::Init { store, .. } | Self::Seal(SealCommand::List(store)) => store,
            Self::AdminProfile { host, .. }
            | Self::RenewCertificate { host, .. }
            | Self::Approval(ApprovalCommand::Remove { host, .. })
            | Self::Migrate(host)
            | Self::Backup { host, .. }
            | Self::Restore { host, .. }
            | Self::Audit(
                AuditCommand::Verify(VerifyOptions { host, .. })
                | AuditCommand::Archive { host, .. },
            )
            | Self::Seal(
                SealCommand::AddKeyFile { host, .. }
                | SealCommand::AddShares { host, .. }
                | SealCommand::Remove { host, .. },
            )
            | Self::Seal(SealCommand::AddToken(host) | SealCommand::Rotate(host)) => &host.store,
        };
        let mut conflicts = store.conflicts();
        if matches!(self, Self::Migrate(_)) && store.database_url.is_none() {
            conflicts.push(
                "name the empty PostgreSQL database to move to, with --database-url".to_owned(),
            );
        }
        if matches!(self, Self::Seal(SealCommand::AddShares { count, threshold, .. }) if threshold > count)
        {
            conflicts.push(
                "--threshold is above --count, so the shares could never open the store".to_owned(),
            );
        }
        conflicts
    }
}

fn server_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim().trim_end_matches('.').to_ascii_lowercase();
    let is_valid =
        rustls::pki_types::ServerName::try_from(name.strip_prefix("*.").unwrap_or(&name)).is_ok();
    is_valid
        .then_some(name)
        .ok_or("expected an ASCII host name or an IP address, with no port")
}

fn server_url(text: &str) -> Result<String, &'static str> {
    let uri = text
        .parse::<tonic::transport::Uri>()
        .ok()
        .filter(|uri| uri.scheme_str() == Some("https"));
    uri.map(|_| text.to_owned())
        .ok_or("expected https://HOST:PORT")
}
