//! The arguments of `picnic acme`.

use clap::Subcommand;

#[derive(Subcommand)]
pub enum AcmeCommand {
    /// Have a CA serve ACME, or replace its settings
    Enable {
        /// The CA's name
        ca: String,
        /// The certificate profile of every certificate, such as server
        #[arg(long, value_name = "PROFILE")]
        profile_name: String,
        /// A domain or a network in which it certifies names, such as example.com or 10.0.0.0/8; repeat it for more
        #[arg(long, value_name = "NAME", required = true)]
        permit: Vec<String>,
        /// Let anyone who reaches the server create an account, with no external account key
        #[arg(long)]
        open: bool,
    },
    /// Stop serving ACME, and keep the accounts
    Disable {
        /// The CA's name
        ca: String,
    },
    /// Show a CA's ACME settings, and the address of its directory
    Show {
        /// The CA's name
        ca: String,
    },
    /// Manage the external account keys, with which clients create accounts
    #[command(subcommand)]
    Key(AcmeKeyCommand),
    /// List a CA's accounts
    Accounts {
        /// The CA's name
        ca: String,
    },
    /// Shut out one account, for good
    Deactivate {
        /// The CA's name
        ca: String,
        /// The account's ID
        account: String,
    },
}

#[derive(Subcommand)]
pub enum AcmeKeyCommand {
    /// Make a key, and print its secret, which is never shown again
    Create {
        /// The CA's name
        ca: String,
        /// Whom it is for
        #[arg(long, value_name = "TEXT")]
        comment: Option<String>,
        /// Let it create only one account
        #[arg(long)]
        once: bool,
    },
    /// List a CA's keys
    List {
        /// The CA's name
        ca: String,
    },
    /// Revoke a key for good, which shuts out every account that it created
    Revoke {
        /// The CA's name
        ca: String,
        /// The key ID
        key_id: String,
    },
}
