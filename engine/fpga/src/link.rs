//! Jobs in flight on one connection. Its first fault ends it, and fails them all.
//!
//! XDMA's calls block for as long as its own timeout and cannot be polled, so each direction has a
//! thread, and callers keep their own clock.

use std::collections::VecDeque;
use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::SigSet;
use picnic_scheme::offload::Job;
use picnic_simd::Wiped;

use crate::frame::{self, Reply, Start};
use crate::{Control, Fault, FaultKind, Level, OpenError, Pipe, Transport, registers};

/// A card that has been identified and cleared. Dropping it clears the card again.
pub struct Link {
    shared: Arc<Shared>,
    /// The card's number of engines.
    pub engines: u32,
    /// Whether a job can start at a second engine. The first release's bitstreams ignore that flag.
    pub can_rotate: bool,
}

/// The runs of one job, on their way through a card.
pub struct Submitted<'a> {
    link: &'a Link,
    replies: Receiver<Vec<Reply>>,
}

struct Shared {
    level: Level,
    control: Mutex<Box<dyn Control>>,
    state: Mutex<Result<Open, Fault>>,
}

struct Open {
    to_writer: Sender<Vec<Wiped<u8>>>,
    next_id: u32,
    waiting: VecDeque<Waiting>,
    /// When the card could start on the oldest job.
    since: Instant,
}

struct Waiting {
    id: u32,
    start: Start,
    /// Only a job's last run has one, so that the caller wakes once.
    caller: Option<SyncSender<Vec<Reply>>>,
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
        let can_rotate =
            engines > 1 && control.read(registers::CAPABILITIES)? & registers::ROTATES != 0;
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
            can_rotate,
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
    /// Fails as [`Link::submit`] and [`Submitted::wait`] do.
    pub fn run(&self, job: &Job, timeout: Duration) -> Result<Reply, Fault> {
        Ok(self.submit(job, &[Start::First])?.wait(timeout)?.remove(0))
    }

    /// Queues `job` once for each of `starts`, back to back. It never waits for the card, so a caller
    /// can submit to several cards in any order.
    ///
    /// # Errors
    /// Fails if the link has ended.
    ///
    /// # Panics
    /// If `starts` is empty.
    pub fn submit(&self, job: &Job, starts: &[Start]) -> Result<Submitted<'_>, Fault> {
        assert!(!starts.is_empty(), "a job runs at least once");
        let (sender, replies) = mpsc::sync_channel(1);
        self.shared.with_open(|open| {
            if open.waiting.is_empty() {
                open.since = Instant::now();
            }
            let frames = starts.iter().enumerate().map(|(index, &start)| {
                open.next_id = open.next_id.wrapping_add(1);
                open.waiting.push_back(Waiting {
                    id: open.next_id,
                    start,
                    caller: (index + 1 == starts.len()).then(|| sender.clone()),
                });
                frame::encode_from(start, self.shared.level, open.next_id, job)
            });
            let frames = frames.collect();
            // Without a writer, the link is about to end.
            drop(open.to_writer.send(frames));
        })?;
        Ok(Submitted {
            link: self,
            replies,
        })
    }

    /// How many jobs await their replies, or `None` if the link has ended.
    pub(crate) fn backlog(&self) -> Option<usize> {
        self.shared.with_open(|open| open.waiting.len()).ok()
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

impl Submitted<'_> {
    /// Returns a reply for each run.
    ///
    /// # Errors
    /// Fails if the link has ended, a reply is corrupt or comes from another engine than was asked
    /// for, or the card has spent `timeout` on one run of this job or of an earlier one.
    pub fn wait(self, timeout: Duration) -> Result<Vec<Reply>, Fault> {
        let Self { link, replies } = self;
        loop {
            let left = link
                .shared
                .with_open(|open| timeout.saturating_sub(open.since.elapsed()))?;
            match replies.recv_timeout(left) {
                Ok(replies) => return Ok(replies),
                Err(RecvTimeoutError::Timeout) if left.is_zero() => {
                    link.end(FaultKind::Timeout.because(format!("no reply came in {timeout:.1?}")));
                }
                Err(_) => (),
            }
        }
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
        jobs: &Receiver<Vec<Wiped<u8>>>,
        sent: &Sender<()>,
    ) -> Result<(), Fault> {
        let mut buffer = DmaBuffer::new(frame::job_bytes(self.level));
        for job in jobs.iter().flatten() {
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
        let mut replies = Vec::new();
        for () in sent {
            self.with_open(|_| ())?;
            whole(pipe.transfer(buffer.bytes()), buffer.bytes().len(), "reply")?;
            // The job stays in the queue until its reply has passed, for a fault must wake its caller
            // only once the link has ended.
            let oldest =
                self.with_open(|open| open.waiting.front().map(|one| (one.id, one.start)))?;
            let (id, start) = oldest.unwrap_or((0, Start::First));
            let reply = frame::decode(self.level, id, buffer.bytes())?;
            if reply.start != start {
                return Err(FaultKind::Mismatch.because("a job started at the wrong engine"));
            }
            replies.push(reply);
            let caller = self.with_open(|open| {
                open.since = Instant::now();
                open.waiting.pop_front()?.caller
            })?;
            if let Some(caller) = caller {
                drop(caller.send(std::mem::take(&mut replies)));
            }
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
