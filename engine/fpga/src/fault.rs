//! What can go wrong with a card.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use crate::Level;

/// Why a card is quarantined.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct Fault {
    /// The broad cause.
    pub kind: FaultKind,
    detail: String,
}

/// The broad cause of a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// No reply came in time.
    Timeout,
    /// A transfer failed or fell short.
    Link,
    /// A job or a reply was damaged on its way.
    Corrupt,
    /// A reply arrived whole, and was wrong.
    Mismatch,
}

impl FaultKind {
    /// Every kind, in the order of their numbers.
    pub const ALL: [Self; 4] = [Self::Timeout, Self::Link, Self::Corrupt, Self::Mismatch];

    /// The name in metrics.
    pub fn name(self) -> &'static str {
        ["timeout", "link", "corrupt", "mismatch"][self as usize]
    }

    pub(crate) fn because(self, detail: impl Display) -> Fault {
        Fault {
            kind: self,
            detail: detail.to_string(),
        }
    }
}

pub(crate) fn mismatch(detail: &str) -> Fault {
    FaultKind::Mismatch.because(detail)
}

/// Why a card cannot be put to work.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each explains itself")]
pub enum OpenError {
    #[error(
        "the simulator {path} is not built; run `make simulator LEVELS={level}`, or name one that \
         is elsewhere with `--card {level}:sim:PROGRAM`"
    )]
    NoSimulator { path: PathBuf, level: Level },
    #[error("cannot start the simulator {0}: {1}")]
    Simulator(PathBuf, io::Error),
    #[error(
        "the device node {0} is missing; load the XDMA driver, or correct the card's path, which \
         is the start of its nodes' names, such as /dev/xdma0"
    )]
    NoNode(PathBuf),
    #[error("cannot open {0}: {1}; check that we may use it, and that nothing else does")]
    Node(PathBuf, io::Error),
    #[error("{0} is an ordinary file, not a device node; correct the card's path")]
    NotANode(PathBuf),
    #[error("cannot reach its registers: {0}")]
    Registers(#[from] io::Error),
    #[error("its registers read as all ones, so its PCIe link is down; rescan the bus")]
    LinkDown,
    #[error("its ID is {0:#010x}, which is not a Picnic card's; load the bitstream")]
    NotOurs(u32),
    #[error(
        "it speaks protocol version {0}, and this driver version 1; load the bitstream of this \
         release"
    )]
    Version(u32),
    #[error(
        "it is built for level l{found}, not {expected}; correct the level, or load another \
         bitstream"
    )]
    WrongLevel { found: u32, expected: Level },
    #[error("its scratch register gave {read:#010x} for {written:#010x}")]
    Scratch { written: u32, read: u32 },
    #[error("it did not come out of reset; load the bitstream again")]
    StuckInReset,
    #[error("cannot start its threads: {0}")]
    Threads(io::Error),
    #[error("it failed its known-answer job: {0}")]
    SelfTest(Fault),
}
