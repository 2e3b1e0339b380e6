//! A board behind Xilinx's XDMA driver, in stream mode. This has never met one.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::{Control, OpenError, Pipe, Transport, registers};

pub(crate) fn open(prefix: &Path) -> Result<Transport, OpenError> {
    // Only one process can open this node, so it comes before anything that would disturb another.
    // With O_TRUNC, reads would end at odd lengths.
    let replies = node(prefix, "_c2h_0", OpenOptions::new().read(true))?.0;
    let (jobs, path) = node(prefix, "_h2c_0", OpenOptions::new().write(true))?;
    // Keys are about to be written to it.
    if jobs.metadata().is_ok_and(|metadata| metadata.is_file()) {
        return Err(OpenError::NotANode(path));
    }
    let control = node(prefix, "_user", OpenOptions::new().read(true).write(true))?.0;
    Ok(Transport {
        control: Box::new(User(control)),
        jobs: Box::new(ToCard(jobs)),
        replies: Box::new(FromCard(replies)),
    })
}

fn node(prefix: &Path, suffix: &str, options: &OpenOptions) -> Result<(File, PathBuf), OpenError> {
    let mut path = prefix.to_owned();
    path.as_mut_os_string().push(suffix);
    let file = options.open(&path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => OpenError::NoNode(path.clone()),
        _ => OpenError::Node(path.clone(), error),
    })?;
    if file
        .metadata()
        .is_ok_and(|metadata| metadata.permissions().mode() & 0o006 != 0)
    {
        tracing::warn!(node = %path.display(), "any user can open this card; run chmod o-rw on it");
    }
    Ok((file, path))
}

/// The node moves exactly four bytes in each call.
struct User(File);

impl Control for User {
    fn read(&mut self, offset: u32) -> io::Result<u32> {
        let mut value = [0; 4];
        self.0.read_exact_at(&mut value, offset.into())?;
        Ok(u32::from_le_bytes(value))
    }

    fn write(&mut self, offset: u32, value: u32) -> io::Result<()> {
        self.0.write_all_at(&value.to_le_bytes(), offset.into())
    }

    fn abandon(&mut self) {
        if let Err(error) = self.write(registers::CONTROL, registers::CLEAR) {
            tracing::warn!(%error, "cannot clear a card, which may hold a key until it is reset");
        }
    }
}

struct ToCard(File);

impl Pipe for ToCard {
    fn transfer(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.write(buffer)
    }
}

struct FromCard(File);

impl Pipe for FromCard {
    fn transfer(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}
