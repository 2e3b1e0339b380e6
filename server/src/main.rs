//! picnicd, the signing server.

mod api;
mod cards;
mod config;
mod error;
mod key_name;
mod keys;
mod serve;
mod signing;
mod store;
mod telemetry;

use std::process::ExitCode;

use config::Command;

fn main() -> ExitCode {
    let Command::Dev(options) = Command::from_arguments();
    telemetry::logs::start(&options.logs);
    let runtime = tokio::runtime::Runtime::new().map_err(anyhow::Error::from);
    match runtime.and_then(|runtime| runtime.block_on(serve::dev(options))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
