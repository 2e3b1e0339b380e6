//! A software stand-in for a card, for the benchmark and for tests of the driver's logic.
//!
//! It is not the RTL, and says nothing about a card's speed. A thread computes each job on the CPU,
//! behind two sockets. So the driver's framing, CRCs and threads all run, and its transfers are
//! system calls that block. It is no part of the library, so the server cannot sign with it.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use nix::time::ClockId;
use picnic_algorithms::Engine;
use picnic_fpga::{Card, CardSpec, Control, Level, Location, OpenError, Pipe, Settings, Transport};
use picnic_fpga::{frame, registers};
use picnic_scheme::ParameterSet;
use picnic_scheme::offload::{Accelerator, Job};

/// A job's result, before it gets its CRC.
pub struct Answer {
    /// From 1, self-tests included.
    pub job: usize,
    pub first_engine: usize,
    pub digests: Vec<u8>,
    pub loses_link: bool,
}

#[derive(Clone)]
pub struct StandIn {
    pub level: Level,
    pub engines: u32,
    /// Without this it is like a bitstream of the first release.
    pub rotates: bool,
    pub fault: Arc<dyn Fn(&mut Answer) + Send + Sync>,
    /// What its own thread has used, up to the last reply.
    pub cpu_nanoseconds: Arc<AtomicU64>,
}

impl StandIn {
    pub fn new(level: Level, engines: u32) -> Self {
        Self {
            level,
            engines,
            rotates: engines > 1,
            fault: Arc::new(|_| ()),
            cpu_nanoseconds: Arc::default(),
        }
    }

    pub fn open(&self, engine: &Engine, settings: Settings) -> Result<Arc<Card>, OpenError> {
        let spec = CardSpec {
            level: self.level,
            location: Location::Simulator(Some("software stand-in".into())),
        };
        let this = self.clone();
        Card::open_through(move || this.connect(), spec, engine.clone(), settings)
    }

    pub fn connect(&self) -> Result<Transport, OpenError> {
        let (jobs, their_jobs) = UnixStream::pair()?;
        let (replies, their_replies) = UnixStream::pair()?;
        let this = self.clone();
        let thread = std::thread::Builder::new().name("stand-in".to_owned());
        thread.spawn(move || this.serve(their_jobs, their_replies))?;
        Ok(Transport {
            control: Box::new(Registers(self.clone(), 0)),
            jobs: Box::new(ToCard(jobs)),
            replies: Box::new(FromCard(replies)),
        })
    }

    /// Ends when the driver closes a socket.
    fn serve(&self, mut jobs: UnixStream, mut replies: UnixStream) -> io::Result<()> {
        let mut job = vec![0; frame::job_bytes(self.level)];
        for number in 1.. {
            jobs.read_exact(&mut job)?;
            let (body, last) = job.split_at(job.len() - 16);
            assert!(body.starts_with(b"picncjob") && last == crc(body));
            let mut answer = Answer {
                job: number,
                first_engine: usize::from(self.rotates && job[11] & 2 != 0),
                digests: self.compute(body),
                loses_link: false,
            };
            (self.fault)(&mut answer);
            if answer.loses_link {
                break;
            }

            let mut reply = answer.digests;
            reply.resize(frame::reply_bytes(self.level) - 32, 0);
            let status = [0, answer.first_engine as u8, 0, 0];
            reply.extend([b"rply", &job[12..16], &status, &[0; 4]].concat());
            reply.extend(crc(&reply));
            let used = Duration::from(ClockId::CLOCK_THREAD_CPUTIME_ID.now()?);
            (self.cpu_nanoseconds).store(used.as_nanos() as u64, Ordering::SeqCst);
            replies.write_all(&reply)?;
        }
        Ok(())
    }

    fn compute(&self, body: &[u8]) -> Vec<u8> {
        let [key, sbox_inputs, seed, seed_field] = match self.level {
            Level::L1 => [17, 65, 16, 16],
            Level::L3 => [24, 96, 24, 32],
            Level::L5 => [32, 128, 32, 32],
        };
        let fields = body[208..].chunks(seed_field);
        let job = Job {
            set: ParameterSet::from_name(self.level.algorithm().name()).unwrap(),
            salt: &body[16..48],
            key: &body[48..][..key],
            sbox_inputs: &body[80..][..sbox_inputs],
            seeds: fields.map(|field| &field[..seed]).collect(),
        };
        picnic_scheme::Engine::best().commit(&job).unwrap()
    }
}

fn crc(body: &[u8]) -> [u8; 16] {
    u128::from(crc32fast::hash(body)).to_le_bytes()
}

/// With the scratch register's value.
struct Registers(StandIn, u32);

impl Control for Registers {
    fn read(&mut self, offset: u32) -> io::Result<u32> {
        let Self(card, scratch) = self;
        Ok(match offset {
            registers::ID => u32::from_be_bytes(*b"PNIC"),
            registers::VERSION | registers::STATUS => 1,
            registers::LEVEL => card.level as u32,
            registers::ENGINES => card.engines,
            registers::SCRATCH => *scratch,
            registers::CAPABILITIES if card.rotates => registers::ROTATES,
            _ => 0,
        })
    }

    fn write(&mut self, offset: u32, value: u32) -> io::Result<()> {
        if offset == registers::SCRATCH {
            self.1 = value;
        }
        Ok(())
    }

    fn abandon(&mut self) {}
}

struct ToCard(UnixStream);

impl Pipe for ToCard {
    fn transfer(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.write_all(buffer).map(|()| buffer.len())
    }
}

struct FromCard(UnixStream);

impl Pipe for FromCard {
    fn transfer(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_exact(buffer).map(|()| buffer.len())
    }
}
