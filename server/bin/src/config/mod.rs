//! The command line.

mod acme;
mod cards;
mod host;
pub mod layers;
mod server;
mod store;

use clap::{CommandFactory, Parser};

pub use cards::{CardCommand, CardOptions};
pub use host::{ApprovalCommand, AuditCommand, HostCommand, SealCommand, VerifyOptions};
pub use server::{LogFormat, Logs, Options, SEGMENT_BYTES, TlsOptions};
pub use store::{HostOptions, StoreOptions};

/// A signing service for Picnic post-quantum keys.
#[derive(Parser)]
#[command(name = "picnicd", version)]
pub enum Command {
    /// Serve on loopback without TLS or authentication, with a key named "demo"
    Dev(Options),
    /// Serve a store that `init` made, over mutual TLS
    Serve {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        tls: TlsOptions,
    },
    /// Bring up an FPGA card
    #[command(subcommand)]
    Card(CardCommand),
    #[command(flatten)]
    Host(HostCommand),
}

impl Command {
    /// Exits with status 2 on bad usage, after naming every problem.
    pub fn from_arguments() -> Self {
        let (command, mut problems) = layers::parse::<Self>(Self::command());
        problems.extend(match &command {
            Some(Self::Dev(options)) if options.store.database_url.is_some() => {
                vec![
                    "dev keeps its store in SQLite; leave out --database-url, or use `picnicd \
                     serve`"
                        .to_owned(),
                ]
            }
            Some(Self::Dev(options)) => [options.conflicts(), options.exposed_listeners()].concat(),
            Some(Self::Serve { options, .. }) => options.conflicts(),
            Some(Self::Host(command)) => command.conflicts(),
            Some(Self::Card(_)) | None => Vec::new(),
        });
        command.filter(|_| problems.is_empty()).unwrap_or_else(|| {
            problems
                .iter()
                .for_each(|problem| eprintln!("error: {problem}"));
            std::process::exit(2)
        })
    }
}
