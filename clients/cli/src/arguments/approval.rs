//! The arguments of `picnic approval`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Subcommand;

#[derive(Subcommand)]
pub enum ApprovalCommand {
    /// Make calls on a key or a CA wait for those who have the role approver on it now
    Require {
        /// The key or CA
        #[arg(value_name = "KEY_OR_CA")]
        name: String,
        /// How many must approve each call; 0 lifts the rule
        #[arg(long, value_name = "N")]
        approvals: u32,
        /// What needs approval: any of sign, issue, export, destroy and manage [default: all]
        #[arg(long = "for", value_name = "OPERATIONS", value_delimiter = ',')]
        operations: Vec<String>,
        /// How long a request lasts, at most 30d [default: as before, and at first 24h]
        #[arg(long, value_name = "DURATION", value_parser = super::values::duration)]
        expires_after: Option<Duration>,
        /// An approver who is to vote with its newest profile, after losing the last; repeat it for more
        #[arg(long, value_name = "APPROVER")]
        new_key: Vec<String>,
    },
    /// Lift the rule of a key or a CA, which needs its approvals
    Remove {
        /// The key or CA
        #[arg(value_name = "KEY_OR_CA")]
        name: String,
    },
    /// Show the rules, and the key with which each approver votes
    Rules,
    /// List the requests that wait
    List {
        /// List approved and rejected ones too
        #[arg(long)]
        all: bool,
    },
    /// Show all that a request would allow
    Show {
        /// The request's ID
        id: String,
    },
    /// Vote for a request
    Approve {
        /// The request's ID
        id: String,
        /// Vote only if the request is to sign this file
        #[arg(long, value_name = "FILE")]
        file: Option<PathBuf>,
    },
    /// End a request, whatever votes it has
    Reject {
        /// The request's ID
        id: String,
    },
}
