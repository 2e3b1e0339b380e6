//! The `picnic` command.
//!
//! It reaches the server only through `picnic-client`, and uses the engine's crates for work on
//! files.

mod acme;
mod algorithms;
mod approval;
mod arguments;
mod audit;
mod ca;
mod cert;
mod device;
mod failure;
mod files;
mod identity;
mod key;
mod login;
mod output;
mod password;
mod private_key;
mod proof;
mod public_key;
mod remote_key;
mod secrets;
mod server;
mod sign;
mod sign_many;
mod transfer;
mod trust;
mod trust_rules;
mod verify;
mod x509;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use picnic_client::{Client, Profile};

use arguments::{Arguments, Command, DeviceCommand};
use failure::Failure;
use output::Output;
use password::{Passwords, Source};

/// What every command has.
struct Context {
    server: Option<String>,
    profile: Option<PathBuf>,
    timeout: Duration,
    retry_limit: Duration,
    waits: bool,
    output: Output,
}

impl Context {
    /// Made only by commands that need one, so that offline work ignores the server's address.
    fn client(&self) -> Result<Client, Failure> {
        Ok(self.waiting_if_asked(self.client_that_never_waits()?))
    }

    fn waiting_if_asked(&self, client: Client) -> Client {
        let output = self.output;
        match self.waits {
            true => client.waiting_for_approval(move |id| output.waiting(id)),
            false => client,
        }
    }

    fn client_that_never_waits(&self) -> Result<Client, Failure> {
        let client = match (
            self.profile.as_ref().map(Profile::load).transpose()?,
            &self.server,
        ) {
            (Some(profile), Some(server)) => Client::from_profile(&profile.with_server(server)),
            (Some(profile), None) => Client::from_profile(&profile),
            (None, server) => Client::new(server.as_deref().unwrap_or("http://127.0.0.1:50051")),
        };
        Ok(client?
            .with_timeout(self.timeout)
            .with_retry_limit(self.retry_limit))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Arguments {
        server,
        profile,
        timeout,
        retry,
        wait,
        json,
        password_file,
        command,
    } = Arguments::read();
    let context = Context {
        server,
        profile,
        timeout: Duration::from_secs(timeout.into()),
        retry_limit: Duration::from_secs(retry.into()),
        waits: wait,
        output: Output { json },
    };
    let _passwords = Passwords::new(match password_file {
        Some(path) => Source::File(path),
        None if context.output.is_interactive() => Source::Terminal,
        None => Source::Nowhere,
    });
    let result = match command {
        Command::Key(command) => key::run(&context, command).await,
        Command::Sign(arguments) => sign::run(&context, arguments).await,
        Command::Verify(arguments) => verify::run(&context, arguments).await,
        Command::Ca(command) => ca::run(&context, command).await,
        Command::Acme(command) => acme::run(&context, command).await,
        Command::Cert(command) => cert::run(&context, command),
        Command::Proof(command) => proof::run(&context, command),
        Command::Algorithms => algorithms::run(&context).await,
        Command::Device(DeviceCommand::List) => device::list(&context).await,
        Command::Identity(command) => identity::run(&context, command).await,
        Command::Login(arguments) => login::run(&context, arguments).await,
        Command::Approval(command) => approval::run(&context, command).await,
        Command::Audit(command) => audit::run(&context, command).await,
        Command::Status => server::status(&context).await,
        Command::Seal => server::seal(&context).await,
        Command::Unseal { shares } => server::unseal(&context, &shares).await,
        Command::Backup { out } => server::backup(&context, &out).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::described(), "picnic", &mut script);
            output::print_piece(&script).map(drop)
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            context.output.failure(&failure);
            ExitCode::from(failure.status as u8)
        }
    }
}
