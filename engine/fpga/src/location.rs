//! Cards as the configuration names them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::{Level, OpenError, Transport, simulator, xdma};

/// `LEVEL:/dev/xdma0`, `LEVEL:sim` or `LEVEL:sim:PROGRAM`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CardSpec {
    /// The level that the card must have.
    pub level: Level,
    /// Where it is.
    pub location: Location,
}

/// Where a card is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// Behind the XDMA nodes whose names start with this.
    Xdma(PathBuf),
    /// In a child process: this program, or else the one that `make simulator` builds.
    Simulator(Option<PathBuf>),
}

impl CardSpec {
    /// Opens the card's nodes, or starts its simulator.
    ///
    /// # Errors
    /// Fails if a node cannot be opened, or the simulator cannot be started.
    pub fn connect(&self) -> Result<Transport, OpenError> {
        match &self.location {
            Location::Xdma(prefix) => xdma::open(prefix),
            Location::Simulator(Some(program)) => simulator::start(program, self.level),
            Location::Simulator(None) => simulator::start(&self.built_simulator(), self.level),
        }
    }

    /// `target/fpga/LEVEL/picnic-card`, for a server in `target/release`.
    fn built_simulator(&self) -> PathBuf {
        let server = std::env::current_exe().unwrap_or_default();
        let target = server.ancestors().nth(2).unwrap_or(Path::new("target"));
        target.join(format!("fpga/{}/picnic-card", self.level))
    }
}

impl FromStr for CardSpec {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write a card as LEVEL:/dev/xdma0, LEVEL:sim or LEVEL:sim:PROGRAM, \
                            where LEVEL is l1, l3 or l5";
        let (level, place) = text.trim().split_once(':').ok_or(FORM)?;
        let (kind, program) = place.split_once(':').unwrap_or((place, ""));
        let location = if kind.eq_ignore_ascii_case("sim") {
            Location::Simulator((!program.is_empty()).then(|| program.into()))
        } else if place.contains('/') {
            Location::Xdma(place.into())
        } else {
            return Err(FORM);
        };
        Ok(Self {
            level: Level::from_name(level).ok_or(FORM)?,
            location,
        })
    }
}

impl fmt::Display for CardSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:", self.level)?;
        match &self.location {
            Location::Xdma(prefix) => write!(f, "{}", prefix.display()),
            Location::Simulator(Some(program)) => write!(f, "sim:{}", program.display()),
            Location::Simulator(None) => write!(f, "sim"),
        }
    }
}
