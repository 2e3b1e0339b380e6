//! Structured logs on standard error.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::{LogFormat, Logs};

/// For a command, whose result is not a log line.
pub fn start_plain() {
    start(&Logs {
        log_format: Some(LogFormat::Text),
        log_level: Level::WARN,
    });
}

pub fn start(options: &Logs) {
    let is_terminal = stderr().is_terminal();
    // Libraries stay at warnings: below that they log frames and statements.
    let filter = Targets::new()
        .with_default(options.log_level.min(Level::WARN))
        // It warns by quoting lines of a password file.
        .with_target("sqlx_postgres::options", Level::ERROR)
        // A prefix of the name of each of our crates.
        .with_target("picnic", options.log_level);
    // Reporting a failed write would itself write to standard error, and panic.
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(stderr)
        .with_target(false)
        .log_internal_errors(false);
    let lines = match options.log_format.unwrap_or(if is_terminal {
        LogFormat::Text
    } else {
        LogFormat::Json
    }) {
        LogFormat::Text => lines
            .with_ansi(is_terminal && std::env::var_os("NO_COLOR").is_none())
            .boxed(),
        LogFormat::Json => lines
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    tracing_subscriber::registry()
        .with(lines)
        .with(filter)
        .init();
    std::panic::set_hook(Box::new(
        |panic| tracing::error!(%panic, "a thread panicked"),
    ));
}
