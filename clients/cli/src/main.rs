//! The `picnic` command.

mod algorithms;
mod arguments;
mod device;
mod failure;
mod files;
mod key;
mod output;
mod sign;
mod verify;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use picnic_client::Client;

use arguments::{Arguments, Command, DeviceCommand};
use failure::Failure;
use output::Output;

/// What every command has.
struct Context {
    server: String,
    timeout: Duration,
    output: Output,
}

impl Context {
    /// Made only by commands that need one, so that offline work ignores the server's address.
    fn client(&self) -> Result<Client, Failure> {
        Ok(Client::new(&self.server)?.with_timeout(self.timeout))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Arguments { server, timeout, json, command } = Arguments::parse();
    let context =
        Context { server, timeout: Duration::from_secs(timeout.into()), output: Output { json } };
    let result = match command {
        Command::Key(command) => key::run(&context, command).await,
        Command::Sign(arguments) => sign::run(&context, arguments).await,
        Command::Verify(arguments) => verify::run(&context, arguments).await,
        Command::Algorithms => algorithms::run(&context).await,
        Command::Device(DeviceCommand::List) => device::list(&context).await,
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            context.output.failure(&failure);
            ExitCode::from(failure.status as u8)
        }
    }
}
