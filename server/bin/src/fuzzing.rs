//! The parsers of files, of ACME and of login, for the fuzz targets.

use std::path::Path;

use clap::CommandFactory;
use picnic_audit::Line;
use picnic_store::backup::EncryptedBackup;
use picnic_store::database::address;
use picnic_store::seal::key_file;
use picnic_store::seal::shares::ShareSet;

pub use picnic_core::acme::fuzzing::parse_all as parse_acme;
pub use picnic_core::login::fuzzing::parse_all as parse_login;

use crate::config::{self, Command};

/// Reads `bytes` as each kind of file. None may panic.
pub fn parse_all(bytes: &[u8]) {
    drop((Line::parse(bytes), EncryptedBackup::new(bytes).map(drop)));
    let Ok(text) = str::from_utf8(bytes) else {
        return;
    };
    drop(key_file::parse(text));
    drop(address::check(text));
    let shares = picnic_formats::find_shares(text);
    assert_eq!(
        ShareSet::default().add(&[], &shares).is_ok(),
        shares.is_empty()
    );
    thread_local!(static COMMAND: clap::Command = Command::command());
    COMMAND.with(|command| {
        config::layers::interpret(text, Path::new("file"), command, &mut Vec::new())
    });
}
