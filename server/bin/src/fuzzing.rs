//! The parsers of files, for the fuzz target.

use std::path::Path;

use clap::CommandFactory;

use crate::audit::Line;
use crate::backup::Unopened;
use crate::config::{self, Command};
use crate::seal::shares::Gathered;

/// Reads `bytes` as each kind of file. None may panic.
pub fn parse_all(bytes: &[u8]) {
    drop((Line::parse(bytes), Unopened::new(bytes).map(drop)));
    let Ok(text) = str::from_utf8(bytes) else { return };
    drop(crate::seal::key_file::parse(text));
    drop(crate::database::address::parse(text));
    let shares = picnic_formats::find_shares(text);
    assert_eq!(Gathered::default().add(&[], &shares).is_ok(), shares.is_empty());
    thread_local!(static COMMAND: clap::Command = Command::command());
    COMMAND.with(|command| {
        config::layers::interpret(text, Path::new("file"), command, &mut Vec::new())
    });
}
