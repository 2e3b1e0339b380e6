//! picnicd, the signing server: its settings, its wiring, its telemetry and the commands on its
//! host.
//!
//! It may depend on every other crate of the server, and holds no rule about access, keys or CAs.
//! It is a library only for its own binary and fuzz target.

#![forbid(unsafe_code)]

mod card_check;
mod cards;
mod config;
mod descriptors;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod hardening;
mod host;
mod serve;
mod telemetry;
mod tls;
mod tls_files;
mod upkeep;
mod wiring;

use std::process::ExitCode;

use config::Command;

/// Does what the command line says.
pub fn main() -> ExitCode {
    let command = Command::from_arguments();
    let is_server = !matches!(command, Command::Card(_) | Command::Host(_));
    match &command {
        Command::Dev(options) | Command::Serve { options, .. } => {
            telemetry::logs::start(&options.logs)
        }
        Command::Card(_) | Command::Host(_) => telemetry::logs::start_plain(),
    }
    match run(command) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(error) if is_server => tracing::error!("{error:#}"),
        Err(error) => eprintln!("picnicd: {error:#}"),
    }
    ExitCode::FAILURE
}

fn run(command: Command) -> anyhow::Result<()> {
    hardening::forbid_core_dumps()?;
    // Signing has threads of its own. More network threads would mostly wake each other.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if std::env::var_os("TOKIO_WORKER_THREADS").is_none() {
        runtime.worker_threads(cores.div_ceil(2));
    }
    runtime.enable_all().build()?.block_on(async {
        match command {
            Command::Dev(options) => serve::run(options, None).await,
            Command::Serve { options, tls } => serve::run(options, Some(tls)).await,
            Command::Card(command) => card_check::run(command),
            Command::Host(command) => host::run(command).await,
        }
    })
}

/// Property tests that run the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
