//! The RTL in a Verilator child process. `simulator/main.cpp` has the sockets' protocol.

use std::io::{self, IoSlice, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use command_fds::{CommandFdExt, FdMapping};

use crate::{Control, Level, OpenError, Pipe, Transport};

const REGISTER_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn start(program: &Path, level: Level) -> Result<Transport, OpenError> {
    if !program.exists() {
        return Err(OpenError::NoSimulator {
            path: program.to_owned(),
            level,
        });
    }
    spawn(program).map_err(|error| OpenError::Simulator(program.to_owned(), error))
}

fn spawn(program: &Path) -> io::Result<Transport> {
    let mut theirs = Vec::new();
    let mut socket = |child_fd| -> io::Result<_> {
        let (ours, other) = UnixStream::pair()?;
        theirs.push(FdMapping {
            parent_fd: other.into(),
            child_fd,
        });
        Ok(ours)
    };
    let registers = socket(3)?;
    let jobs = socket(4)?;
    let replies = socket(5)?;
    registers.set_read_timeout(Some(REGISTER_TIMEOUT))?;

    // In a group of its own, Ctrl-C does not end it before the server has drained.
    let mut command = Command::new(std::path::absolute(program)?);
    command
        .env_clear()
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .process_group(0);
    let child = command
        .fd_mappings(theirs)
        .map_err(io::Error::other)?
        .spawn()?;
    Ok(Transport {
        control: Box::new(Process { child, registers }),
        jobs: Box::new(ToCard(Socket(jobs))),
        replies: Box::new(FromCard(Socket(replies))),
    })
}

struct Process {
    child: Child,
    registers: UnixStream,
}

impl Process {
    fn access(&mut self, request: [u32; 3]) -> io::Result<u32> {
        self.registers
            .write_all(request.map(u32::to_ne_bytes).as_flattened())?;
        word(&mut self.registers)
    }
}

impl Control for Process {
    fn read(&mut self, offset: u32) -> io::Result<u32> {
        self.access([0, offset, 0])
    }

    fn write(&mut self, offset: u32, value: u32) -> io::Result<()> {
        self.access([1, offset, value]).map(drop)
    }

    fn abandon(&mut self) {
        // These fail only if it has already ended.
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.abandon();
    }
}

/// A socket that the simulator sees closed as soon as it is dropped.
///
/// Closing our descriptor is not enough: a child that another thread has forked holds a copy of it
/// until that child runs its program.
struct Socket(UnixStream);

impl Drop for Socket {
    fn drop(&mut self) {
        // This fails only if the simulator has already ended.
        drop(self.0.shutdown(Shutdown::Both));
    }
}

struct ToCard(Socket);

impl Pipe for ToCard {
    fn transfer(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(Socket(socket)) = self;
        let length = (buffer.len() as u32).to_ne_bytes();
        let sent = socket.write_vectored(&[IoSlice::new(&length), IoSlice::new(buffer)])?;
        socket.write_all(&length[sent.min(length.len())..])?;
        socket.write_all(&buffer[sent.saturating_sub(length.len())..])?;
        count(socket)
    }
}

struct FromCard(Socket);

impl Pipe for FromCard {
    fn transfer(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(Socket(socket)) = self;
        socket.write_all(&(buffer.len() as u32).to_ne_bytes())?;
        let count = count(socket)?;
        socket.read_exact(buffer.get_mut(..count).ok_or(io::ErrorKind::InvalidData)?)?;
        Ok(count)
    }
}

fn count(socket: &mut UnixStream) -> io::Result<usize> {
    let result = word(socket)?.cast_signed();
    usize::try_from(result).map_err(|_| io::Error::from_raw_os_error(result.wrapping_neg()))
}

fn word(socket: &mut UnixStream) -> io::Result<u32> {
    let mut word = [0; 4];
    socket
        .read_exact(&mut word)
        .map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("the simulator has ended"),
            _ => error,
        })?;
    Ok(u32::from_ne_bytes(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_pipe_closes_while_a_child_still_has_its_descriptor() {
        let pipes: [fn(UnixStream) -> Box<dyn Pipe>; 2] = [
            |socket| Box::new(ToCard(Socket(socket))),
            |socket| Box::new(FromCard(Socket(socket))),
        ];
        for pipe in pipes {
            let (ours, mut theirs) = UnixStream::pair().unwrap();
            theirs.set_nonblocking(true).unwrap();
            let _inherited = ours.try_clone().unwrap();
            drop(pipe(ours));
            assert_eq!(theirs.read(&mut [0]).unwrap(), 0);
        }
    }
}
