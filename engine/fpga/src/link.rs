//! Jobs in flight on one connection. Its first fault ends it, and fails them all.
//!
//! XDMA's calls block for as long as its own timeout and cannot be polled, so each direction has a
//! thread, and callers keep their own clock.

use std::collections::VecDeque;
use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::SigSet;
use picnic_scheme::offload::Job;
use picnic_simd::Wiped;

use crate::frame::{self, Reply};
use crate::{Control, Fault, FaultKind, Level, OpenError, Pipe, Transport, registers};

/// A card that has been identified and cleared. Dropping it clears the card again.
pub struct Link {
    shared: Arc<Shared>,
    /// The card's number of engines.
    pub engines: u32,
}

struct Shared {
    level: Level,
    control: Mutex<Box<dyn Control>>,
    state: Mutex<Result<Open, Fault>>,
}

struct Open {
    to_writer: Sender<Wiped<u8>>,
    next_id: u32,
    waiting: VecDeque<(u32, Sender<Reply>)>,
    /// When the card could start on the oldest job.
    since: Instant,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Link {
    /// Brings up the card, which must be of `level`.
    ///
    /// # Errors
    /// Fails if the device is not a card of this level, or does not respond.
    pub fn open(transport: Transport, level: Level) -> Result<Self, OpenError> {
        let Transport {
            mut control,
            jobs,
            replies,
        } = transport;
        let engines = registers::bring_up(&mut *control, level)?;
        let (to_writer, to_write) = mpsc::channel();
        let (to_reader, to_read) = mpsc::channel();
        let open = Open {
            to_writer,
            next_id: 1,
            waiting: VecDeque::new(),
            since: Instant::now(),
        };
        let shared = Shared {
            level,
            control: Mutex::new(control),
            state: Mutex::new(Ok(open)),
        };
        let link = Self {
            shared: Arc::new(shared),
            engines,
        };
        link.spawn("picnic-h2c", move |shared| {
            shared.write(jobs, &to_write, &to_reader)
        })?;
        link.spawn("picnic-c2h", move |shared| shared.read(replies, &to_read))?;
        Ok(link)
    }

    fn spawn(
        &self,
        name: &str,
        life: impl FnOnce(&Shared) -> Result<(), Fault> + Send + 'static,
    ) -> Result<(), OpenError> {
        let shared = Arc::clone(&self.shared);
        let thread = std::thread::Builder::new()
            .name(name.to_owned())
            .spawn(move || {
                // A signal would abort XDMA's engine in mid-transfer.
                let masked = SigSet::all()
                    .thread_block()
                    .map_err(|e| FaultKind::Link.because(e));
                if let Err(fault) = masked.and_then(|()| life(&shared)) {
                    shared.end(fault);
                }
            });
        thread.map(drop).map_err(OpenError::Threads)
    }

    /// Runs one job, and returns its reply.
    ///
    /// # Errors
    /// Fails if the link has ended, a reply is corrupt, or the card has spent `timeout` on this job
    /// or an earlier one.
    pub fn run(&self, job: &Job, timeout: Duration) -> Result<Reply, Fault> {
        let (sender, reply) = mpsc::channel();
        self.shared.with_open(|open| {
            if open.waiting.is_empty() {
                open.since = Instant::now();
            }
            open.next_id = open.next_id.wrapping_add(1);
            open.waiting.push_back((open.next_id, sender));
            // Without a writer, the link is about to end.
            drop(
                open.to_writer
                    .send(frame::encode(self.shared.level, open.next_id, job)),
            );
        })?;
        loop {
            let left = self
                .shared
                .with_open(|open| timeout.saturating_sub(open.since.elapsed()))?;
            match reply.recv_timeout(left) {
                Ok(reply) => return Ok(reply),
                Err(RecvTimeoutError::Timeout) if left.is_zero() => {
                    self.end(FaultKind::Timeout.because(format!("no reply came in {timeout:.1?}")));
                }
                Err(_) => (),
            }
        }
    }

    /// Fails the jobs in flight and all later ones, and clears the card.
    pub fn end(&self, fault: Fault) {
        self.shared.end(fault);
    }

    /// Checks that the link still works.
    ///
    /// # Errors
    /// Fails with the fault that ended it.
    pub fn check(&self) -> Result<(), Fault> {
        self.shared.with_open(|_| ())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.end(FaultKind::Link.because("the link is closed"));
    }
}

impl Shared {
    fn with_open<T>(&self, change: impl FnOnce(&mut Open) -> T) -> Result<T, Fault> {
        lock(&self.state)
            .as_mut()
            .map(change)
            .map_err(|fault| fault.clone())
    }

    fn end(&self, fault: Fault) {
        let mut state = lock(&self.state);
        if state.is_ok() {
            *state = Err(fault);
            drop(state);
            lock(&self.control).abandon();
        }
    }

    fn write(
        &self,
        mut pipe: Box<dyn Pipe>,
        jobs: &Receiver<Wiped<u8>>,
        sent: &Sender<()>,
    ) -> Result<(), Fault> {
        let mut buffer = DmaBuffer::new(frame::job_bytes(self.level));
        for job in jobs {
            self.with_open(|_| ())?;
            buffer.bytes().copy_from_slice(&job);
            drop(job);
            let moved = pipe.transfer(buffer.bytes());
            buffer.bytes().fill(0);
            // The link may have ended, and the card been cleared, just before this job reached it.
            self.with_open(|_| ())
                .inspect_err(|_| lock(&self.control).abandon())?;
            whole(moved, buffer.bytes().len(), "job")?;
            // A read with no reply to come would time out, and abort XDMA's engine.
            sent.send(())
                .map_err(|_| FaultKind::Link.because("the reader has ended"))?;
        }
        Ok(())
    }

    fn read(&self, mut pipe: Box<dyn Pipe>, sent: &Receiver<()>) -> Result<(), Fault> {
        let mut buffer = DmaBuffer::new(frame::reply_bytes(self.level));
        for () in sent {
            let oldest = self.with_open(|open| open.waiting.front().map(|&(id, _)| id))?;
            whole(pipe.transfer(buffer.bytes()), buffer.bytes().len(), "reply")?;
            let reply = frame::decode(self.level, oldest.unwrap_or(0), buffer.bytes())?;
            self.with_open(|open| {
                open.since = Instant::now();
                open.waiting
                    .pop_front()
                    .map(|(_, caller)| caller.send(reply));
            })?;
        }
        Ok(())
    }
}

fn whole(moved: io::Result<usize>, length: usize, what: &str) -> Result<(), Fault> {
    let (kind, cause) = match moved {
        Ok(count) if count == length => return Ok(()),
        Ok(count) => (
            FaultKind::Link,
            format!("only {count} of {length} bytes moved"),
        ),
        Err(error) if error.kind() == io::ErrorKind::TimedOut => {
            (FaultKind::Timeout, error.to_string())
        }
        Err(error) => (FaultKind::Link, error.to_string()),
    };
    Err(kind.because(format!("the transfer of a {what} failed: {cause}")))
}

/// Whole pages, locked where the system allows it, and wiped when dropped.
struct DmaBuffer {
    _lock: Option<region::LockGuard>,
    memory: Wiped<u8>,
    start: usize,
    length: usize,
}

impl DmaBuffer {
    fn new(length: usize) -> Self {
        let page = region::page::size();
        let memory = Wiped::new(0, length.next_multiple_of(page) + page);
        let start = memory.as_ptr().align_offset(page);
        Self {
            _lock: region::lock(memory[start..].as_ptr(), length).ok(),
            memory,
            start,
            length,
        }
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut self.memory[self.start..][..self.length]
    }
}
