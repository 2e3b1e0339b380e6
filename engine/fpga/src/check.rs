//! Taking a new board through its first steps, one at a time, with no real key.

use std::cell::RefCell;
use std::fmt;
use std::time::{Duration, Instant};

use picnic_algorithms::{Engine, PrivateKey, Tier};
use picnic_scheme::offload::{Accelerator, Job};

use crate::attempt::on_host;
use crate::fault::mismatch;
use crate::frame::Start;
use crate::{Control, Fault, FaultKind, Level, Link, OpenError, Transport};
use crate::{registers, self_test};

/// The host takes far longer over a job than a board does. So the soak repeats each job for about
/// this long, which keeps the board as busy and as hot as it will be in service.
const BURST: Duration = Duration::from_millis(100);
const MAX_BURST_RUNS: u32 = 512;

/// A step of the check, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The devices open, and something answers.
    Link,
    /// It is our card, and its registers can be written.
    Registers,
    /// It passes the server's self-test.
    KnownAnswer,
    /// Under load, it agrees with the CPU on every digest.
    Soak,
}

/// The step that failed.
#[derive(Debug)]
pub struct Failure {
    /// Which it was.
    pub step: Step,
    /// What happened.
    pub cause: String,
    /// What to look at.
    pub advice: &'static str,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["link", "registers", "known answer", "soak"][*self as usize])
    }
}

/// Checks the card that `connect` reaches, and tells `passed` what each step found. The soak ends
/// with the first burst of jobs that finishes after `soak`.
///
/// # Errors
/// Fails at the first step that does.
pub fn check(
    level: Level,
    connect: impl FnOnce() -> Result<Transport, OpenError>,
    engine: &Engine,
    soak: Duration,
    passed: &mut dyn FnMut(Step, &str),
) -> Result<(), Failure> {
    let mut transport = reach(connect).map_err(|error| Step::Link.refused(&error))?;
    passed(Step::Link, "the card answers");

    let refused = |error| Step::Registers.refused(&error);
    registers::identify(&mut *transport.control, level).map_err(refused)?;
    try_scratch(&mut *transport.control).map_err(refused)?;
    let link = Link::open(transport, level).map_err(refused)?;
    let engines = match (link.engines, link.can_rotate) {
        (1, _) => "1 engine".to_owned(),
        (count, true) => format!("{count} engines that can check each other"),
        (count, false) => {
            format!("{count} engines that need a newer bitstream to check each other")
        }
    };
    let found = format!("ID, version 1, level {level}, scratch and reset; {engines}");
    passed(Step::Registers, &found);

    let each = self_test::run(&link, level, engine).map_err(|f| Step::KnownAnswer.faulted(&f))?;
    passed(Step::KnownAnswer, &format!("right, in {each:.1?}"));

    passed(Step::Soak, &run_soak(&link, level, engine, each, soak)?);
    Ok(())
}

fn reach(connect: impl FnOnce() -> Result<Transport, OpenError>) -> Result<Transport, OpenError> {
    let mut transport = connect()?;
    match transport.control.read(registers::ID)? {
        u32::MAX => Err(OpenError::LinkDown),
        _ => Ok(transport),
    }
}

/// Each bit alone, set and then clear, finds one that is stuck or tied to another.
fn try_scratch(control: &mut dyn Control) -> Result<(), OpenError> {
    let patterns = (0..32).flat_map(|bit| [1 << bit, !(1 << bit)]);
    for written in patterns.chain([0]) {
        control.write(registers::SCRATCH, written)?;
        let read = control.read(registers::SCRATCH)?;
        if read != written {
            return Err(OpenError::Scratch { written, read });
        }
    }
    Ok(())
}

fn run_soak(
    link: &Link,
    level: Level,
    engine: &Engine,
    each: Duration,
    length: Duration,
) -> Result<String, Failure> {
    let on_the_host = |error: picnic_algorithms::Error| Failure {
        step: Step::Soak,
        cause: error.to_string(),
        advice: "this host, since the card gave no wrong answer",
    };
    let runs = (BURST.div_duration_f64(each) as u32).clamp(2, MAX_BURST_RUNS);
    let starts = self_test::starts(link).iter().copied().cycle();
    let burst = Burst {
        link,
        starts: starts.take(runs as usize).collect(),
        timeout: self_test::default_timeout(each),
        tier: engine.tier(),
        tally: RefCell::default(),
    };
    let start = Instant::now();
    loop {
        let key = PrivateKey::generate(level.algorithm()).map_err(on_the_host)?;
        let signed = engine.sign_on(&burst, &key, b"picnicd card check");
        let Tally {
            jobs,
            cycles,
            fault,
        } = &*burst.tally.borrow();
        if let Some(fault) = fault {
            let mut failure = Step::Soak.faulted(fault);
            failure.cause += &format!(", after {jobs} confirmed jobs");
            return Err(failure);
        }
        signed.map_err(on_the_host)?;
        let elapsed = start.elapsed();
        if elapsed >= length {
            let cycles = cycles / jobs.max(&1);
            return Ok(format!(
                "{jobs} jobs in {elapsed:.1?} agree with the CPU, at {cycles} cycles each"
            ));
        }
    }
}

/// Runs a job many times, back to back, and compares every answer with the host's.
struct Burst<'a> {
    link: &'a Link,
    starts: Vec<Start>,
    timeout: Duration,
    tier: Tier,
    tally: RefCell<Tally>,
}

#[derive(Default)]
struct Tally {
    jobs: u64,
    cycles: u64,
    fault: Option<Fault>,
}

impl Accelerator for Burst<'_> {
    fn commit(&self, job: &Job) -> Option<Vec<u8>> {
        let mut tally = self.tally.borrow_mut();
        let submitted = self.link.submit(job, &self.starts);
        let expected = on_host(self.tier, job)?;
        let compared = submitted.and_then(|submitted| {
            for reply in submitted.wait(self.timeout)? {
                if let Some(at) = (expected.iter().zip(&reply.digests)).position(|(a, b)| a != b) {
                    let index = at / (expected.len() / job.seeds.len() / 2);
                    return Err(wrong_digest(index, reply.start, self.link.engines));
                }
                tally.jobs += 1;
                tally.cycles += u64::from(reply.cycles);
            }
            Ok(expected)
        });
        compared.map_err(|fault| tally.fault = Some(fault)).ok()
    }
}

/// `index` counts a reply's digests, of which each repetition has two.
fn wrong_digest(index: usize, start: Start, engines: u32) -> Fault {
    let (repetition, name) = (index / 2, ["Ch", "Cv"][index % 2]);
    let engine = (repetition + start as usize) % engines.max(1) as usize;
    mismatch(&format!(
        "engine {engine} gave a wrong {name} for repetition {repetition}"
    ))
}

impl Step {
    fn refused(self, error: &OpenError) -> Failure {
        let advice = match error {
            OpenError::NoSimulator { .. } | OpenError::Simulator(..) => {
                "the simulator's path, and whether `make simulator` ended without an error"
            }
            OpenError::NoNode(_) | OpenError::NotANode(_) => {
                "whether `lspci -d 10ee:` lists the board, `lsmod` lists xdma, and /dev has \
                 xdma0_user, xdma0_h2c_0 and xdma0_c2h_0"
            }
            OpenError::Node(..) => {
                "the devices' owner and mode, and whether a running server has the card open"
            }
            OpenError::LinkDown | OpenError::Registers(_) => {
                "the board's power and seating, LnkSta in `lspci -vv`, and xdma's lines in `dmesg`; \
                 a host must rescan the bus or reboot after a bitstream is loaded"
            }
            OpenError::NotOurs(_) | OpenError::Version(_) | OpenError::WrongLevel { .. } => {
                "which bitstream is loaded, the PICNIC_LEVEL that it was built with, and whether \
                 XDMA's AXI4-Lite master leads to picnic_card"
            }
            OpenError::Scratch { .. } | OpenError::StuckInReset => {
                "the AXI4-Lite write channels between XDMA and picnic_card, and the card's clock \
                 and reset"
            }
            OpenError::Threads(_) => "this host's limits on threads and memory",
            OpenError::SelfTest(fault) => return self.faulted(fault),
        };
        Failure {
            step: self,
            cause: error.to_string(),
            advice,
        }
    }

    fn faulted(self, fault: &Fault) -> Failure {
        let advice = match (fault.kind, self) {
            (FaultKind::Timeout, _) => {
                "the card's clock, both AXI4-Stream connections, and whether XDMA's interrupts \
                 arrive, in /proc/interrupts"
            }
            (FaultKind::Link, _) => {
                "xdma's lines in `dmesg`, and whether XDMA was built in stream mode"
            }
            (FaultKind::Corrupt, _) => {
                "whether both streams are 128 bits wide and meet timing, and the PCIe error counts \
                 in `lspci -vv`"
            }
            (FaultKind::Mismatch, Self::Soak) => {
                "the board's temperature and power supply, and the slack in the timing report; do \
                 not sign with this card"
            }
            (FaultKind::Mismatch, _) => {
                "whether the bitstream met timing, and whether picnic_linear.sv was generated for \
                 this level; do not sign with this card"
            }
        };
        Failure {
            step: self,
            cause: fault.to_string(),
            advice,
        }
    }
}
